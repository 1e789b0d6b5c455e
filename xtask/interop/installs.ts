// Each way of installing must serve the real filesystem server to the official client, outside the
// checkout and without Rust: `node installs.js PACKAGES UVX BUILT_BY_CARGO`.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { connectLegacy, text, withClient } from "./clients.js";
import type { Program } from "./process.js";
import { stdioServers } from "./servers.js";
import { runChecks, tally } from "./tally.js";

const [packages = "", uvx = "", builtByCargo = ""] = process.argv.slice(2);
const files = (await readdir(packages)).map((name) => join(packages, name));
const wheel =
  files.find((it) => it.endsWith(".whl")) ?? assert.fail("run `cargo xtask dist` first");
const tarballs = files.filter((it) => it.endsWith(".tgz"));
const scratch = await realpath(await mkdtemp(join(tmpdir(), "mcpweave-installs-")));
const withoutRust = (process.env.PATH ?? "")
  .split(delimiter)
  .filter((it) => !existsSync(join(it, "cargo")));

/** A new user, whose commands run in their home folder. */
async function newUser() {
  const home = await mkdtemp(join(scratch, "home-"));
  const env = {
    HOME: home,
    PATH: withoutRust.join(delimiter),
    npm_config_offline: "true",
    UV_OFFLINE: "1",
  };
  const run = async (command: string, ...args: string[]) =>
    (await promisify(execFile)(command, args, { env, cwd: home })).stdout;
  await writeFile(join(home, "note.txt"), "woven");
  const { command, args } = stdioServers(home).files;
  const serves = (program: Program) =>
    withClient(connectLegacy, "stdio", { ...program, env }, async (client) => {
      assert.equal(
        text(await client.call("files_read_text_file", { path: join(home, "note.txt") })),
        "woven",
      );
    });

  /** Serves the client, installs into Cursor, and returns the entry that this has written. */
  const use = async (program: string, ...before: string[]): Promise<Program> => {
    await run(program, ...before, "add", "files", "--", command, ...args);
    await serves({ command: program, args: [...before, "serve", "--start-wait", "60"] });
    await run(program, ...before, "install", "cursor");
    return JSON.parse(await readFile(join(home, ".cursor/mcp.json"), "utf8")).mcpServers.mcpweave;
  };
  return { home, run, serves, use };
}

const checks = {
  async "the wheel by pip, whose entry outlasts the environment and follows an upgrade"() {
    const { home, run, serves, use } = await newUser();
    await run("python3", "-m", "venv", "venv");
    await run("venv/bin/pip", "install", "--no-index", wheel);
    const entry = await use(join(home, "venv/bin/mcpweave"));
    const program =
      "import mcpweave; print(mcpweave.open().for_store().call_tool('files_list_allowed_directories'))";
    assert.ok((await run("venv/bin/python", "-c", program)).includes(home));

    await writeFile(entry.command, "an earlier release");
    await writeFile(join(dirname(entry.command), "version"), "0.0.1");
    await run("venv/bin/mcpweave", "list");
    await rm(join(home, "venv"), { recursive: true });
    await serves(entry);
  },

  async "the wheel by uvx, whose entry outlasts the cache"() {
    const { home, serves, use } = await newUser();
    const entry = await use(uvx, "--from", wheel, "mcpweave");
    await rm(join(home, ".cache/uv"), { recursive: true });
    await serves(entry);
  },

  async "the npm packages by npx, whose entry outlasts the cache"() {
    const { home, serves, use } = await newUser();
    const entry = await use("npx", "--yes", ...tarballs.map((it) => `--package=${it}`), "mcpweave");
    await rm(join(home, ".npm"), { recursive: true });
    await serves(entry);
  },

  async "the npm packages by npm, without scripts"() {
    const { home, run, use } = await newUser();
    await mkdir(join(home, "tools"));
    await run("npm", "install", "--global", "--ignore-scripts", "--prefix", "tools", ...tarballs);
    await use(join(home, "tools/bin/mcpweave"));
    await assert.rejects(run("tools/bin/mcpweave", "no-such-command"), { code: 2 });
  },

  async "cargo install, whose entry is the program itself"() {
    assert.equal((await (await newUser()).use(builtByCargo)).command, builtByCargo);
  },
};

await runChecks("installs", checks, undefined);
await rm(scratch, { recursive: true });
console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
