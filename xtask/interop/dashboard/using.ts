// Seeing, curating, trying and following.

import assert from "node:assert/strict";
import { connectLegacy, connectModern, withClient } from "../clients.js";
import { eventually } from "../eventually.js";
import type { Checks } from "../tally.js";
import { MARKUP, SERVICE, TOOL } from "./markup.js";
import { confirm, follow, press, type Scene, shows } from "./scene.js";

/** Returns the name under which one of the odd server's tools is served. */
export async function servedName({ api }: Scene, tool: string): Promise<string> {
  const { tools } = await api.get(`/tools?service=${encodeURIComponent(SERVICE)}`);
  return tools.find((it: { own_name: string }) => it.own_name === tool).name;
}

export const trying: Checks<Scene> = {
  async "sends only the fields that were filled in, and shows the result as text"(scene) {
    const { page, visit } = scene;
    await visit(`/tools/${await servedName(scene, TOOL)}`);
    await press(page, "Call");
    await shows(page.locator("#result"), `${MARKUP} got {}`);

    await page.getByLabel(MARKUP).fill("two\nlines");
    await page.getByLabel("action").selectOption({ label: MARKUP });
    await page.getByLabel("loud").selectOption({ label: "false" });
    await page.getByLabel("tags").fill("[a]");
    await press(page, "Call");
    await shows(page.locator(".field:has([aria-invalid]) .error"), "not JSON");
    await page.getByLabel("tags").fill('["a"]');
    await press(page, "Call");
    const sent = { [MARKUP]: "two\nlines", action: MARKUP, loud: false, tags: ["a"] };
    await shows(page.locator("#result"), `got ${JSON.stringify(sent)}`);
    assert.deepEqual(JSON.parse(await page.getByLabel("Arguments as JSON").inputValue()), sent);
    assert.equal(await page.locator("#result a").count(), 0);
  },

  async "takes raw JSON, and does not round its numbers"({ page }) {
    await page.getByText("Raw JSON").click();
    await page.getByLabel("Arguments as JSON").fill('{"count": 9007199254740993}');
    await press(page, "Call with this JSON");
    await page.getByText("The arguments that were sent").click();
    await shows(page.locator("#result"), "9007199254740993");
  },

  async "cancels a slow call, and makes one call of a double click"({ page, visit, api }) {
    await visit("/tools/everything_trigger-long-running-operation");
    await page.getByLabel("duration").fill("600");
    await press(page, "Call");
    await shows(page.locator(".calling"), "under way");
    await eventually(async () =>
      assert.equal((await api.get("/services")).services.everything.status, "healthy"),
    );
    await press(page, "Cancel it");
    await shows(page.locator("#try > .error"), "cancelled");

    await visit("/tools/everything_get-sum");
    await page.getByLabel("a", { exact: true }).fill("1");
    await page.getByLabel("b", { exact: true }).fill("2");
    const requests: string[] = [];
    page.on("request", (it) => it.method() === "POST" && requests.push(it.url()));
    await press(page, "Call");
    await shows(page.locator("#result"), "3");
    await page
      .getByRole("button", { name: "Call", exact: true })
      .dispatchEvent("click", { detail: 2 });
    await follow(page, "Its calls");
    await shows(page.locator("tbody"), "everything_get-sum");
    assert.equal(requests.length, 1);
  },

  async "shows an image and an error, and asks before a destructive call"(scene) {
    const { page, visit } = scene;
    await visit("/tools/everything_get-tiny-image");
    await press(page, "Call");
    const width = () =>
      page.locator("#result img").evaluate((it: HTMLImageElement) => it.naturalWidth);
    await eventually(async () => assert.ok((await width()) > 0));
    await visit(`/tools/${await servedName(scene, "fail")}`);
    await press(page, "Call");
    await shows(page.locator("#result .badge"), "error");
    await visit(`/tools/${await servedName(scene, "wipe")}`);
    await confirm(page, "Call");
    await shows(page.locator("#result .badge"), "ok");
  },
};

