// An HTTP server with the tasks extension of 2026-07-28. It is written on plain JSON-RPC.

import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { json } from "node:stream/consumers";
import { info, serve } from "./serving.js";
import { type Answer, form, taskTools } from "./task-tools.js";

const EXTENSION = "io.modelcontextprotocol/tasks";
const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

interface Params {
  name?: string;
  taskId?: string;
  arguments?: Record<string, unknown>;
  inputResponses?: Record<string, Answer>;
  _meta?: { [CAPABILITIES]?: { extensions?: Record<string, object> } };
}

class Refusal {
  constructor(
    readonly status: number,
    readonly error: { code: number; message: string; data?: object },
  ) {}
}

const question = (message: string) => ({ method: "elicitation/create", params: form(message) });

class Task {
  readonly taskId = randomUUID();
  readonly createdAt = new Date().toISOString();
  readonly abort = new AbortController();
  readonly open = new Map<string, (answer: Answer) => void>();
  end?: object;

  summary() {
    const { taskId, createdAt } = this;
    const times = { createdAt, lastUpdatedAt: createdAt, ttlMs: 60_000, pollIntervalMs: 100 };
    return { taskId, status: "working", ...times };
  }

  details() {
    const inputRequests = Object.fromEntries([...this.open.keys()].map((it) => [it, question(it)]));
    const waiting = this.open.size > 0 ? { status: "input_required", inputRequests } : {};
    return { ...this.summary(), ...(this.end ?? waiting) };
  }
}

const tasks = new Map<string | undefined, Task>();

function needTasks({ _meta }: Params): void {
  if (_meta?.[CAPABILITIES]?.extensions?.[EXTENSION]) return;
  const data = { requiredCapabilities: { extensions: { [EXTENSION]: {} } } };
  throw new Refusal(400, { code: -32021, message: "This needs tasks", data });
}

function taskOf(params: Params): Task {
  needTasks(params);
  const task = tasks.get(params.taskId);
  if (!task) throw new Refusal(200, { code: -32602, message: "Unknown task" });
  return task;
}

async function call(params: Params): Promise<object> {
  const tool = taskTools[params.name ?? ""];
  if (!tool) throw new Refusal(200, { code: -32602, message: "Unknown tool" });
  if (tool.support === "required") needTasks(params);
  const first = params.inputResponses?.first;
  if (tool.firstQuestion && !first) {
    return { resultType: "input_required", inputRequests: { first: question(tool.firstQuestion) } };
  }
  const task = new Task();
  const ask = (message: string) => new Promise<Answer>((answer) => task.open.set(message, answer));
  const running = tool.run({ args: params.arguments ?? {}, signal: task.abort.signal, ask, first });
  const takesTask = params._meta?.[CAPABILITIES]?.extensions?.[EXTENSION];
  if (tool.support === "forbidden" || !takesTask) return running;
  tasks.set(task.taskId, task);
  running
    .then(
      (result) => ({ status: "completed", result }),
      (error) => ({ status: "failed", error: { code: -32603, message: String(error) } }),
    )
    .then((end) => {
      task.end ??= end;
    });
  return { resultType: "task", ...task.summary() };
}

const cacheable = { ttlMs: 0, cacheScope: "private" };

const methods: Record<string, (params: Params) => object> = {
  "server/discover": () => ({
    ...cacheable,
    supportedVersions: ["2026-07-28"],
    capabilities: { tools: {}, extensions: { [EXTENSION]: {} } },
    _meta: { "io.modelcontextprotocol/serverInfo": info },
  }),
  "tools/list": () => ({
    ...cacheable,
    tools: Object.keys(taskTools).map((name) => ({ name, inputSchema: { type: "object" } })),
  }),
  "tools/call": call,
  "tasks/get": (params) => taskOf(params).details(),
  "tasks/update"(params) {
    const { open } = taskOf(params);
    for (const [key, answer] of Object.entries(params.inputResponses ?? {})) {
      open.get(key)?.(answer);
      open.delete(key);
    }
    return {};
  },
  "tasks/cancel"(params) {
    const task = taskOf(params);
    task.end ??= { status: "cancelled" };
    task.abort.abort();
    return {};
  },
};

async function answer(method: string, params: Params, headers: IncomingHttpHeaders) {
  const handler = methods[method];
  if (!handler) throw new Refusal(404, { code: -32601, message: "Method not found" });
  if (headers["mcp-method"] !== method || headers["mcp-name"] !== (params.name ?? params.taskId)) {
    throw new Refusal(400, { code: -32020, message: "The headers differ from the body" });
  }
  return { resultType: "complete", ...(await handler(params)) };
}

await serve(async (request, response) => {
  const { id, method, params } = (await json(request)) as {
    id: unknown;
    method: string;
    params?: Params;
  };
  const [status, outcome] = await answer(method, params ?? {}, request.headers).then(
    (result) => [200, { result }] as const,
    ({ status, error }: Refusal) => [status, { error }] as const,
  );
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
});
