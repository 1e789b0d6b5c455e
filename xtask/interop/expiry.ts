// A mutation during which the caller's JWT expires. An official client answers a 401 by renewing its
// token and sending the call again, so the gateway must not give one.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as modern from "@modelcontextprotocol/client";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { freeAddress } from "./access.js";
import { info } from "./clients.js";
import { gatewayFor } from "./gateway.js";
import { credentials, startIssuer } from "./issuer.js";
import { listen } from "./process.js";
import { fail, pass } from "./tally.js";

const TOKEN_SECONDS = 3;
const REFUND = { name: "shop_refund", arguments: {} };

type OAuth = typeof credentials & { expectedIssuer: string; scope: string };

const callers: Record<string, (url: URL, oauth: OAuth) => Promise<object>> = {
  async "2025-11-25"(url, oauth) {
    const client = new LegacyClient(info);
    await client.connect(
      new LegacyHttp(url, { authProvider: new ClientCredentialsProvider(oauth) }),
    );
    return client.callTool(REFUND).finally(() => client.close());
  },

  async "2026-07-28"(url, oauth) {
    const client = new modern.Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
    const authProvider = new modern.ClientCredentialsProvider(oauth);
    await client.connect(new modern.StreamableHTTPClientTransport(url, { authProvider }));
    return client.callTool(REFUND).finally(() => client.close());
  },
};

/** A GraphQL API that counts its refunds. The first outlasts any token that was valid when it began. */
async function startShop() {
  const shop = { refunds: 0, server: createServer() };
  shop.server.on("request", async (_request, response) => {
    shop.refunds += 1;
    if (shop.refunds === 1) await setTimeout((TOKEN_SECONDS + 1) * 1000);
    response.end(JSON.stringify({ data: { refund: shop.refunds } }));
  });
  await once(shop.server.listen(0, "127.0.0.1"), "listening");
  return shop;
}

export async function checkExpiry(command: string, scratch: string): Promise<void> {
  const [folder, shop] = [await mkdtemp(join(scratch, "expiry-")), await startShop()];
  const { port } = shop.server.address() as AddressInfo;
  await writeFile(join(folder, "forge.yaml"), `url: http://127.0.0.1:${port}`);
  await writeFile(join(folder, "refund.graphql"), "mutation refund { refund }");
  const [issuer, address] = [await startIssuer(TOKEN_SECONDS), await freeAddress()];
  const flags = ["--oidc-issuer", issuer.url.origin, "--audience", `http://${address}/mcp`];
  const services = { shop: { graphql: folder } };
  const gateway = await listen(
    await gatewayFor(command, services, folder, "--http", address, "--trust-scopes", ...flags),
  );
  const oauth = { ...credentials, expectedIssuer: issuer.url.origin, scope: "mcpweave" };

  for (const [era, call] of Object.entries(callers)) {
    const title = `${era} client: a mutation that outlasts its JWT runs once`;
    shop.refunds = 0;
    try {
      const result = await call(gateway.url, oauth);
      assert.equal(shop.refunds, 1);
      assert.partialDeepStrictEqual(result, { content: [{ text: '{"data":{"refund":1}}' }] });
      pass(title);
    } catch (error) {
      fail(title, error);
    }
  }
  await Promise.all([gateway.stop(), issuer.stop(), shop.server[Symbol.asyncDispose]()]);
}
