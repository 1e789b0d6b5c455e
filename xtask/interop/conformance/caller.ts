// What a tool or prompt can do while it runs. Each fixture provides it in the way of its era.

import type { InputRequests } from "@modelcontextprotocol/server";

export type Answers = Record<string, unknown>;

export interface Caller {
  capabilities: { sampling?: object; elicitation?: object };
  /** Puts all these questions at once, and gives the answers under the same keys. */
  ask(questions: InputRequests): Promise<Answers>;
  progress(progress: number, total: number): Promise<void>;
  log(message: string): Promise<void>;
  listChanged(list: "tools" | "prompts"): Promise<void>;
}
