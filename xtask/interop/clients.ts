// The two official TypeScript clients, one for each protocol era, behind one interface.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import * as modern from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernStdio } from "@modelcontextprotocol/client/stdio";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as LegacyStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as legacy from "@modelcontextprotocol/sdk/types.js";
import { type Endpoint, type Front, withFront } from "./gateway.js";
import type { Program } from "./process.js";

type OnProgress = (update: { progress: number }) => void;

/** What the eras, or their SDKs, do differently. */
interface EraMethods {
  call(name: string, args: Record<string, unknown>, onprogress?: OnProgress): Promise<object>;
  /** Asks for log messages of every level, and gives the list in which they gather. */
  hearLogs(): Promise<unknown[]>;
  /** Subscribes to a resource. The URIs of updates gather in `updates`. */
  watch(uri: string): Promise<{ updates: string[]; stop(): Promise<unknown> }>;
}

export interface Client extends EraMethods {
  listTools(): Promise<{ tools: { name: string; inputSchema: object; annotations?: object }[] }>;
  listPrompts(): Promise<{ prompts: { name: string }[] }>;
  listResources(): Promise<{ resources: { uri: string }[] }>;
  listResourceTemplates(): Promise<{ resourceTemplates: object[] }>;
  getPrompt(params: { name: string; arguments: Record<string, string> }): Promise<object>;
  readResource(params: { uri: string }): Promise<{ contents: object[] }>;
  complete(params: modern.CompleteRequestParams): Promise<{ completion: { values: string[] } }>;
  close(): Promise<void>;
}

export const info = { name: "mcpweave-interop", version: "0" };

/** Without roots, this is what the gateway announces to a shared legacy server. */
function capabilitiesWith(root?: string) {
  return {
    sampling: { tools: {} },
    elicitation: { form: {}, url: {} },
    roots: root ? {} : undefined,
  };
}

// The answers repeat the questions, so that a result shows that both got through.

function fillForm({ params }: { params: { message: string } }) {
  return { action: "accept", content: { name: `Ada, asked: ${params.message}` } } as const;
}

function sample({ params }: { params: { messages: object[] } }) {
  const text = `Sampled from ${JSON.stringify(params.messages)}`;
  return { model: "parrot", role: "assistant", content: { type: "text", text } } as const;
}

function listRoots(root: string) {
  return { roots: [{ uri: pathToFileURL(root).href }] };
}

function withToken(token?: string) {
  return token ? { requestInit: { headers: { authorization: `Bearer ${token}` } } } : {};
}

export async function connectLegacy(
  endpoint: Endpoint,
  root?: string,
  token?: string,
): Promise<Client> {
  const client = new LegacyClient(info, { capabilities: capabilitiesWith(root) });
  client.setRequestHandler(legacy.ElicitRequestSchema, fillForm);
  client.setRequestHandler(legacy.CreateMessageRequestSchema, sample);
  if (root) client.setRequestHandler(legacy.ListRootsRequestSchema, () => listRoots(root));
  const transport =
    endpoint instanceof URL
      ? new LegacyHttp(endpoint, withToken(token))
      : new LegacyStdio(endpoint);
  await client.connect(transport);

  return Object.assign<LegacyClient, EraMethods>(client, {
    call: (name, args, onprogress) =>
      client.callTool({ name, arguments: args }, undefined, { onprogress }),
    async hearLogs() {
      const logs: unknown[] = [];
      client.setNotificationHandler(legacy.LoggingMessageNotificationSchema, ({ params }) => {
        logs.push(params.data);
      });
      await client.setLoggingLevel("debug");
      return logs;
    },
    async watch(uri) {
      const updates: string[] = [];
      client.setNotificationHandler(legacy.ResourceUpdatedNotificationSchema, ({ params }) => {
        updates.push(params.uri);
      });
      await client.subscribeResource({ uri });
      return { updates, stop: () => client.unsubscribeResource({ uri }) };
    },
  });
}

export async function connectModern(
  endpoint: Endpoint,
  root?: string,
  token?: string,
): Promise<Client> {
  const client = new modern.Client(info, {
    capabilities: capabilitiesWith(root),
    // Not pinned: a client that is free to fall back must still end up in the modern era.
    versionNegotiation: { mode: "auto" },
  });
  client.setRequestHandler("elicitation/create", fillForm);
  client.setRequestHandler("sampling/createMessage", sample);
  if (root) client.setRequestHandler("roots/list", () => listRoots(root));
  await client.connect(
    endpoint instanceof URL
      ? new modern.StreamableHTTPClientTransport(endpoint, withToken(token))
      : new ModernStdio(endpoint),
  );
  const version = client.getNegotiatedProtocolVersion();
  if (version !== "2026-07-28") {
    await client.close();
    assert.fail(`the client fell back to ${version}`);
  }

  const _meta: Record<string, unknown> = {};
  return Object.assign<modern.Client, EraMethods>(client, {
    call: (name, args, onprogress) =>
      client.callTool({ name, arguments: args, _meta }, { onprogress }),
    async hearLogs() {
      const logs: unknown[] = [];
      client.setNotificationHandler("notifications/message", ({ params }) => {
        logs.push(params.data);
      });
      _meta[modern.LOG_LEVEL_META_KEY] = "debug";
      return logs;
    },
    async watch(uri) {
      const updates: string[] = [];
      client.setNotificationHandler("notifications/resources/updated", ({ params }) => {
        updates.push(params.uri);
      });
      const subscription = await client.listen({ resourceSubscriptions: [uri] });
      return { updates, stop: () => subscription.close() };
    },
  });
}

export const clients = { "2025-11-25": connectLegacy, "2026-07-28": connectModern };

/** Connects to a program of ours on one of its fronts, for as long as `use` takes. */
export function withClient(
  connect: (endpoint: Endpoint) => Promise<Client>,
  front: Front,
  program: Program,
  use: (client: Client) => Promise<void>,
): Promise<void> {
  return withFront(front, program, async (endpoint) => {
    const client = await connect(endpoint);
    await use(client).finally(() => client.close());
  });
}

/** The text of a call that has to succeed. */
export function text(result: object): string {
  assert.ok(!("isError" in result && result.isError), JSON.stringify(result));
  assert.ok("content" in result && Array.isArray(result.content), JSON.stringify(result));
  return result.content.map((block) => block.text).join("\n");
}
