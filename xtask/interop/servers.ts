// The official reference servers.

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Listener, listen, type Program } from "./process.js";

function script(server: string): string {
  const path = `../node_modules/@modelcontextprotocol/server-${server}/dist/index.js`;
  return fileURLToPath(new URL(path, import.meta.url));
}

/** The example of an MCP App. */
export const appServer: Program = {
  command: process.execPath,
  args: [script("basic-vanillajs"), "--stdio"],
};

/** The three stdio servers, by service name, keeping their files in `folder`. */
export function stdioServers(folder: string): Record<"everything" | "files" | "memory", Program> {
  const command = process.execPath;
  return {
    everything: { command, args: [script("everything"), "stdio"] },
    files: { command, args: [script("filesystem"), folder] },
    memory: {
      command,
      args: [script("memory")],
      env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") },
    },
  };
}

/** server-everything over streamable HTTP. */
export function startHttpServer(): Promise<Listener> {
  const preload = new URL("loopback.js", import.meta.url).href;
  const args = ["--import", preload, script("everything"), "streamableHttp"];
  return listen({ command: process.execPath, args });
}

/** The SDK's example server with its authorization server, which approves every login. */
export function startOAuthExample(flags: string[]): Promise<Listener> {
  const preload = new URL("example-ports.js", import.meta.url).href;
  const example = "@modelcontextprotocol/sdk/examples/server/simpleStreamableHttp.js";
  const args = ["--import", preload, fileURLToPath(import.meta.resolve(example)), ...flags];
  return listen({ command: process.execPath, args });
}
