// The official clients at a locked gateway: with one of its tokens, and with an issuer's JWT.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { type AddressInfo, Server } from "node:net";
import { join } from "node:path";
import * as modern from "@modelcontextprotocol/client";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { type Cli, cliIn } from "./cli.js";
import { type Client, info } from "./clients.js";
import { listenOnHttp } from "./gateway.js";
import { credentials, type Issuer, startIssuer } from "./issuer.js";
import { listen } from "./process.js";
import { stdioServers } from "./servers.js";
import { type Checks, fail, runChecks } from "./tally.js";

const SERVE = ["serve", "--start-wait", "50"];
const COMPOSITE_PATH = "/composites/reader/mcp";
const SELECTED = "memory_read_graph";
const UNSELECTED = "memory_search_nodes";

/** A token to send, or a provider to get one from. */
interface Proof {
  token?: string;
  oauth?: typeof credentials & { expectedIssuer: string; scope: string };
}

type ListTools = (url: URL, proof: Proof) => Promise<string[]>;

function requestInit({ token }: Proof): RequestInit {
  return { headers: token ? { authorization: `Bearer ${token}` } : {} };
}

async function toolNames(client: Pick<Client, "listTools" | "close">): Promise<string[]> {
  const { tools } = await client.listTools().finally(() => client.close());
  return tools.map((tool) => tool.name);
}

const listers: Record<string, ListTools> = {
  async "2025-11-25"(url, proof) {
    // For client credentials, this SDK asks only for the scope that it is given.
    const authProvider = proof.oauth && new ClientCredentialsProvider(proof.oauth);
    const client = new LegacyClient(info);
    await client.connect(new LegacyHttp(url, { authProvider, requestInit: requestInit(proof) }));
    return toolNames(client);
  },

  async "2026-07-28"(url, proof) {
    // This one has to learn the scope from the gateway.
    const authProvider =
      proof.oauth && new modern.ClientCredentialsProvider({ ...proof.oauth, scope: undefined });
    const client = new modern.Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
    const options = { authProvider, requestInit: requestInit(proof) };
    await client.connect(new modern.StreamableHTTPClientTransport(url, options));
    return toolNames(client);
  },
};

/** Each SDK keeps the HTTP status in a place of its own. */
function hasStatus(expected: number) {
  return (error: { status?: number; code?: unknown }) => (error.status ?? error.code) === expected;
}

const tokenChecks: Checks<{ list: ListTools; url: URL; token: string }> = {
  async "lists tools with the token"({ list, url, token }) {
    assert.ok((await list(url, { token })).includes(UNSELECTED));
  },

  async "is refused without it, and with another"({ list, url, token }) {
    await assert.rejects(list(url, {}), hasStatus(401));
    await assert.rejects(list(url, { token: `${token}x` }), hasStatus(401));
  },
};

function oauthAt(issuer: Issuer, scope: string): Proof {
  return { oauth: { ...credentials, expectedIssuer: issuer.url.origin, scope } };
}

const issuerChecks: Checks<{ list: ListTools; url: URL; issuer: Issuer }> = {
  async "finds the issuer, and lists tools with its JWT"({ list, url, issuer }) {
    assert.ok((await list(url, oauthAt(issuer, "mcpweave"))).includes(UNSELECTED));
    assert.deepEqual(issuer.grants.at(-1), { resource: url.href, scope: "mcpweave" });
  },

  async "reaches a composite with that composite's scope"({ list, url, issuer }) {
    const route = new URL(COMPOSITE_PATH, url);
    const scope = "mcpweave:composites/reader";
    const names = await list(route, oauthAt(issuer, scope));
    assert.ok(names.includes(SELECTED) && !names.includes(UNSELECTED), names.join());
    assert.deepEqual(issuer.grants.at(-1), { resource: route.href, scope });
  },
};

async function prepare(command: string, scratch: string): Promise<Cli> {
  const folder = await mkdtemp(join(scratch, "access-"));
  const cli = cliIn(command, folder);
  const [services, composite] = [join(folder, "services.json"), join(folder, "reader.json")];
  const manifest = {
    name: "reader",
    upstreams: [{ key: "memory", service: "memory" }],
    tools: [{ upstream: "memory", tool: "read_graph" }],
  };
  const { memory } = stdioServers(folder);
  await writeFile(services, JSON.stringify({ mcpServers: { memory } }));
  await writeFile(composite, JSON.stringify(manifest));
  await cli.run("add", "--file", services);
  await cli.run("composite", "create", composite);
  return cli;
}

async function checkTokens(cli: Cli): Promise<void> {
  const { token } = await cli.json("token", "create", "ci");
  const { url, stop } = await listenOnHttp(cli.program(...SERVE));
  for (const [era, list] of Object.entries(listers)) {
    await runChecks(`${era} client, locked by a token`, tokenChecks, { list, url, token });
  }
  await stop();
}

/** The audience holds the gateway's port, so that has to be known before it starts. */
export async function freeAddress(): Promise<string> {
  const server = new Server().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await server[Symbol.asyncDispose]();
  return `127.0.0.1:${port}`;
}

async function checkIssuer(cli: Cli): Promise<void> {
  const issuer = await startIssuer();
  try {
    const address = await freeAddress();
    const flags = ["--oidc-issuer", issuer.url.origin, "--audience", `http://${address}/mcp`];
    await cli.run("grant", `user:${credentials.clientId}`, "--all");
    const { url, stop } = await listen(cli.program(...SERVE, "--http", address, ...flags));
    for (const [era, list] of Object.entries(listers)) {
      await runChecks(`${era} client, locked by an issuer`, issuerChecks, { list, url, issuer });
    }
    await stop();
  } finally {
    await issuer.stop();
  }
}

export async function checkAccess(command: string, scratch: string): Promise<void> {
  for (const [lock, check] of Object.entries({
    "a token": checkTokens,
    "an issuer": checkIssuer,
  })) {
    await prepare(command, scratch)
      .then(check)
      .catch((error) => fail(`locked by ${lock}`, error));
  }
}
