// An identity provider with one client, to which it gives JWTs for client credentials.

import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import type { Listener } from "./process.js";

export const credentials = { clientId: "robot", clientSecret: "sesame" };

const KEY = { alg: "RS256", kid: "first" };

export interface Issuer extends Listener {
  /** What each token was asked for, and is good for. */
  grants: { resource: string; scope: string }[];
}

export async function startIssuer(tokenSeconds = 600): Promise<Issuer> {
  const { publicKey, privateKey } = await generateKeyPair(KEY.alg);
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const grants: Issuer["grants"] = [];
  const documents: Record<string, object> = {
    "/.well-known/oauth-authorization-server": {
      issuer,
      jwks_uri: `${issuer}/keys`,
      token_endpoint: `${issuer}/token`,
      grant_types_supported: ["client_credentials"],
      token_endpoint_auth_methods_supported: ["client_secret_basic"],
      // The SDKs want these two, though no browser is involved.
      authorization_endpoint: `${issuer}/authorize`,
      response_types_supported: ["code"],
    },
    "/keys": { keys: [{ ...(await exportJWK(publicKey)), ...KEY, use: "sig" }] },
  };

  async function answer(request: IncomingMessage): Promise<[number, object]> {
    const document = documents[request.url ?? ""];
    if (document) return [200, document];
    if (request.url !== "/token") return [404, {}];
    const basic = btoa(`${credentials.clientId}:${credentials.clientSecret}`);
    if (request.headers.authorization !== `Basic ${basic}`) {
      return [401, { error: "invalid_client" }];
    }
    const form = new URLSearchParams(await text(request));
    const [resource, scope] = [form.get("resource") ?? "", form.get("scope") ?? ""];
    grants.push({ resource, scope });
    const token = await new SignJWT({
      scope,
      iss: issuer,
      aud: resource,
      sub: credentials.clientId,
    })
      .setProtectedHeader(KEY)
      .setExpirationTime(`${tokenSeconds}s`)
      .sign(privateKey);
    return [200, { access_token: token, token_type: "Bearer", expires_in: tokenSeconds, scope }];
  }

  server.on("request", async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  return { url: new URL(issuer), grants, stop: () => server[Symbol.asyncDispose]() };
}
