// The checks on large real specs: `node rest/main.js GATEWAY GITHUB_SPEC DIRECTORY`.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkGithub } from "./github.js";
import { sweep } from "./sweep.js";

const [gateway = "mcpweave", github = "", directory = ""] = process.argv.slice(2);
const scratch = await mkdtemp(join(tmpdir(), "mcpweave-specs-"));
try {
  await checkGithub(gateway, github, scratch);
  await sweep(gateway, directory, scratch);
} finally {
  await rm(scratch, { recursive: true });
}
