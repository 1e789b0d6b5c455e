// The tools that the suite's `tasks-*` scenarios call, apart from any version of tasks.

import { setTimeout as sleep } from "node:timers/promises";
import { text } from "./content.js";

export type Answer = { content?: Record<string, unknown> };
export type Result = { content: ReturnType<typeof text>[]; isError?: boolean };

interface Running {
  args: Record<string, unknown>;
  signal: AbortSignal;
  ask(message: string): Promise<Answer>;
  /** The answer to `firstQuestion`. */
  first?: Answer;
}

interface TaskTool {
  support: "forbidden" | "optional" | "required";
  /** What is asked before the task is made. */
  firstQuestion?: string;
  run(running: Running): Promise<Result>;
}

const says = (words: string): Result => ({ content: [text(words)] });

export function form(message: string) {
  const properties = { name: { type: "string" }, confirm: { type: "boolean" } } as const;
  return { message, requestedSchema: { type: "object", properties } } as const;
}

export const taskTools: Record<string, TaskTool> = {
  greet: { support: "forbidden", run: async ({ args }) => says(`Hello, ${args.name}!`) },
  slow_compute: {
    support: "optional",
    run: ({ args, signal }) => sleep(Number(args.seconds) * 1000, says("computed"), { signal }),
  },
  failing_job: {
    support: "required",
    run: () => sleep(200, { ...says("it failed"), isError: true }),
  },
  protocol_error_job: { support: "optional", run: () => Promise.reject(new Error("it broke")) },
  confirm_delete: {
    support: "optional",
    run: async ({ ask }) => says(JSON.stringify(await ask("Delete it?"))),
  },
  multi_input: {
    support: "optional",
    run: async ({ ask }) => says(JSON.stringify(await Promise.all([ask("One?"), ask("Two?")]))),
  },
  test_tool_with_task: {
    support: "required",
    firstQuestion: "What is your name?",
    run: async ({ first }) => says(`Hello, ${first?.content?.name}!`),
  },
};
