// The conformance suite through three replicas. It must score what one gateway does.

import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { checkPairing, startFixture } from "../conformance/checks.js";
import { pairings } from "../conformance/pairings.js";
import { runSuite } from "../conformance/suite.js";
import { type Setup, startCluster } from "./cluster.js";

export async function checkConformance(setup: Setup): Promise<void> {
  const withFullScore = pairings.filter(({ score }) => /^(\d+) of \1$/.test(score));
  for (const pairing of withFullScore) {
    await checkPairing("three replicas", pairing, setup.root, async () => {
      const fixture = await startFixture(pairing.server);
      try {
        const servers = { fixture: { url: fixture.url, isolation: pairing.isolation } };
        const cluster = await startCluster(setup, servers, ["--service", "fixture", "--no-auth"]);
        try {
          const output = await mkdtemp(join(setup.scratch, "suite-"));
          const scenarios = await runSuite(cluster.url, pairing.client, output);
          const requests = await cluster.requests();
          for (const { host } of cluster.replicas) {
            assert.ok(
              requests.filter((line) => line.startsWith(host)).length > requests.length / 4,
            );
          }
          return scenarios;
        } finally {
          await cluster.stop();
        }
      } finally {
        await fixture.stop();
      }
    });
  }
}
