// The official example app in Chromium, whose host page reaches the gateway from another origin.

import assert from "node:assert/strict";
import { once } from "node:events";

import { mkdtemp } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { cliIn } from "../cli.js";
import { eventually } from "../eventually.js";
import { listenOnHttp } from "../gateway.js";
import { launchChromium } from "../programs.js";
import { appServer } from "../servers.js";
import { fail, pass } from "../tally.js";

/** Each route, a tool there that has a view, and the service that the view belongs to. */
const CASES = [
  ["/mcp", "one_get-time", "one"],
  ["/mcp", "two_get-time", "two"],
  ["/composites/both/mcp", "clock", "two"],
  ["/composites/lone/mcp", "one_get-time", "one"],
  ["/services/two/mcp", "get-time", "two"],
] as const;

async function serveHost() {
  const entryPoints = [fileURLToPath(new URL("host.js", import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", write: false });
  const server = createServer((request, response) => {
    const isScript = request.url === "/host.js";
    response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
    response.end(
      isScript ? outputFiles[0]?.text : '<body><script type="module" src="host.js"></script>',
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export async function checkApps(command: string, scratch: string): Promise<void> {
  const folder = await mkdtemp(join(scratch, "apps-"));
  const cli = cliIn(command, folder);
  const upstreams = ["one", "two"].map((key) => ({ key, service: key }));
  const tools = [
    { upstream: "one", tool: "get-time" },
    { upstream: "two", tool: "get-time", alias: "clock" },
  ];
  await cli.run("add", "--text", JSON.stringify({ one: appServer, two: appServer }));
  for (const manifest of [
    { name: "both", upstreams, tools },
    { name: "lone", upstreams, tools: tools.slice(0, 1) },
  ]) {
    const creating = cli.run("composite", "create", "-");
    creating.child.stdin?.end(JSON.stringify(manifest));
    await creating;
  }
  const callsOf = async (service: string) =>
    (await cli.json("calls", "--service", service)).calls.length;

  const { server, origin } = await serveHost();
  const serve = cli.program("serve", "--start-wait", "50", "--allow-origin", origin);
  const gateway = await listenOnHttp(serve);
  try {
    await using browser = await launchChromium();
    for (const [route, tool, service] of CASES) {
      const title = `an app in Chromium, ${tool} at ${route}`;
      try {
        const [before, page] = [await callsOf(service), await browser.newPage()];
        page.on("pageerror", (error) => console.log(`note    ${title}: ${error}`));
        const query = new URLSearchParams({ server: new URL(route, gateway.url).href, tool });
        await page.goto(`${origin}/?${query}`);
        const view = page.frameLocator("iframe");
        const time = view.locator("#server-time").filter({ hasText: /^\d{4}-.*Z$/ });
        const first = await time.innerText();
        await view.getByRole("button", { name: "Get Server Time" }).click();
        await time.filter({ hasNotText: first }).waitFor();
        await eventually(async () => assert.equal(await callsOf(service), before + 2));
        await page.close();
        pass(title);
      } catch (error) {
        fail(title, error);
      }
    }
  } finally {
    server.close();
    await gateway.stop();
  }
}
