// A server of the 2025-11-25 era, with sessions. A question is a request to the client.

import { randomUUID } from "node:crypto";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";
import type { Caller } from "./caller.js";
import { askerOn } from "./legacy-asker.js";
import { complete, getPrompt, listPrompts } from "./prompts.js";
import { readResource, resources, resourceTemplates } from "./resources.js";
import { capabilities, info, serve } from "./serving.js";
import { tools } from "./tools.js";

type Extra = RequestHandlerExtra<mcp.ServerRequest, mcp.ServerNotification>;

const RESOURCE_NOT_FOUND = -32002;

const sessions = new Map<string, StreamableHTTPServerTransport>();

function setHandlers(server: Server, callerOf: (extra: Extra) => Caller): void {
  server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({
    tools: Object.entries(tools).map(([name, { description, inputSchema }]) => ({
      name,
      description,
      inputSchema,
    })),
  }));
  server.setRequestHandler(mcp.CallToolRequestSchema, ({ params }, extra) => {
    const tool = tools[params.name];
    if (!tool) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `no ${params.name}`);
    return tool.run(callerOf(extra), params.arguments ?? {});
  });
  server.setRequestHandler(mcp.ListPromptsRequestSchema, listPrompts);
  server.setRequestHandler(mcp.GetPromptRequestSchema, ({ params }, extra) =>
    getPrompt(params, callerOf(extra)),
  );
  server.setRequestHandler(mcp.CompleteRequestSchema, ({ params }) =>
    complete(params.argument.value),
  );
  server.setRequestHandler(mcp.ListResourcesRequestSchema, () => ({ resources }));
  server.setRequestHandler(mcp.ListResourceTemplatesRequestSchema, () => ({ resourceTemplates }));
  server.setRequestHandler(mcp.ReadResourceRequestSchema, ({ params }) =>
    readResource(params.uri, RESOURCE_NOT_FOUND),
  );
  // No resource ever changes, so there is nothing to remember.
  server.setRequestHandler(mcp.SubscribeRequestSchema, () => ({}));
  server.setRequestHandler(mcp.UnsubscribeRequestSchema, () => ({}));
}

async function openSession(): Promise<StreamableHTTPServerTransport> {
  const server = new Server(info, { capabilities });
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
    onsessionclosed: (id) => void sessions.delete(id),
  });
  await server.connect(transport);
  const ask = askerOn(transport);
  setHandlers(server, ({ _meta, requestId, sendNotification }) => ({
    capabilities: server.getClientCapabilities() ?? {},
    ask: (questions) => ask(questions, requestId),
    async progress(progress, total) {
      const progressToken = _meta?.progressToken;
      if (progressToken === undefined) return;
      const params = { progressToken, progress, total };
      await sendNotification({ method: "notifications/progress", params });
    },
    log: (data) =>
      sendNotification({ method: "notifications/message", params: { level: "info", data } }),
    async listChanged(list) {
      const change = { jsonrpc: "2.0", method: `notifications/${list}/list_changed` } as const;
      for (const session of sessions.values()) await session.send(change);
    },
  }));
  return transport;
}

await serve(async (request, response) => {
  const id = request.headers["mcp-session-id"];
  const session = id === undefined ? await openSession() : sessions.get(String(id));
  if (session) await session.handleRequest(request, response);
  else response.writeHead(404).end();
});
