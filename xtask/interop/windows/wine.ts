// A Wine prefix of its own, in which the Windows build runs.

import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, realpath, rm } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Program } from "../process.js";

const DEADLINE_MS = 120_000;

export async function startWine(executable: string) {
  const prefix = await realpath(await mkdtemp(join(tmpdir(), "mcpweave-wine-")));
  const drive = join(prefix, "drive_c");
  /** Returns a path as Windows programs see it. */
  const inWindows = (path: string) =>
    (path.startsWith(drive) ? `C:${path.slice(drive.length)}` : `Z:${path}`).replaceAll("/", "\\");
  const env = {
    PATH: process.env.PATH ?? "",
    HOME: prefix,
    LANG: "C.UTF-8",
    WINEPREFIX: prefix,
    WINEDEBUG: "-all",
    WINEPATH: `${inWindows(dirname(executable))};C:\\Program Files\\nodejs`,
  };
  const run = (command: string, args: string[], cwd = prefix) =>
    promisify(execFile)(command, args, { env, cwd, timeout: DEADLINE_MS });
  // The services that Wine starts would otherwise keep the first command's pipes open.
  await run("sh", ["-c", "(wineserver --persistent && wineboot --init) >/dev/null 2>&1"]);

  return {
    drive,
    home: join(drive, "users", userInfo().username),
    inWindows,
    program: (args: string[], command = executable): Program => ({
      command: "wine",
      args: [command, ...args],
      env,
    }),
    json: async (args: string[], cwd?: string) =>
      JSON.parse((await run("wine", [executable, "--json", ...args], cwd)).stdout),
    /** Returns the host's ids of this prefix's processes whose command lines have `text`. */
    async processes(text: string): Promise<number[]> {
      const found = [];
      for (const id of (await readdir("/proc")).filter((it) => /^\d+$/.test(it))) {
        const read = (file: string) => readFile(`/proc/${id}/${file}`, "utf8").catch(() => "");
        if ((await read("cmdline")).includes(text) && (await read("environ")).includes(prefix))
          found.push(Number(id));
      }
      return found;
    },
    async stop() {
      await run("sh", ["-c", "wineserver --kill; wineserver --wait"]);
      await rm(prefix, { recursive: true });
    },
  };
}

export type Wine = Awaited<ReturnType<typeof startWine>>;
