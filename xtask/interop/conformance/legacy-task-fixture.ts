// A stdio server with the tasks of 2025-11-25, as the official SDK implements them.

import {
  InMemoryTaskMessageQueue,
  InMemoryTaskStore,
} from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";
import { info } from "./serving.js";
import { form, taskTools } from "./task-tools.js";

const server = new Server(info, {
  capabilities: { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } },
  taskStore: new InMemoryTaskStore(),
  taskMessageQueue: new InMemoryTaskMessageQueue(),
});

server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({
  tools: Object.entries(taskTools).map(([name, { support }]) => ({
    name,
    inputSchema: { type: "object" as const },
    execution: { taskSupport: support },
  })),
}));

server.setRequestHandler(mcp.CallToolRequestSchema, async ({ params }, extra) => {
  const { taskStore, signal } = extra;
  const tool = taskTools[params.name];
  if (!tool || !taskStore || (tool.support === "required" && !params.task)) {
    throw new mcp.McpError(mcp.ErrorCode.MethodNotFound, `no plain call of ${params.name}`);
  }
  const elicit = (message: string, relatedTask?: { taskId: string }) =>
    server.elicitInput(form(message), { relatedTask });
  const first = tool.firstQuestion ? await elicit(tool.firstQuestion) : undefined;
  const running = { args: params.arguments ?? {}, signal, first };
  if (!params.task) return tool.run({ ...running, ask: elicit });

  const task = await taskStore.createTask({ ttl: 60_000, pollInterval: 100 });
  const { taskId } = task;
  async function ask(message: string) {
    await taskStore?.updateTaskStatus(taskId, "input_required");
    return elicit(message, { taskId });
  }
  tool
    .run({ ...running, ask })
    .then(
      (result) =>
        taskStore.storeTaskResult(taskId, result.isError ? "failed" : "completed", result),
      (error) => taskStore.updateTaskStatus(taskId, "failed", String(error)),
    )
    // The store refuses to change a task that was cancelled.
    .catch(() => {});
  return { task };
});

await server.connect(new StdioServerTransport());
