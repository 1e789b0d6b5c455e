// Runs every check with each official client over each front: `node main.js GATEWAY REPOSITORY`.

import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { httpUpstreamChecks, stdioUpstreamChecks } from "./checks.js";
import { clients, connectLegacy, withClient } from "./clients.js";
import { checkForge } from "./forge.js";
import type { Program } from "./process.js";
import { checkScaffolds } from "./scaffolds.js";
import { startHttpServer, stdioServers } from "./servers.js";
import { fail, runChecks, tally } from "./tally.js";

const gateway = process.argv[2] ?? "mcpweave";
const root = process.argv[3] ?? ".";

/** Asks each server directly, so that the expectation owes nothing to the gateway. */
async function toolsOf(servers: Record<string, Program>): Promise<string[]> {
  const names: string[] = [];
  for (const [service, program] of Object.entries(servers)) {
    const client = await connectLegacy(program);
    names.push(...(await client.listTools()).tools.map((tool) => `${service}_${tool.name}`));
    await client.close();
  }
  return names.sort();
}

async function gatewayFor(mcpServers: object, folder: string): Promise<Program> {
  const config = join(folder, "mcp.json");
  await writeFile(config, JSON.stringify({ mcpServers }));
  return {
    command: gateway,
    // Node servers start slowly on a busy machine, and the first list must be whole.
    args: ["serve", "--config", config, "--start-wait", "50"],
    env: { MCPWEAVE_DB: join(folder, "mcpweave.db") },
  };
}

const scratch = await realpath(await mkdtemp(join(tmpdir(), "mcpweave-interop-")));
const remote = await startHttpServer();
try {
  const expectedTools = await toolsOf(stdioServers(scratch));
  const suites = [
    { upstream: "stdio", servers: stdioServers, checks: stdioUpstreamChecks },
    {
      upstream: "HTTP",
      servers: () => ({ everything: { url: remote.url } }),
      checks: httpUpstreamChecks,
    },
  ];
  for (const [era, connect] of Object.entries(clients)) {
    for (const front of ["stdio", "HTTP"] as const) {
      for (const { upstream, servers, checks } of suites) {
        const title = `${era} client, ${front} front, ${upstream} upstream`;
        const folder = await mkdtemp(join(scratch, "case-"));
        await withClient(connect, front, await gatewayFor(servers(folder), folder), (client) =>
          runChecks(title, checks, { client, folder, expectedTools }),
        ).catch((error) => fail(title, error));
      }
    }
  }
  await checkForge(gateway, scratch, root);
  await checkScaffolds(gateway, scratch);
} finally {
  await remote.stop();
  await rm(scratch, { recursive: true });
}

console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
