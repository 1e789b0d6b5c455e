// What the two fixtures say of themselves, and where they listen.

import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";

export const info = { name: "mcpweave-fixture", version: "0" };

export const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true },
  completions: {},
  logging: {},
};

export async function serve(handle: RequestListener): Promise<void> {
  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  console.error(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`);
}
