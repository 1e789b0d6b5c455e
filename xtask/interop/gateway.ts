// Starting the gateway on either of its fronts.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Listener, listen, type Program } from "./process.js";

/** A stdio server to start, or the URL of an HTTP one. */
export type Endpoint = Program | URL;

export const fronts = ["stdio", "HTTP"] as const;
export type Front = (typeof fronts)[number];

/** `mcpweave serve` for these entries, keeping its files in `folder`. */
export async function gatewayFor(
  command: string,
  mcpServers: object,
  folder: string,
  ...flags: string[]
): Promise<Program> {
  const config = join(folder, "mcp.json");
  await writeFile(config, JSON.stringify({ mcpServers }));
  return {
    command,
    // Node servers start slowly on a busy machine, and the first list must be whole.
    args: ["serve", "--config", config, "--start-wait", "50", ...flags],
    env: { MCPWEAVE_DB: join(folder, "mcpweave.db") },
  };
}

export function listenOnHttp(program: Program): Promise<Listener> {
  return listen({ ...program, args: [...program.args, "--http", "127.0.0.1:0"] });
}

/** Offers a program of ours on one of its fronts, for as long as `use` takes. */
export async function withFront(
  front: Front,
  program: Program,
  use: (endpoint: Endpoint) => Promise<void>,
): Promise<void> {
  if (front === "stdio") return use(program);
  const listener = await listenOnHttp(program);
  await use(listener.url).finally(listener.stop);
}
