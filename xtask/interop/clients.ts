// The two official clients, one for each protocol era, behind one interface.

import assert from "node:assert/strict";
import * as modern from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernStdio } from "@modelcontextprotocol/client/stdio";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as LegacyStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { listen, type Program } from "./process.js";

/** A stdio server to start, or the URL of an HTTP one. */
export type Endpoint = Program | URL;

type OnProgress = (update: { progress: number }) => void;

export interface Client {
  listTools(): Promise<{ tools: { name: string; inputSchema: object; annotations?: object }[] }>;
  listPrompts(): Promise<{ prompts: { name: string }[] }>;
  listResources(): Promise<{ resources: { uri: string }[] }>;
  getPrompt(params: { name: string; arguments: Record<string, string> }): Promise<object>;
  readResource(params: { uri: string }): Promise<{ contents: object[] }>;
  call(name: string, args: Record<string, unknown>, onprogress?: OnProgress): Promise<object>;
  close(): Promise<void>;
}

const info = { name: "mcpweave-interop", version: "0" };

export async function connectLegacy(endpoint: Endpoint): Promise<Client> {
  const client = new LegacyClient(info);
  const transport = endpoint instanceof URL ? new LegacyHttp(endpoint) : new LegacyStdio(endpoint);
  await client.connect(transport);
  const call: Client["call"] = (name, args, onprogress) =>
    client.callTool({ name, arguments: args }, undefined, { onprogress });
  return Object.assign(client, { call });
}

export async function connectModern(endpoint: Endpoint): Promise<Client> {
  // Not pinned: a client that is free to fall back must still end up in the modern era.
  const client = new modern.Client(info, { versionNegotiation: { mode: "auto" } });
  await client.connect(
    endpoint instanceof URL
      ? new modern.StreamableHTTPClientTransport(endpoint)
      : new ModernStdio(endpoint),
  );
  const version = client.getNegotiatedProtocolVersion();
  if (version !== "2026-07-28") {
    await client.close();
    assert.fail(`the client fell back to ${version}`);
  }
  const call: Client["call"] = (name, args, onprogress) =>
    client.callTool({ name, arguments: args }, { onprogress });
  return Object.assign(client, { call });
}

export const clients = { "2025-11-25": connectLegacy, "2026-07-28": connectModern };

/** Starts a program of ours on one of its fronts, for as long as `use` takes. */
export async function withClient(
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

/** The text of a call that has to succeed. */
export function text(result: object): string {
  assert.ok(!("isError" in result && result.isError), JSON.stringify(result));
  assert.ok("content" in result && Array.isArray(result.content), JSON.stringify(result));
  return result.content[0].text;
}
