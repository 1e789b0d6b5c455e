// What differs on Windows, with the official client outside Wine: `node main.js MCPWEAVE_EXE`.

import assert from "node:assert/strict";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Client, connectLegacy, text } from "../clients.js";
import { eventually } from "../eventually.js";
import { type Checks, runChecks, tally } from "../tally.js";
import { startWine, type Wine } from "./wine.js";

const SCRIPT = { tools: [{ name: "report", steps: ["report"] }], ignore_end_of_input: true };

async function write(path: string, content: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
}

/** Returns the entry of a server that `npx.cmd` starts, and that never exits by itself. */
async function server(wine: Wine, name: string, args: string[] = []) {
  const script = join(wine.drive, `${name}-script.json`);
  await write(script, JSON.stringify(SCRIPT));
  return { command: "npx", args: [wine.inWindows(script), ...args] };
}

async function add(wine: Wine, name: string, entry: object): Promise<void> {
  const file = join(wine.drive, "config.json");
  await write(file, JSON.stringify({ [name]: entry }));
  await wine.json(["add", "--file", wine.inWindows(file)]);
}

const connect = (wine: Wine, name: string) =>
  connectLegacy(wine.program(["serve", "--service", name]));
const report = async (client: Client) => JSON.parse(text(await client.call("report", {})));
const untilGone = (wine: Wine, part: string) =>
  eventually(async () => assert.deepEqual(await wine.processes(part), []));

const checks: Checks<Wine> = {
  async "`npx` finds npx.cmd, and its arguments stay text"(wine) {
    // `%` is left out: Wine's cmd.exe does not understand the way in which Rust escapes it.
    const args = [
      "two words",
      "a&echo injected",
      "x|y",
      "<in>",
      "(a)",
      "^",
      "",
      "C:\\folder\\",
      "天气",

      'say "hi"',
      "!x!",
    ];
    await add(wine, "arguments", await server(wine, "arguments", args));
    const client = await connect(wine, "arguments");
    const reported = await report(client).finally(() => client.close());
    assert.deepEqual(reported.args.slice(-args.length), args);
  },

  async "a server and its shell end with their gateway, also if that is killed"(wine) {
    await add(wine, "tree", await server(wine, "tree"));
    for (const isKilled of [false, true]) {
      const client = await connect(wine, "tree");
      await report(client);
      assert.equal((await wine.processes("tree-script.json")).length, 2);
      if (isKilled)
        for (const id of await wine.processes("--service\0tree")) process.kill(id, "SIGKILL");
      await client.close();
      await untilGone(wine, "tree-script.json");
    }
  },

  async "sessions share a server through the pool's pipe, which outlasts the first of them"(wine) {
    await add(wine, "shared", { ...(await server(wine, "shared")), isolation: "shared" });
    const clients = await Promise.all([1, 2, 3].map(() => connect(wine, "shared")));
    const reports = await Promise.all(clients.map(report)).finally(() =>
      Promise.all(clients.map((it) => it.close())),
    );
    // Only launches in the same folder are shared.
    const { pid } = (await wine.json(["call", "shared_report"], process.cwd())).structuredContent;
    assert.deepEqual(
      reports.map((it) => it.pid),
      [pid, pid, pid],
    );
    assert.equal((await wine.json(["pool", "status"])).processes[0].service, "shared");
    assert.deepEqual(await wine.json(["pool", "stop"]), { stopped: true });
    await untilGone(wine, "shared-script.json");
  },

  async "a pool that is killed takes its servers along, and the next call works"(wine) {
    const client = await connect(wine, "shared");
    try {
      const before = await report(client);
      const [pool] = await wine.processes("pool\0run");
      process.kill(pool ?? assert.fail("there is no pool"), "SIGKILL");
      await eventually(async () => assert.notEqual((await report(client)).pid, before.pid));
      assert.equal((await wine.processes("shared-script.json")).length, 2);
    } finally {
      await client.close();
      await wine.json(["pool", "stop"]);
    }
  },

  async "without the pool, the gateway runs the server itself"(wine) {
    const folder = join(wine.home, "AppData/Local/mcpweave/pools");
    await rm(folder, { recursive: true });
    await writeFile(folder, "");
    assert.ok((await wine.json(["call", "shared_report"])).structuredContent.pid);
    assert.match(
      JSON.stringify(await wine.json(["logs", "shared"])),
      /running it for this session alone/,
    );
    await untilGone(wine, "shared-script.json");
  },

  async "a project with spaces and accents in its path has its own server, which runs there"(wine) {
    const project = join(wine.home, "My Projects", "café");
    await write(join(project, "script.json"), JSON.stringify(SCRIPT));
    await mkdir(join(project, "src"));
    await wine.json(["add", "own", "--project", "--", "npx", ".\\script.json"], project);
    const { structuredContent } = await wine.json(["call", "own_report"], join(project, "src"));
    assert.equal(structuredContent.cwd, wine.inWindows(project));
    assert.equal(
      (await wine.json(["list"], project)).services.own.project,
      wine.inWindows(project),
    );
    assert.equal((await wine.json(["list"])).services.own, undefined);
  },

  async "import, install and uninstall work on Claude Desktop's file"(wine) {
    const file = join(wine.home, "AppData/Roaming/Claude/claude_desktop_config.json");
    const { command, args } = await server(wine, "desktop");
    const original = JSON.stringify(
      { mcpServers: { desktop: { command: "cmd", args: ["/c", command, ...args] } } },
      null,
      2,
    );
    await write(file, `\ufeff${original.replaceAll("\n", "\r\n")}`);
    const entries = async () => JSON.parse((await readFile(file, "utf8")).trim()).mcpServers;

    assert.equal((await wine.json(["import"])).servers[0].outcome, "added");
    await wine.json(["install", "claude-desktop", "--replace"]);
    const { desktop } = await entries();
    assert.match(desktop.command, /^Z:\\.*\\mcpweave\.exe$/);
    const client = await connectLegacy(wine.program(desktop.args, desktop.command));
    assert.ok((await report(client).finally(() => client.close())).pid);
    await wine.json(["uninstall", "claude-desktop"]);
    assert.deepEqual(await entries(), JSON.parse(original).mcpServers);
  },
};

const wine = await startWine(process.argv[2] ?? "mcpweave.exe");
try {
  // Like npm's own, it passes its arguments on to a program.
  await write(
    join(wine.drive, "Program Files/nodejs/npx.cmd"),
    "@ECHO OFF\r\nmcpweave-fixture.exe %*\r\n",
  );
  await runChecks("Windows", checks, wine);
} finally {
  await wine.stop();
}
console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
