// Checks three replicas behind nginx: `node main.js GATEWAY REPOSITORY [ROUNDS]`.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { tally } from "../tally.js";
import { checkConformance } from "./conformance.js";
import { soak } from "./soak.js";

const [command = "mcpweave", root = ".", rounds = "1"] = process.argv.slice(2);
const setup = { command, root, scratch: await mkdtemp(join(tmpdir(), "mcpweave-replicas-")) };
try {
  await checkConformance(setup);
  await soak(setup, Number(rounds));
} finally {
  await rm(setup.scratch, { recursive: true });
}

console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
