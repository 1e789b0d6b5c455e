// Runs nginx with settings from the manual.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "./eventually.js";
import type { Listener } from "./process.js";
import { findProgram } from "./programs.js";

const TEMPORARY_FOLDERS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

export function nginxSettingsIn(manual: string): string {
  return /```nginx\n(.*?)```/s.exec(manual)?.[1] ?? assert.fail("the manual has no nginx");
}

/** `settings` go into the `http` block, and must make it lead from `url` to a gateway. */
export async function runNginx(
  settings: string,
  folder: string,
  url: URL,
  errorLog = "stderr",
): Promise<Listener> {
  const folders = TEMPORARY_FOLDERS.map((name) => `${name}_temp_path ${name};`).join(" ");
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${folders} ${settings} }`;
  await writeFile(join(folder, "nginx.conf"), config);

  const args = ["-p", folder, "-c", "nginx.conf", "-e", errorLog];
  const nginx = spawn(findProgram(["nginx"], ["/usr/sbin"]), args, { stdio: "inherit" });
  const exited = once(nginx, "exit");
  const stop = async () => {
    nginx.kill();
    await exited;
  };
  await eventually(async () => assert.ok((await fetch(new URL("/healthz", url))).ok)).catch(
    async (error) => {
      await stop();
      throw error;
    },
  );
  return { url, stop };
}
