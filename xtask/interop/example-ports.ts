// Preloaded into the SDK's OAuth example, which would listen on every interface. It puts its two
// ports in its metadata before it listens, so they are bound here, on loopback, and handed over.

import { once } from "node:events";
import { type AddressInfo, Server } from "node:net";

const bound = new Map<string, Server>();
for (const variable of ["MCP_PORT", "MCP_AUTH_PORT"]) {
  const server = new Server().listen(0, "127.0.0.1");
  await once(server, "listening");
  const port = String((server.address() as AddressInfo).port);
  process.env[variable] = port;
  bound.set(port, server);
}

const listen: (handle: Server, onListening: () => void) => Server = Server.prototype.listen;
let waiting = bound.size;

Server.prototype.listen = function (this: Server, port: unknown): Server {
  const handle = bound.get(String(port));
  if (!handle) throw new Error(`the example wants the port ${port}, which it was not given`);
  return listen.call(this, handle, () => {
    waiting -= 1;
    // The example calls itself `localhost`, and a client holds it to that.
    if (waiting === 0) console.error(`listening on http://localhost:${process.env.MCP_PORT}/mcp`);
  });
};