export const curating: Checks<Scene> = {
  async "finds a tool by its task, at an address of its own"({ page, visit, cli }) {
    await visit("/tools");
    await page.getByRole("searchbox").pressSequentially("sum of two numbers");
    await shows(page.locator("tbody tr").first(), "everything_get-sum");
    await eventually(() => assert.match(page.url(), /q=sum\+of\+two\+numbers$/));
    await page.reload();
    const { tools } = await cli.json("tools", "--tokens");
    const { tokens } = tools.find((it: { name: string }) => it.name === "everything_get-sum");
    await shows(page.locator("tbody td.number").first(), `${tokens}`);
  },

  async "picks a composite by keyboard, with the total that the command gives"(scene) {
    const { page, visit, cli, api } = scene;
    await visit("/composites");
    await page.getByLabel("Name").fill("desk");
    await page.getByLabel("What it is for").fill(MARKUP);
    await press(page, "Create");
    await shows(page.locator("h1"), "desk");
    const empty = (await api.get("/composites/desk")).summary.tokens;
    await page.getByText("Change the budget").click();
    await page.getByLabel("Budget in tokens").fill(`${empty + 200}`);
    await page.keyboard.press("Enter");
    await shows(page.locator("#total"), `of ${(empty + 200).toLocaleString("en")} tokens`);

    const picked = ["everything_get-sum", await servedName(scene, TOOL)];
    for (const name of picked) {
      const before = await page.locator("#total").innerText();
      await page.getByRole("checkbox", { name, exact: true }).press("Space");
      await eventually(async () =>
        assert.notEqual(await page.locator("#total").innerText(), before),
      );
      assert.equal(await page.locator(":focus").getAttribute("aria-label"), name);
    }
    const { tokens } = await cli.json("tools", "--composite", "desk", "--tokens");
    await shows(page.locator("#total strong"), tokens.toLocaleString("en"));
    await shows(page.locator("#total"), `${tokens - empty - 200} over budget`);
    await withClient(
      connectLegacy,
      "stdio",
      cli.program("serve", "--composite", "desk", "--manage", "off"),
      async (client) => {
        assert.deepEqual(
          (await client.listTools()).tools.map((it) => it.name).sort(),
          picked.sort(),
        );
      },
    );
  },
};

export const following: Checks<Scene> = {
  async "shows another gateway's calls as they happen, with filters and plots"(scene) {
    const { page, visit, cli } = scene;
    const failing = await servedName(scene, "fail");
    await visit("/calls?caller=mcpweave-interop");
    await withClient(connectModern, "stdio", cli.program("serve"), async (client) => {
      for (let count = 0; count < 55; count++)
        await client.call("everything_echo", { message: "hello" });
      await client.call(failing, {});
      await client.call(MARKUP, {}).catch(() => {});
      await shows(page.locator("tbody tr").first(), MARKUP);
    });
    await shows(page.locator(".plot").nth(1), "2 calls");
    assert.ok((await page.locator(".plot rect.bad").count()) > 0);
    await follow(page, "Older");
    await eventually(async () => assert.ok((await page.locator("tbody tr").count()) < 50));
    await page.goBack();
    await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 50));
    await page.getByLabel("Outcome").selectOption("true");
    await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 2));
  },

  async "lists who changed what in the audit"({ page }) {
    await follow(page, "Audit");
    await page.getByLabel("Kind").selectOption("change");
    await shows(page.locator("tbody"), `service ${SERVICE}`);
    await shows(page.locator("tbody"), "secret vault/key");
    await page.getByLabel("Kind").selectOption("call");
    await shows(page.locator("tbody"), "everything_echo");
    await eventually(async () => assert.match(page.url(), /kind=call/));
    await follow(page, "Older");
    await shows(page.getByRole("row", { name: "everything_get-tiny-image" }), "operator");
  },
};

export const seeing: Checks<Scene> = {
  async "shows a failure with its cause, who uses what, and the pool's memory"({
    page,
    visit,
    api,
  }) {
    const args = ["-e", `console.error(${JSON.stringify(MARKUP)}); process.exit(3)`];
    await api.send("POST", "/services", {
      name: "broken",
      config: { command: process.execPath, args },
    });
    await visit("");
    await shows(page.locator(".items"), "broken");
    await shows(
      page.getByRole("region", { name: "Callers" }).getByRole("row", { name: "mcpweave-interop" }),
      SERVICE,
    );
    await shows(
      page
        .getByRole("region", { name: "The pool's processes" })
        .getByRole("row", { name: SERVICE }),
      " MB",
    );
    await follow(page, "broken");
    await shows(page.locator(".facts pre"), MARKUP);
  },

  async "shows new log lines as they are written"(scene) {
    const { page, visit, api } = scene;
    await visit(`/logs?service=${encodeURIComponent(SERVICE)}`);
    await api.send("POST", `/tools/${await servedName(scene, "wipe")}/call`, {});
    await shows(page.locator(".log p").last(), `called wipe ${MARKUP}`);
  },
};
