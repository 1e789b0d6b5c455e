// Running the gateway's commands, as a user does at a terminal.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Program } from "./process.js";

const DEADLINE_MS = 60_000;

/** `mcpweave`, with a database of its own in `folder`. */
export function cliIn(command: string, folder: string) {
  const env = { MCPWEAVE_DB: join(folder, "mcpweave.db") };
  const program = (...args: string[]): Program => ({ command, args, env });
  /** It fails unless the command exits with 0. */
  const run = (...args: string[]) =>
    promisify(execFile)(command, args, {
      env: { PATH: process.env.PATH, ...env },
      timeout: DEADLINE_MS,
      killSignal: "SIGKILL",
    });
  const json = async (...args: string[]) => JSON.parse((await run(...args, "--json")).stdout);
  return { program, run, json };
}

export type Cli = ReturnType<typeof cliIn>;
