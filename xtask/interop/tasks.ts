// The tool of server-everything that needs a task, called by the official clients.

import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { type Client, clients, connectLegacy, text, withClient } from "./clients.js";
import { fronts, gatewayFor } from "./gateway.js";
import { stdioServers } from "./servers.js";
import { fail, pass } from "./tally.js";

const name = "everything_simulate-research-query";
const args = { topic: "looms", ambiguous: true };

/** The report says this only if the server's question was answered. */
function assertAnswered(result: object): void {
  assert.match(text(result), /Research Report: looms \(User accepted/);
}

async function callsPlainly(client: Client): Promise<void> {
  await client.listTools();
  assertAnswered(await client.call(name, args));
}

async function followsTask(client: Client): Promise<void> {
  await client.listTools();
  const { tasks } = (client as Client & LegacyClient).experimental;
  const seen = new Set<string>();
  for await (const it of tasks.callToolStream({ name, arguments: args }, CallToolResultSchema)) {
    if (it.type === "error") throw it.error;
    if (it.type === "result") assertAnswered(it.result);
    seen.add(it.type === "taskStatus" ? it.task.status : it.type);
  }
  assert.deepEqual([...seen].sort(), ["input_required", "result", "taskCreated", "working"]);
}

export async function checkTasks(command: string, scratch: string): Promise<void> {
  const cases = [
    ...Object.entries(clients).map(([era, it]) => [`${era}, plainly`, it, callsPlainly] as const),
    ["2025-11-25, as a task", connectLegacy, followsTask] as const,
  ];
  for (const front of fronts) {
    const running = cases.map(async ([how, connect, use]) => {
      const title = `simulate-research-query, ${front} front, ${how}`;
      const folder = await mkdtemp(join(scratch, "research-"));
      const { everything } = stdioServers(folder);
      await withClient(connect, front, await gatewayFor(command, { everything }, folder), use).then(
        () => pass(title),
        (error) => fail(title, error),
      );
    });
    await Promise.all(running);
  }
}
