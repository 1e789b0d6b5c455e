// Steady calls from the official clients, and a server that notes each call that reaches it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { type Client, clients, text } from "../clients.js";

const CLIENTS_OF_EACH_ERA = 6;
/** The official client waits a minute for a call whose stream has broken off. */
const PATIENCE_MS = 15_000;
const DURATIONS_MS = [0, 5, 20, 0, 150, 50, 900];

export interface Call {
  id: string;
  /** Whether its client has to approve it first. */
  isGuarded: boolean;
  began: number;
  ended: number;
  error?: unknown;
}

/** `runs` has, for each call's id, the replicas from which it has come. */
export async function startUpstream() {
  const runs = new Map<string, string[]>();
  const http = createServer(async (request, response) => {
    const server = new Server({ name: "work", version: "0" }, { capabilities: { tools: {} } });
    const tools = ["plain", "guarded"].map((name) => ({
      name,
      inputSchema: { type: "object" as const },
    }));
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
    server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
      const id = `${params.arguments?.id}`;
      runs.set(id, [...(runs.get(id) ?? []), `${request.headers["x-replica"]}`]);
      await setTimeout(Number(params.arguments?.ms));
      return { content: [{ type: "text", text: id }] };
    });
    const transport = new StreamableHTTPServerTransport();
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
  const entry = { url, headers: { "x-replica": `\${REPLICA}` }, approve: ["guarded"] };
  return { entry, runs, stop: () => http.close().closeAllConnections() };
}

async function call(client: Client, name: string, number: number): Promise<Call> {
  const [id, isGuarded, began] = [`<${name} ${number}>`, number % 5 === 0, Date.now()];
  const args = { id, ms: DURATIONS_MS[number % DURATIONS_MS.length] };
  // With progress, the answer comes in a stream.
  const onProgress = number % 2 === 0 ? () => {} : undefined;
  const late = setTimeout(PATIENCE_MS, undefined, { ref: false }).then(() =>
    assert.fail("no answer"),
  );
  const error = await Promise.race([
    client.call(isGuarded ? "work_guarded" : "work_plain", args, onProgress),
    late,
  ])
    .then((result) => assert.equal(text(result), id))
    .catch((error) => error);
  return { id, isGuarded, began, ended: Date.now(), error };
}

/** Each client keeps its one session throughout. `calls` gathers those that have ended. */
export async function startLoad(url: URL, token: string) {
  const [calls, loops]: [Call[], Promise<void>[]] = [[], []];
  const inFlight = new Set<Promise<unknown>>();
  let isStopping = false;
  for (const [era, connect] of Object.entries(clients)) {
    for (let index = 0; index < CLIENTS_OF_EACH_ERA; index++) {
      const client = await connect(url, undefined, token);
      const loop = async () => {
        for (let number = index; !isStopping; number++) {
          const calling = call(client, `${era} ${index}`, number).then((it) => calls.push(it));
          inFlight.add(calling);
          await calling;
          inFlight.delete(calling);
        }
        await client.close();
      };
      loops.push(loop());
    }
  }
  return {
    calls,
    /** Waits for the calls that are in flight now. */
    settle: () => Promise.all(inFlight),
    stop() {
      isStopping = true;
      return Promise.all(loops);
    },
  };
}
