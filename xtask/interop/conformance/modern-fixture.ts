// A server that speaks only 2026-07-28. A question ends the call with `input_required`, and the
// client's retry runs it again from the start, with the answers so far.

import { randomBytes } from "node:crypto";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  createRequestStateCodec,
  fromJsonSchema,
  type InputRequests,
  type InputRequiredResult,
  inputRequired,
  McpServer,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Answers, Caller } from "./caller.js";
import { complete, getPrompt, listPrompts } from "./prompts.js";
import { readResource, resources, resourceTemplates } from "./resources.js";
import { capabilities, info, serve } from "./serving.js";
import { tools } from "./tools.js";

const states = createRequestStateCodec<Answers>({ key: randomBytes(32) });

class Unanswered extends Error {
  constructor(readonly questions: InputRequests) {
    super();
  }
}

function callerOf(mcp: McpServer, { mcpReq }: ServerContext, answers: Answers): Caller {
  return {
    capabilities: mcp.server.getClientCapabilities() ?? {},
    async ask(questions) {
      const keys = Object.keys(questions);
      if (!keys.every((key) => key in answers)) throw new Unanswered(questions);
      return Object.fromEntries(keys.map((key) => [key, answers[key]]));
    },
    async progress(progress, total) {
      const progressToken = mcpReq._meta?.progressToken;
      if (progressToken === undefined) return;
      const params = { progressToken, progress, total };
      await mcpReq.notify({ method: "notifications/progress", params });
    },
    log: (message) => mcpReq.log("info", message),
    listChanged: async (list) => handler.notify[`${list}Changed`](),
  };
}

async function runRound<Result>(
  mcp: McpServer,
  context: ServerContext,
  run: (caller: Caller) => Promise<Result>,
  needsState = false,
): Promise<Result | InputRequiredResult> {
  const earlier = context.mcpReq.requestState<Answers>();
  const answers = needsState && !earlier ? {} : { ...earlier, ...context.mcpReq.inputResponses };
  try {
    return await run(callerOf(mcp, context, answers));
  } catch (error) {
    if (!(error instanceof Unanswered)) throw error;
    const requestState = needsState ? await states.mint(answers) : undefined;
    return inputRequired({ inputRequests: error.questions, requestState });
  }
}

function serverForOneRequest(): McpServer {
  const mcp = new McpServer(info, { capabilities, requestState: { verify: states.verify } });
  // The SDK checks `Mcp-Param` headers only for tools that are registered this way.
  for (const [name, { description, inputSchema, needsState, run }] of Object.entries(tools)) {
    mcp.registerTool(
      name,
      { description, inputSchema: fromJsonSchema<Record<string, unknown>>(inputSchema) },
      (args, context) => runRound(mcp, context, (caller) => run(caller, args), needsState),
    );
  }
  const { server } = mcp;
  server.setRequestHandler("prompts/list", listPrompts);
  server.setRequestHandler("prompts/get", ({ params }, context) =>
    runRound(mcp, context, (caller) => getPrompt(params, caller)),
  );
  server.setRequestHandler("completion/complete", ({ params }) => complete(params.argument.value));
  server.setRequestHandler("resources/list", () => ({ resources }));
  server.setRequestHandler("resources/templates/list", () => ({ resourceTemplates }));
  server.setRequestHandler("resources/read", ({ params }) =>
    readResource(params.uri, ProtocolErrorCode.InvalidParams),
  );
  return mcp;
}

const handler = createMcpHandler(serverForOneRequest, { legacy: "reject" });
await serve(toNodeHandler(handler));
