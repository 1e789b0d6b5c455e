// Preloaded into a server that would listen on every interface: binds a free loopback port instead.

import { type AddressInfo, Server } from "node:net";

const listen: (options: { host: string; port: number }, onListening: () => void) => Server =
  Server.prototype.listen;

Server.prototype.listen = function (this: Server, ...given: unknown[]): Server {
  return listen.call(this, { host: "127.0.0.1", port: 0 }, () => {
    const { port } = this.address() as AddressInfo;
    console.error(`listening on http://127.0.0.1:${port}/mcp`);
    const onListening = given.at(-1);
    if (typeof onListening === "function") {
      onListening();
    }
  });
};
