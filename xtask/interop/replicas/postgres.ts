// A PostgreSQL server in a scratch folder, and a network to it that can be cut.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { chown, mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { findProgram } from "../programs.js";

const DEBIAN = "/usr/lib/postgresql";
/** PostgreSQL refuses to run as root. */
const USER = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

function debianFolders(): string[] {
  try {
    return readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin"));
  } catch {
    return [];
  }
}

export async function startPostgres() {
  const [folder, port] = [await mkdtemp(join(tmpdir(), "mcpweave-postgres-")), await freePort()];
  if (USER) await chown(folder, USER.uid, USER.gid);
  const run = (name: string, ...args: string[]) =>
    promisify(execFile)(findProgram([name], debianFolders()), ["--pgdata=data", ...args], {
      cwd: folder,
      ...USER,
    });
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`;
  const start = () => run("pg_ctl", "start", "--wait", "--log=log", "-o", settings);
  const crash = () => run("pg_ctl", "stop", "--wait", "--mode=immediate");
  await run("initdb", "--username=admin", "--auth=trust", "--no-sync", "--no-locale");
  await start();
  const stop = () => crash().finally(() => rm(folder, { recursive: true }));
  return { port, start, crash, stop };
}

export function databaseUrl(port: number): string {
  return `postgres://admin@127.0.0.1:${port}/postgres`;
}

/** Leads to the port `target`. While it is cut, it loses everything, and closes nothing. */
export async function startNetwork(target: number) {
  const [open, lost] = [new Set<Socket>(), new WeakSet<Socket>()];
  let isCut = false;
  const carry = (from: Socket, to: Socket) => {
    open.add(from.setNoDelay());
    if (isCut) lost.add(from);
    from.on("data", (bytes) => lost.has(from) || to.write(bytes));
    from.on("error", () => from.destroy());
    from.on("close", () => open.delete(from) && !lost.has(from) && to.destroy());
  };
  const server = createServer((client) => {
    const database = connect(target, "127.0.0.1");
    carry(client, database);
    carry(database, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    setCut(value: boolean) {
      isCut = value;
      for (const socket of value ? open : []) lost.add(socket);
    },
    stop() {
      server.close();
      for (const socket of open) socket.destroy();
    },
  };
}
