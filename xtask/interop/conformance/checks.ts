// Holds the suite's results, through the gateway, to what each pairing of eras must score.

import assert from "node:assert/strict";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gatewayFor, listenOnHttp } from "../gateway.js";
import { type Listener, listen } from "../process.js";
import { type Checks, fail, runChecks } from "../tally.js";
import { type Era, type Pairing, pairings } from "./pairings.js";
import { type Outcome, runSuite, type Scenario } from "./suite.js";

const FIXTURES = { "2025-11-25": "legacy-fixture.js", "2026-07-28": "modern-fixture.js" };

interface Scene {
  pairing: Pairing;
  scenarios: Scenario[];
  manual: string;
}

function blemishes({ outcomes }: Scenario): Outcome[] {
  return outcomes.filter(({ status }) => status !== "SUCCESS" && status !== "INFO");
}

function passed({ outcomes }: Scenario): boolean {
  const statuses = outcomes.map(({ status }) => status);
  return statuses.includes("SUCCESS") && !statuses.includes("FAILURE");
}

const checks: Checks<Scene> = {
  async "has its score"({ pairing, scenarios }) {
    const scored = scenarios.filter(({ scored }) => scored);
    assert.equal(`${scored.filter(passed).length} of ${scored.length}`, pairing.score);
  },

  async "has the listed exceptions and no others"({ pairing, scenarios }) {
    const exceptions = scenarios
      .filter((scenario) => blemishes(scenario).length > 0)
      .map((scenario) => [scenario.name, blemishes(scenario).map((b) => `${b.status} ${b.id}`)]);
    assert.deepEqual(Object.fromEntries(exceptions), pairing.exceptions);
  },

  async "is in the manual"({ pairing: { client, server, isolation, score, exceptions }, manual }) {
    const scenarios = Object.keys(exceptions).map((name) => `\`${name}\``);
    for (const words of [`| ${client} | ${server} | ${isolation} | ${score} |`, ...scenarios]) {
      assert.ok(manual.includes(words), `docs/conformance.md should have: ${words}`);
    }
  },
};

export function startFixture(era: Era): Promise<Listener> {
  const script = fileURLToPath(new URL(FIXTURES[era], import.meta.url));
  return listen({ command: process.execPath, args: [script] });
}

async function runPairing(pairing: Pairing, command: string, folder: string): Promise<Scenario[]> {
  const fixture = await startFixture(pairing.server);
  try {
    const servers = { fixture: { url: fixture.url, isolation: pairing.isolation } };
    const program = await gatewayFor(command, servers, folder, "--service", "fixture");
    const gateway = await listenOnHttp(program);
    return await runSuite(gateway.url, pairing.client, join(folder, "out")).finally(gateway.stop);
  } finally {
    await fixture.stop();
  }
}

export async function checkPairing(
  subject: string,
  pairing: Pairing,
  root: string,
  run: () => Promise<Scenario[]>,
) {
  const manual = await readFile(join(root, "docs/conformance.md"), "utf8");
  const title = `${subject}, ${pairing.client} client, ${pairing.isolation} ${pairing.server} server`;
  try {
    const scenarios = await run();
    for (const scenario of scenarios) {
      for (const { status, id, errorMessage } of blemishes(scenario)) {
        console.log(`note    ${title}: ${scenario.name}: ${status} ${id}: ${errorMessage ?? ""}`);
      }
    }
    await runChecks(`${title}, ${pairing.score}`, checks, { pairing, scenarios, manual });
  } catch (error) {
    fail(title, error);
  }
}

export async function checkConformance(command: string, scratch: string, root: string) {
  for (const pairing of pairings) {
    const folder = await mkdtemp(join(scratch, "suite-"));
    await checkPairing("conformance", pairing, root, () => runPairing(pairing, command, folder));
  }
}
