// oidc-provider, with its own sign-in pages. Like most providers, it gives any scope to whoever asks.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider, { type Configuration } from "oidc-provider";
import type { Listener } from "../process.js";

/** Settings that are not given are the defaults, except that access tokens are JWTs. */
export async function startProvider(settings: Configuration): Promise<Listener> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const resourceIndicators = {
    getResourceServerInfo: (context: { oidc: { params?: { scope?: unknown } } }) => ({
      scope: String(context.oidc.params?.scope ?? ""),
      accessTokenFormat: "jwt" as const,
    }),
  };
  const features = { ...settings.features, resourceIndicators };
  server.on("request", new Provider(url.origin, { ...settings, features }).callback());
  return {
    url,
    async stop() {
      server.close().closeAllConnections();
    },
  };
}
