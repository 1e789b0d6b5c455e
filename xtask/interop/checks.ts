// What a client must be able to do through the gateway.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Client, text } from "./clients.js";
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
};

export const stdioUpstreamChecks: Checks<Scene> = {
  async "lists the 36 tools of three servers"({ client, expectedTools }) {
    assert.equal(expectedTools.length, 36);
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
