// Starting and stopping the programs that listen on HTTP.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export interface Program {
  command: string;
  args: string[];
  env?: Record<string, string>;
}

export interface Listener {
  url: URL;
  stop(): Promise<void>;
}

export interface Child extends Listener {
  /** Ends it as a crash would. */
  kill(): Promise<unknown>;
}

const DEADLINE_MS = 60_000;

/** Starts a program and waits for `listening on URL` on its stderr. */
export async function listen({ command, args, env }: Program): Promise<Child> {
  const child = spawn(command, args, {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const killAtDeadline = () => setTimeout(() => child.kill("SIGKILL"), DEADLINE_MS);
  const stop = async () => {
    const timer = killAtDeadline();
    child.kill();
    await exited;
    clearTimeout(timer);
  };

  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  const timer = killAtDeadline();
  const lines: string[] = [];
  try {
    for await (const line of createInterface(child.stderr)) {
      lines.push(line);
      const url = /listening on (http\S+)/.exec(line)?.[1];
      if (url) return { url: new URL(url), stop, kill };
    }
  } finally {
    clearTimeout(timer);
    child.stderr.resume();
  }
  throw new Error(`${command} ended without listening:\n${lines.join("\n")}`);
}
