// Scaffolds every root field of GitHub's schema, and has graphql-js judge the result.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { Kind, parse, validate } from "graphql";
import { parse as parseYaml } from "yaml";
import { folderWith } from "./folder.js";
import { github, githubFiles } from "./github.js";
import { runChecks } from "./tally.js";

const MAX_LINES = 80;

const roots = { query: github.getQueryType(), mutation: github.getMutationType() };
const fields = Object.entries(roots).flatMap(([operation, type]) =>
  Object.keys(type?.getFields() ?? {}).map((field) => `${operation}.${field}`),
);

/** `OPERATION.FIELD`, for the field that a valid tool file asks for. */
async function fieldOf(file: string): Promise<string> {
  const { query } = parseYaml(await readFile(file, "utf8"));
  const document = parse(query);
  assert.deepEqual(validate(github, document).map(String), [], file);
  assert.ok(query.split("\n").length <= MAX_LINES, query);
  const [operation] = document.definitions;
  assert.ok(operation?.kind === Kind.OPERATION_DEFINITION);
  const [field] = operation.selectionSet.selections;
  assert.ok(field?.kind === Kind.FIELD);
  return `${operation.operation}.${field.name.value}`;
}

export async function checkScaffolds(command: string, scratch: string): Promise<void> {
  for (const [name, schema] of Object.entries(githubFiles)) {
    const settings = `url: https://api.example.com/graphql\nschema: ${name}`;
    const folder = await folderWith(scratch, { "forge.yaml": settings, [name]: schema });
    const forge = async (...args: string[]) => {
      const all = ["forge", ...args, "--forgeConfig", folder, "--json"];
      return JSON.parse((await promisify(execFile)(command, all)).stdout);
    };
    const checks = {
      async [`all ${fields.length} root fields give valid tools`]() {
        const { files } = await forge("scaffold", ...fields);
        assert.deepEqual(await Promise.all(files.map(fieldOf)), fields);
        const { tools, diagnostics } = await forge("check");
        assert.deepEqual([tools.length, diagnostics], [fields.length, []]);
      },
    };
    await runChecks(`scaffolds from GitHub's ${name}`, checks, undefined);
  }
}
