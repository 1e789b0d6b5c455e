// Runs the suite's `tasks-*` scenarios through the gateway, and its `auth/*` ones against `login`.

import assert from "node:assert/strict";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gatewayFor, listenOnHttp } from "../gateway.js";
import { listen, type Program } from "../process.js";
import { runChecks } from "../tally.js";
import { type Outcome, runScenario, scenarioNames } from "./suite.js";

/** By scenario, the checks that do not succeed. docs/conformance.md gives the reasons. */
type Exceptions = Record<string, string[]>;

const SKIPPED: Exceptions = {
  "tasks-status-notifications": ["SKIPPED tasks-status-notifications"],
};
const WITH_LEGACY_SERVER: Exceptions = {
  ...SKIPPED,
  "tasks-required-task-error": ["FAILURE sep-2663-server-returns-missing-capability-when-required"],
};
/** Ways to sign in that `login` does not have. */
const UNSUPPORTED = [
  "auth/client-credentials-jwt",
  "auth/dpop",
  "auth/dpop-nonce",
  "auth/enterprise-managed-authorization",
  "auth/wif-jwt-bearer",
];

function script(name: string): Program {
  return { command: process.execPath, args: [fileURLToPath(new URL(name, import.meta.url))] };
}

async function exceptionsOf(names: string[], run: (name: string) => Promise<Outcome[]>) {
  assert.ok(names.length > 0);
  const exceptions: Exceptions = {};
  const waiting = names.values();
  const work = async () => {
    for (const name of waiting) {
      const outcomes = (await run(name)).filter(({ status }) => status !== "INFO");
      assert.ok(outcomes.length > 0, name);
      const blemishes = outcomes.filter(({ status }) => status !== "SUCCESS");
      for (const { status, id, errorMessage } of blemishes) {
        console.log(`note    ${name}: ${status} ${id}: ${errorMessage ?? ""}`);
        exceptions[name] = [...(exceptions[name] ?? []), `${status} ${id}`];
      }
    }
  };
  await Promise.all([work(), work()]);
  return exceptions;
}

export async function checkExtensions(command: string, scratch: string, root: string) {
  const names = await scenarioNames();
  const ofTasks = names.filter((name) => name.startsWith("tasks-"));
  const tasksAt = (url: URL) =>
    exceptionsOf(ofTasks, (name) => runScenario(["server", "--url", url.href], name, scratch));

  async function tasksThroughGateway(fixture: object): Promise<Exceptions> {
    const folder = await mkdtemp(join(scratch, "tasks-"));
    const program = await gatewayFor(command, { fixture }, folder, "--service", "fixture");
    const gateway = await listenOnHttp(program);
    return tasksAt(gateway.url).finally(gateway.stop);
  }

  const modern = await listen(script("modern-task-fixture.js"));
  const checks = {
    "tasks, with the modern fixture directly": async () =>
      assert.deepEqual(await tasksAt(modern.url), SKIPPED),
    "tasks, with a modern server": async () =>
      assert.deepEqual(await tasksThroughGateway({ url: modern.url }), SKIPPED),
    "tasks, with a legacy server": async () => {
      // A question that comes before its task could be for any client of a shared server.
      const fixture = { ...script("legacy-task-fixture.js"), isolation: "per-client" };
      assert.deepEqual(await tasksThroughGateway(fixture), WITH_LEGACY_SERVER);
    },
    async auth() {
      const { command: node, args } = script("login-client.js");
      const client = ["client", "--command", [node, ...args, command, scratch].join(" ")];
      const ofAuth = names.filter((it) => it.startsWith("auth/") && !UNSUPPORTED.includes(it));
      const found = await exceptionsOf(ofAuth, (name) => runScenario(client, name, scratch));
      assert.deepEqual(found, {});
    },
    async "the exceptions are in the manual"() {
      const manual = await readFile(join(root, "docs/conformance.md"), "utf8");
      for (const name of [...Object.keys(WITH_LEGACY_SERVER), ...UNSUPPORTED]) {
        assert.ok(manual.includes(`\`${name}\``), `docs/conformance.md should have ${name}`);
      }
    },
  };
  await runChecks("conformance", checks, undefined).finally(modern.stop);
}
