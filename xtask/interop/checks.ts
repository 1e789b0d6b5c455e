// What a client must be able to do through the gateway.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Client, text } from "./clients.js";
import { eventually } from "./eventually.js";
import type { Checks } from "./tally.js";

interface Scene {
  client: Client;
  /** The folder that the filesystem server may use. */
  folder: string;
  /** The names that the tools should have, taken from the servers themselves. */
  expectedTools: string[];
}

const DOCUMENT = "demo://resource/static/document/architecture.md";

async function toolNames(client: Client): Promise<string[]> {
  return (await client.listTools()).tools.map((tool) => tool.name).sort();
}

/** Turns one of server-everything's simulations on, for as long as `use` takes. */
async function whileOn(client: Client, toggle: string, use = async () => {}): Promise<void> {
  assert.match(text(await client.call(toggle, {})), /^Started/);
  await use().finally(() => client.call(toggle, {}));
}

/** Holds for server-everything as the service `everything`, however it is reached. */
const everythingChecks: Checks<Scene> = {
  async "calls a tool"({ client }) {
    assert.match(text(await client.call("everything_get-sum", { a: 19, b: 23 })), /\b42\b/);
  },

  async "keeps one upstream session between calls"({ client }) {
    const toggle = async () => text(await client.call("everything_toggle-subscriber-updates", {}));
    assert.match(await toggle(), /^Started/);
    assert.match(await toggle(), /^Stopped/);
  },

  async "gets a prompt"({ client }) {
    const name = "everything_args-prompt";
    assert.ok((await client.listPrompts()).prompts.some((prompt) => prompt.name === name));
    const prompt = await client.getPrompt({ name, arguments: { city: "Oslo" } });
    assert.match(JSON.stringify(prompt), /weather in Oslo/);
  },

  async "reads a resource"({ client }) {
    assert.ok((await client.listResources()).resources.some(({ uri }) => uri === DOCUMENT));
    const { contents } = await client.readResource({ uri: DOCUMENT });
    assert.match(JSON.stringify(contents), /Architecture/);
  },

  async "hears progress"({ client }) {
    const heard: number[] = [];
    const result = await client.call(
      "everything_trigger-long-running-operation",
      { duration: 1, steps: 4 },
      ({ progress }) => heard.push(progress),
    );
    assert.match(text(result), /completed/);
    // The clients handle a result ahead of notifications that came in the same read, and then drop
    // those. So only the first is certain to be heard.
    assert.deepEqual(heard, [1, 2, 3, 4].slice(0, Math.max(1, heard.length)));
  },

  async "fills in a form"({ client }) {
    const result = text(await client.call("everything_trigger-elicitation-request", {}));
    assert.match(result, /Name: Ada, asked: Please provide inputs/);
  },

  async "samples its model"({ client }) {
    const result = await client.call("everything_trigger-sampling-request", { prompt: "twill" });
    assert.match(text(result), /Sampled from .*twill/);
  },

  async "completes an argument"({ client }) {
    const { completion } = await client.complete({
      ref: { type: "ref/prompt", name: "everything_completable-prompt" },
      argument: { name: "name", value: "E" },
      context: { arguments: { department: "Sales" } },
    });
    assert.deepEqual(completion.values, ["Eve"]);
  },

  async "hears that a resource has changed"({ client }) {
    const { updates, stop } = await client.watch(DOCUMENT);
    await whileOn(client, "everything_toggle-subscriber-updates", () =>
      eventually(() => assert.equal(updates[0], DOCUMENT)),
    ).finally(stop);
  },

  async "hears a log message"({ client }) {
    const logs = await client.hearLogs();
    // A modern client hears logs only during a call, and over HTTP a result can overtake one.
    await eventually(async () => {
      await whileOn(client, "everything_toggle-simulated-logging");
      assert.match(logs.join("\n"), /level.message/);
    });
  },
};

export const stdioUpstreamChecks: Checks<Scene> = {
  async "lists the 39 tools of three servers"({ client, expectedTools }) {
    assert.equal(expectedTools.length, 39);
    assert.deepEqual(await toolNames(client), expectedTools);
  },

  async "reads a file"({ client, folder }) {
    const [path, content] = [join(folder, "note.txt"), "first line\nsecond: 天气 🌧\n"];
    await writeFile(path, content);
    assert.equal(text(await client.call("files_read_text_file", { path })), content);
  },

  async "finds what an earlier call stored"({ client }) {
    const entity = { name: "loom", entityType: "machine", observations: ["weaves cloth"] };
    text(await client.call("memory_create_entities", { entities: [entity] }));
    const found = text(await client.call("memory_search_nodes", { query: "cloth" }));
    assert.deepEqual(JSON.parse(found).entities, [entity]);
  },

  ...everythingChecks,
};

export const httpUpstreamChecks: Checks<Scene> = {
  async "lists the server's tools"({ client, expectedTools }) {
    const expected = expectedTools.filter((name) => name.startsWith("everything_"));
    assert.deepEqual(await toolNames(client), expected);
  },

  ...everythingChecks,
};
