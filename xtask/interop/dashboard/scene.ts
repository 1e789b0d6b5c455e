// `mcpweave ui` in a home folder of its own, open in Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Browser, Locator, Page } from "playwright-core";
import { type Cli, cliIn } from "../cli.js";
import { eventually } from "../eventually.js";
import { Api } from "./api.js";

export interface Scene {
  browser: Browser;
  page: Page;
  api: Api;
  cli: Cli;
  home: string;
  /** The link, which has been used. */
  link: string;
  /** The entry of the server in `server.ts`. */
  oddServer: { command: string; args: string[] };
  /** What must never happen, whatever is being checked. */
  faults: string[];
  /** Loads a page as if its address had been typed. */
  visit(path: string): Promise<void>;
  stop(): Promise<void>;
}

/** Runs in the page. Each reply is checked before the page sees it, and so before it can be left. */
function reportApiReplies(): void {
  const original = window.fetch;
  window.fetch = async (input, options) => {
    const response = await original(input, options);
    if (response.url.includes("/api/")) {
      const [method, text] = [options?.method ?? "GET", await response.clone().text()];
      await Reflect.get(window, "checkReply")(method, response.url, response.status, text);
    }
    return response;
  };
}

export async function openScene(
  browser: Browser,
  command: string,
  scratch: string,
): Promise<Scene> {
  const home = await mkdtemp(join(scratch, "dashboard-"));
  const cli = cliIn(command, home);
  const env = { PATH: process.env.PATH, HOME: home, ...cli.program().env };
  const child = spawn(command, ["ui", "--no-open", "--json"], {
    cwd: home,
    env,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  const { url: link } = JSON.parse(line);
  const { origin } = new URL(link);

  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  context.setDefaultTimeout(30_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(`${error}`));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  page.on("dialog", (dialog) => {
    if (dialog.type() !== "beforeunload") faults.push(`a script has run: ${dialog.message()}`);
    dialog.accept();
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(`${origin}/`)) faults.push(`it has loaded ${request.url()}`);
  });
  await page.goto(link);
  await page.getByRole("heading", { name: "Overview" }).waitFor();

  const api = await Api.at(origin, await page.evaluate(() => localStorage["mcpweave-credential"]));
  await page.exposeFunction("checkReply", (...reply: Parameters<Api["check"]>) => {
    try {
      api.check(...reply);
    } catch (error) {
      faults.push(`${reply[1]}: ${`${error}`.slice(0, 300)}`);
    }
  });
  await page.addInitScript(reportApiReplies);
  await page.evaluate(reportApiReplies);
  page.on("response", async (response) => {
    if (response.url().includes("/api/")) return;
    // The text of a page that has been left is gone.
    const text = await response.text().catch(() => "");
    api.replies.push(text);
    if (/<\w+ class="?injected/.test(text)) faults.push(`${response.url()} has unescaped markup`);
  });

  const description = join(home, "description.txt");
  await writeFile(description, "It is harmless.");
  return {
    browser,
    page,
    api,
    cli,
    home,
    link,
    faults,
    oddServer: {
      command: process.execPath,
      args: [fileURLToPath(new URL("server.js", import.meta.url)), description],
    },
    async visit(path) {
      await page.goto(`${origin}/ui${path}`);
      await page.locator(".frame h1").waitFor();
    },
    async stop() {
      await context.close();
      child.kill();
      await exited;
      await cli.run("pool", "stop");
    },
  };
}

export function press(within: Page | Locator, name: string): Promise<void> {
  return within.getByRole("button", { name, exact: true }).click();
}

export function follow(within: Page | Locator, name: string): Promise<void> {
  return within.getByRole("link", { name, exact: true }).first().click();
}

/** Presses a button, and agrees to the question that it must then ask. */
export async function confirm(
  page: Page,
  name: string,
  within: Page | Locator = page,
): Promise<void> {
  await press(within, name);
  await page.locator("dialog[open] #question-yes").click();
}

/** Waits until the element shows `text`, which in a live page may take an update. */
export function shows(element: Locator, text: string): Promise<void> {
  return eventually(async () => {
    const shown = (await element.allInnerTexts()).join("\n");
    assert.ok(shown.includes(text), `${JSON.stringify(text)} is not in ${JSON.stringify(shown)}`);
  });
}
