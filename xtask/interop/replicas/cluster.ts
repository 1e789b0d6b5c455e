// Three replicas on PostgreSQL, behind nginx with the settings that the manual gives.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { eventually } from "../eventually.js";
import { nginxSettingsIn, runNginx } from "../nginx.js";
import { listen } from "../process.js";
import { databaseUrl, freePort, startNetwork, startPostgres } from "./postgres.js";

const KEY = "0123456789abcdef0123456789abcdef";
const LOG_FORMAT = "log_format bodies escape=none '$upstream_addr $request_body';";

export interface Setup {
  command: string;
  scratch: string;
  root: string;
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

async function startReplica(command: string, postgresPort: number, flags: string[]) {
  const [host, network] = [`127.0.0.1:${await freePort()}`, await startNetwork(postgresPort)];
  const start = async () => {
    const env = { MCPWEAVE_DB: databaseUrl(network.port), MCPWEAVE_KEY: KEY, REPLICA: host };
    const child = await listen({ command, args: ["serve", "--http", host, ...flags], env });
    await eventually(async () => assert.ok((await fetch(`http://${host}/readyz`)).ok));
    return child;
  };
  let child = await start();
  return {
    host,
    network,
    stop: () => child.stop(),
    kill: () => child.kill(),
    async start() {
      child = await start();
    },
  };
}

/** Starts a cluster that serves `mcpServers` with these `flags`. */
export async function startCluster(
  { command, scratch, root }: Setup,
  mcpServers: object,
  flags: string[],
) {
  const [folder, postgres] = [await mkdtemp(join(scratch, "cluster-")), await startPostgres()];
  const undo: (() => unknown)[] = [postgres.stop];
  const stop = async () => {
    for (const step of undo.toReversed()) await step();
  };
  /** Runs a command of an operator, and gives its JSON output. */
  const operator = async (...args: string[]) => {
    const env = { MCPWEAVE_DB: databaseUrl(postgres.port), MCPWEAVE_KEY: KEY };
    return JSON.parse((await promisify(execFile)(command, ["--json", ...args], { env })).stdout);
  };
  try {
    await operator("add", "--text", JSON.stringify({ mcpServers }));
    const replicas = await Promise.all(
      [1, 2, 3].map(async () => {
        const replica = await startReplica(command, postgres.port, flags);
        undo.push(replica.network.stop, replica.stop);
        return replica;
      }),
    );
    const url = new URL(`http://127.0.0.1:${await freePort()}/mcp`);
    const settings = nginxSettingsIn(await readFile(join(root, "docs/replicas.md"), "utf8"))
      .replace("listen 8000", `listen ${url.host}; access_log access.log bodies`)
      .replaceAll(/10\.0\.0\.(\d):8080/g, (_, number) => `${replicas[number - 1]?.host}`);
    undo.push((await runNginx(`${LOG_FORMAT} ${settings}`, folder, url, "error.log")).stop);
    /** Each line has the replicas that nginx has tried, and then the request. */
    const requests = async () => (await readFile(join(folder, "access.log"), "utf8")).split("\n");
    return { url, replicas, postgres, operator, requests, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
