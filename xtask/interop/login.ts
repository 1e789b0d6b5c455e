// Logging in to the official SDK's example server, at the SDK's example authorization server.

import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { type Cli, cliIn } from "./cli.js";
import { type Client, clients, connectLegacy, text, withClient } from "./clients.js";
import { eventually } from "./eventually.js";
import { startOAuthExample } from "./servers.js";
import { type Checks, fail, runChecks } from "./tally.js";

/** The second has the example take only tokens that were asked for by its URL (RFC 8707). */
const MODES = [["--oauth"], ["--oauth", "--oauth-strict"]];

interface Scene {
  cli: Cli;
  /** A client of a gateway that has run since before the first login. */
  early: Client;
}

/** Does the browser's part: opens the URL that is printed, and follows it to the callback. */
async function browse(stderr: Readable | null): Promise<void> {
  assert.ok(stderr);
  for await (const line of createInterface(stderr)) {
    if (!line.startsWith("http://localhost:")) continue;
    stderr.resume();
    assert.match(await (await fetch(line)).text(), /You can close this page/);
    return;
  }
  assert.fail("`login` printed no URL");
}

async function logIn(cli: Cli): Promise<void> {
  const login = cli.run("login", "demo", "--no-browser");
  const browsing = browse(login.child.stderr).catch((error) => {
    login.child.kill();
    return error;
  });
  const { stdout } = await login.catch(async (error) => {
    throw new AggregateError([error, await browsing].filter(Boolean), "the login failed");
  });
  assert.ifError(await browsing);
  assert.equal(stdout.trim(), "logged in to demo");
}

async function statusOf(cli: Cli, ...command: string[]): Promise<string> {
  return (await cli.json(...command)).services.demo.status;
}

async function needsLogin(cli: Cli): Promise<void> {
  assert.equal(await statusOf(cli, "wait", "demo", "--status", "needs_login"), "needs_login");
  assert.equal(await statusOf(cli, "status", "demo"), "needs_login");
}

async function greets(client: Client): Promise<void> {
  assert.equal(text(await client.call("demo_greet", { name: "Ada" })), "Hello, Ada!");
}

const callGreet = (cli: Cli) => cli.run("call", "demo_greet", '{"name": "Ada"}');

/** Each starts where the one before it ended. */
const checks: Checks<Scene> = {
  async "needs a login at first"({ cli, early }) {
    await needsLogin(cli);
    assert.deepEqual((await early.listTools()).tools, []);
  },

  async "logs in by the URL that it prints"({ cli }) {
    await logIn(cli);
  },

  async "reaches a gateway that was already running"({ cli, early }) {
    await eventually(() => greets(early));
    assert.equal(await statusOf(cli, "wait", "demo"), "healthy");
  },

  async "serves `call`"({ cli }) {
    assert.equal((await callGreet(cli)).stdout.trim(), "Hello, Ada!");
  },

  async "serves a gateway that starts later, in both eras"({ cli }) {
    for (const connect of Object.values(clients)) {
      await withClient(connect, "HTTP", cli.program("serve"), greets);
    }
  },

  async "needs a login again after `logout`"({ cli, early }) {
    assert.deepEqual(await cli.json("logout", "demo"), { logged_out: "demo", revoked: false });
    await needsLogin(cli);
    await assert.rejects(greets(early));
    await assert.rejects(callGreet(cli), { code: 1, stderr: /demo: .*`mcpweave login/ });
  },

  async "logs in a second time"({ cli, early }) {
    await logIn(cli);
    await eventually(() => greets(early));
  },
};

async function checkMode(title: string, flags: string[], cli: Cli): Promise<void> {
  const example = await startOAuthExample(flags);
  try {
    await cli.run("add", "demo", example.url.href);
    await withClient(connectLegacy, "stdio", cli.program("serve"), (early) =>
      runChecks(title, checks, { cli, early }),
    );
  } finally {
    await example.stop();
  }
}

export async function checkLogin(command: string, scratch: string): Promise<void> {
  for (const flags of MODES) {
    const title = `login, SDK example with ${flags.join(" ")}`;
    const cli = cliIn(command, await mkdtemp(join(scratch, "login-")));
    await checkMode(title, flags, cli).catch((error) => fail(title, error));
  }
}
