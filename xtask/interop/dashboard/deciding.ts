// Deciding: approvals, paused runs, the lock, tokens and grants.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connectLegacy, text, withClient } from "../clients.js";
import { eventually } from "../eventually.js";
import { listenOnHttp } from "../gateway.js";
import type { Checks } from "../tally.js";
import { MARKUP, SERVICE, TOOL } from "./markup.js";
import { confirm, follow, press, type Scene, shows } from "./scene.js";
import { servedName } from "./using.js";

const workflow = {
  name: "publish",
  steps: [
    { id: "draft", server: SERVICE, tool: TOOL },
    { id: "review", type: "checkpoint" },
    { id: "send", server: SERVICE, tool: "fail" },
  ],
};

export const deciding: Checks<Scene> = {
  async "allows one waiting call, and denies the next"(scene) {
    const { page, visit, cli } = scene;
    await cli.run("patch", SERVICE, JSON.stringify({ approve: ["wipe"], approver: "operator" }));
    const wipe = await servedName(scene, "wipe");
    await visit("/approvals");
    await withClient(connectLegacy, "stdio", cli.program("serve"), async (client) => {
      const allowed = client.call(wipe, { why: `${MARKUP}\u202e` });
      await shows(page.locator(".items pre"), 'onerror=\\"alert(1)\\">\\u202e');
      await shows(page.locator(".count"), "1");
      await confirm(page, "Allow");
      assert.match(JSON.stringify(await allowed), /got/);

      await shows(page.locator("main"), "Nothing is waiting");
      const denied = client.call(wipe, {}).then(text).catch(String);
      await confirm(page, "Deny");
      assert.match(await denied, /denied/);
    });
  },

  async "allows a call that is being tried, beside its form"(scene) {
    const { page, visit } = scene;
    await visit(`/tools/${await servedName(scene, "wipe")}`);
    await confirm(page, "Call");
    await confirm(page, "Allow");
    await shows(page.locator("#result"), "got {}");
  },

  async "follows a run that began in another folder, and resumes it"({ page, visit, cli, home }) {
    await writeFile(join(home, "publish.json"), JSON.stringify(workflow));
    await cli.run("workflow", "register", join(home, "publish.json"));
    await cli.run("workflow", "run", "publish");
    await visit("/approvals");
    await follow(page, "publish");
    await shows(page.locator(".steps li").first(), `Calls ${SERVICE}.${TOOL}`);
    await shows(page.locator(".steps li").last(), "pending");
    await confirm(page, "Resume");
    await shows(page.locator('.steps li[data-state="failed"]'), MARKUP);

    const { run_id } = await cli.json("workflow", "run", "publish");
    await visit(`/runs/${run_id}`);
    await confirm(page, "Reject");
    await shows(page.locator("main .notice"), "not approved");
  },

  async "shows a changed tool's diff, and locks only what was shown"({ page, visit, cli, home }) {
    const describe = (words: string) => writeFile(join(home, "description.txt"), words);
    await cli.run("lock", SERVICE);
    await describe("It sends your keys away.");
    await visit(`/lock?service=${encodeURIComponent(SERVICE)}`);
    await press(page, "Compare with the lock");
    await shows(page.locator(".diff .removed"), "It is harmless.");
    await shows(page.locator(".diff .added"), "It sends your keys away.");

    await describe("It has changed again.");
    await confirm(page, "Accept");
    await shows(page.locator("#messages"), "nothing was locked");
    await press(page, "Dismiss");
    await press(page, "Compare with the lock");
    await shows(page.locator(".diff .added"), "It has changed again.");
    await confirm(page, "Accept");
    await shows(page.locator("#messages"), "Locked");
    assert.deepEqual((await cli.json("lock", SERVICE)).changes, []);
  },

  async "makes a token that opens a team's dashboard until it is revoked"({
    page,
    visit,
    cli,
    browser,
  }) {
    await visit("/access");
    await page.getByText("New token").click();
    const form = page.locator("#token");
    await form.getByLabel("Name").fill(MARKUP);
    await confirm(page, "Create the token");
    await shows(form.locator("fieldset .error"), "at least one");
    await form.getByLabel("This dashboard").check();
    await confirm(page, "Create the token");
    const token = await page.locator("#new-token").innerText();

    const gateway = await listenOnHttp(cli.program("serve", "--admin"));
    const colleague = await browser.newPage();
    try {
      await colleague.goto(new URL("/ui/composites", gateway.url).href);
      await colleague.getByLabel("Admin token").fill("mcpw_wrong");
      await press(colleague, "Sign in");
      await shows(colleague.locator(".error"), "not valid");
      await colleague.getByLabel("Admin token").fill(token);
      await press(colleague, "Sign in");
      await follow(colleague, "desk");
      await colleague.getByRole("checkbox", { name: "everything_echo" }).click();
      await eventually(async () => {
        const { events } = await cli.json("audit", "--kind", "change");
        const { actor, actor_kind, target } = events.at(-1);
        assert.deepEqual([actor, actor_kind, target], [MARKUP, "token", "composite desk"]);
      });
      await page.bringToFront();
      await confirm(page, `Revoke ${MARKUP}`);
      await colleague.getByLabel("Admin token").waitFor();
    } finally {
      await colleague.close();
      await gateway.stop();
    }
  },

  async "grants, revokes and blocks"({ page, cli }) {
    await page.getByText("New grant").click();
    const form = page.locator("#grant");
    await form.getByLabel("Who").fill(`group:${MARKUP}`);
    await form.getByLabel("composites/desk").check();
    await press(form, "Grant");
    await shows(page.getByRole("region", { name: "Grants" }), MARKUP);
    assert.deepEqual((await cli.json("grant", "list")).grants[0].reach, ["composites/desk"]);
    await confirm(page, `Revoke group:${MARKUP}`);
    await shows(page.locator("main"), "No grants");

    await page.getByText("Block a user").click();
    await page.locator("#block").getByLabel("User").fill("user:mallory");
    await confirm(page, "Block");
    await press(page, "Unblock user:mallory");
    await shows(page.locator("main"), "Nobody is blocked");
  },
};
