// Calls every operation of @readme/oas-examples (MIT), and lets Prism judge each request.

import assert from "node:assert/strict";
import { glob, mkdtemp, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { getHttpOperationsFromSpec } from "@stoplight/prism-http";
import { createServer } from "@stoplight/prism-http-server";
import { type Client, connectLegacy, withClient } from "../clients.js";
import { gatewayFor } from "../gateway.js";
import { runChecks } from "../tally.js";
import { argumentsFor } from "./arguments.js";
import { exceptionsIn } from "./prism-exceptions.js";
import { countOperations, credentialsFor, type Spec, type Tool } from "./specs.js";

const examples = dirname(fileURLToPath(import.meta.resolve("@readme/oas-examples/package.json")));

/** Prism's status may be one of the spec's own examples, so its verdict is read from its log. */
async function startPrism(spec: Spec) {
  const log: string[] = [];
  const write = (...parts: unknown[]) => log.push(String(parts.at(-1)));
  const levels = ["debug", "error", "fatal", "info", "note", "success", "trace", "warn"];
  const logger = { ...Object.fromEntries(levels.map((it) => [it, write])), child: () => logger };
  // Without `consumes`, Prism takes no body in Swagger.
  const defaults = "swagger" in spec ? { consumes: ["application/json"] } : {};
  const operations = await getHttpOperationsFromSpec({ ...defaults, ...structuredClone(spec) });
  const server = createServer(operations, {
    cors: false,
    components: { logger },
    config: {
      mock: { dynamic: false },
      checkSecurity: true,
      validateRequest: true,
      validateResponse: false,
      errors: false,
      isProxy: false,
      upstreamProxy: undefined,
    },
  });
  /** Returns Prism's objection to the request that `call` causes, if it has one. */
  async function objectionTo(call: Promise<object>): Promise<string | undefined> {
    log.length = 0;
    // Prism throws on some styles, and then never answers.
    const crash = Promise.withResolvers<unknown>();
    process.on("unhandledRejection", crash.resolve);
    const result = await Promise.race([call, crash.promise.then(String)]);
    process.off("unhandledRejection", crash.resolve);
    call.catch(() => {});
    if (log.some((line) => line.startsWith("The request passed the validation"))) return undefined;
    return log.filter((line) => line.startsWith("Violation")).join("; ") || JSON.stringify(result);
  }
  return { url: await server.listen(0, "127.0.0.1"), objectionTo, close: server.close };
}

type Prism = Awaited<ReturnType<typeof startPrism>>;

async function withExample(
  gateway: string,
  scratch: string,
  name: string,
  use: (client: Client, prism: Prism, spec: Spec) => Promise<void>,
): Promise<void> {
  const file = join(examples, name);
  const spec: Spec = JSON.parse(await readFile(file, "utf8"));
  const prism = await startPrism(spec);
  const api = { openapi: file, base_url: prism.url, writes: true, headers: credentialsFor(spec) };
  const program = await gatewayFor(gateway, { api }, await mkdtemp(join(scratch, "case-")));
  await withClient(connectLegacy, "stdio", program, (client) => use(client, prism, spec)).finally(
    prism.close,
  );
}

export async function checkRequests(gateway: string, scratch: string): Promise<void> {
  const totals = { specs: 0, operations: 0, accepted: 0 };
  for (const name of (await Array.fromAsync(glob("*/json/*.json", { cwd: examples }))).sort()) {
    const known = exceptionsIn(name);
    const check = () =>
      withExample(gateway, scratch, name, async (client, prism, spec) => {
        const tools: Tool[] = (await client.listTools()).tools;
        const objections: Record<string, string> = {};
        for (const tool of tools) {
          let objection: string | undefined = "no arguments were found";
          for (const args of argumentsFor(tool)) {
            objection = await prism.objectionTo(client.call(tool.name, args));
            if (!objection) break;
          }
          if (objection) objections[tool.name.slice("api_".length)] = objection;
        }
        totals.specs += 1;
        totals.operations += countOperations(spec);
        totals.accepted += tools.length - Object.keys(objections).length;
        const unexplained = Object.entries(objections).filter(([tool]) => !known.includes(tool));
        assert.deepEqual(unexplained, []);
        assert.deepEqual(Object.keys(objections).sort(), known.sort());
        assert.equal(tools.length, countOperations(spec));
      });
    await runChecks("Prism", { [name]: check }, undefined);
  }

  const control = () =>
    withExample(gateway, scratch, "3.0/json/petstore.json", async (client, prism) => {
      const call = client.call("api_addPet", { body: { name: 7, photoUrls: [] } });
      assert.match((await prism.objectionTo(call)) ?? "", /name/);
    });
  await runChecks("Prism", { "objects to a body that breaks the spec": control }, undefined);
  console.log(
    `Prism accepted ${totals.accepted} of ${totals.operations} operations in ${totals.specs} specs`,
  );
}
