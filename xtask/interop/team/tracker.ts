// An MCP server that has a provider of its own, and tells each caller whose account they use.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createRemoteJWKSet, jwtVerify } from "jose";
import type { Listener } from "../process.js";
import { startProvider } from "./provider.js";

const METADATA = "/.well-known/oauth-protected-resource/mcp";

export async function startTracker(): Promise<Listener> {
  const provider = await startProvider({
    features: { registration: { enabled: true } },
    scopes: ["openid", "offline_access", "issues"],
    // A browser would send both providers the same cookie, since they differ only in their port.
    cookies: { names: { session: "tracker_session" } },
  });
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`);
  const [issuer, keys] = [provider.url.origin, createRemoteJWKSet(new URL("/jwks", provider.url))];

  server.on("request", async (request, response) => {
    if (request.url === METADATA) {
      const metadata = {
        resource: url.href,
        authorization_servers: [issuer],
        scopes_supported: ["issues"],
      };
      return response.setHeader("content-type", "application/json").end(JSON.stringify(metadata));
    }
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const verified = await jwtVerify(token, keys, { issuer, audience: url.href }).catch(() => {});
    if (!verified) {
      const challenge = `Bearer resource_metadata="${url.origin}${METADATA}"`;
      return response.writeHead(401, { "www-authenticate": challenge }).end();
    }
    const [mcp, text] = [
      new McpServer({ name: "tracker", version: "0" }),
      `${verified.payload.sub}`,
    ];
    mcp.registerTool("whoami", {}, () => ({ content: [{ type: "text", text }] }));
    const transport = new StreamableHTTPServerTransport();
    await mcp.connect(transport);
    return transport.handleRequest(request, response);
  });
  return {
    url,
    async stop() {
      server.close().closeAllConnections();
      await provider.stop();
    },
  };
}
