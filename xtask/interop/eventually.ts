import { setTimeout } from "node:timers/promises";

const DEADLINE_MS = 15_000;
const POLL_MS = 20;

/** Repeats an assertion until it holds, for effects that nothing announces. */
export async function eventually(assertion: () => unknown): Promise<void> {
  const deadline = Date.now() + DEADLINE_MS;
  for (;;) {
    try {
      await assertion();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await setTimeout(POLL_MS);
  }
}
