// Runs every check: `node main.js GATEWAY REPOSITORY PYTHON`.

import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkAccess } from "./access.js";
import { checkApps } from "./apps/checks.js";
import { httpUpstreamChecks, stdioUpstreamChecks } from "./checks.js";
import { clients, connectLegacy, withClient } from "./clients.js";
import { checkConformance } from "./conformance/checks.js";
import { checkExtensions } from "./conformance/extensions.js";
import { checkDashboard } from "./dashboard/checks.js";
import { checkDefinitions } from "./definitions.js";
import { checkExpiry } from "./expiry.js";
import { checkForge } from "./forge.js";
import { fronts, gatewayFor } from "./gateway.js";
import { checkLogin } from "./login.js";
import type { Program } from "./process.js";
import { checkPythonClient } from "./python.js";
import { checkRequests } from "./rest/prism.js";
import { checkRoots } from "./roots.js";
import { checkScaffolds } from "./scaffolds.js";
import { startHttpServer, stdioServers } from "./servers.js";
import { fail, runChecks, tally } from "./tally.js";
import { checkTasks } from "./tasks.js";
import { checkTeam } from "./team/checks.js";

const gateway = process.argv[2] ?? "mcpweave";
const root = process.argv[3] ?? ".";
const python = process.argv[4] ?? "python3";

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
    for (const front of fronts) {
      for (const { upstream, servers, checks } of suites) {
        const title = `${era} client, ${front} front, ${upstream} upstream`;
        const folder = await mkdtemp(join(scratch, "case-"));
        const program = await gatewayFor(gateway, servers(folder), folder);
        await withClient(connect, front, program, (client) =>
          runChecks(title, checks, { client, folder, expectedTools }),
        ).catch((error) => fail(title, error));
      }
    }
  }
  await checkRoots(gateway, scratch);
  await checkLogin(gateway, scratch);
  await checkAccess(gateway, scratch);
  await checkExpiry(gateway, scratch);
  await checkTeam(gateway, scratch, root);
  await checkDashboard(gateway, scratch);
  await checkDefinitions(gateway, scratch);
  await checkPythonClient(python, gateway, scratch, expectedTools);
  await checkConformance(gateway, scratch, root);
  await checkExtensions(gateway, scratch, root);
  await checkTasks(gateway, scratch);
  await checkApps(gateway, scratch);
  await checkForge(gateway, scratch, root);
  await checkScaffolds(gateway, scratch);
  await checkRequests(gateway, scratch);
} finally {
  await remote.stop();
  await rm(scratch, { recursive: true });
}

console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
