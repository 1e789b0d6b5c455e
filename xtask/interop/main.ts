// Runs every check with each official client over each front: `node main.js GATEWAY`.

import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Checks, httpUpstreamChecks, type Scene, stdioUpstreamChecks } from "./checks.js";
import { type Client, connectLegacy, connectModern, type Endpoint } from "./clients.js";
import { listen, type Program } from "./process.js";
import { startHttpServer, stdioServers } from "./servers.js";

const gateway = process.argv[2] ?? "mcpweave";
const tally = { passed: 0, failed: 0 };

function fail(title: string, error: unknown): void {
  tally.failed += 1;
  console.log(`FAILED  ${title}\n`, error);
}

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

async function runChecks(title: string, checks: Checks, scene: Scene): Promise<void> {
  for (const [name, check] of Object.entries(checks)) {
    try {
      await check(scene);
      tally.passed += 1;
      console.log(`ok      ${title}: ${name}`);
    } catch (error) {
      fail(`${title}: ${name}`, error);
    }
  }
}

async function withClient(
  connect: (endpoint: Endpoint) => Promise<Client>,
  front: "stdio" | "HTTP",
  program: Program,
  use: (client: Client) => Promise<void>,
): Promise<void> {
  const args = [...program.args, "--http", "127.0.0.1:0"];
  const listener = front === "HTTP" ? await listen({ ...program, args }) : undefined;
  try {
    const client = await connect(listener?.url ?? program);
    await use(client).finally(() => client.close());
  } finally {
    await listener?.stop();
  }
}

const scratch = await realpath(await mkdtemp(join(tmpdir(), "mcpweave-interop-")));
const remote = await startHttpServer();
try {
  const expectedTools = await toolsOf(stdioServers(scratch));
  const clients = { "2025-11-25": connectLegacy, "2026-07-28": connectModern };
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
} finally {
  await remote.stop();
  await rm(scratch, { recursive: true });
}

console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
