// The dashboard in Chromium, and the admin API, against the real binary.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Validator } from "@seriousme/openapi-schema-validator";
import { eventually } from "../eventually.js";
import { launchChromium } from "../programs.js";
import { type Checks, fail, runChecks } from "../tally.js";
import { inspect, inspectPages, SECTIONS } from "./appearance.js";
import { deciding } from "./deciding.js";
import { MARKUP, SERVICE, TOOL } from "./markup.js";
import { follow, openScene, press, type Scene } from "./scene.js";
import { SECRETS, settingUp } from "./setting-up.js";
import { curating, following, seeing, servedName, trying } from "./using.js";

const atFirst: Checks<Scene> = {
  async "the link works only once"({ browser, link }) {
    const page = await browser.newPage();
    assert.equal((await page.goto(link))?.status(), 401);
    await page.getByText("This link works only once").waitFor();
    await inspect(page, "sign-in").finally(() => page.close());
  },

  async "a page on another local port gets no credential, and can change nothing"({ page, api }) {
    const cookies: unknown[] = [];
    const server = createServer((request, response) => {
      cookies.push(request.headers.cookie);
      response
        .setHeader("content-type", "text/html")
        .end(`<iframe src="${api.origin}/ui"></iframe>`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const other = await page.context().newPage();
    // As a proxy that signs its users in would, this adds the credential to whatever the browser sends.
    await other.setExtraHTTPHeaders({ authorization: `Bearer ${api.token}` });
    try {
      await other.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/ui`);
      const url = `${api.origin}/api/v1/clients/cursor/uninstall`;
      await other.evaluate(
        (url) => fetch(url, { method: "POST", mode: "no-cors" }).catch(() => {}),
        url,
      );
      await eventually(async () => {
        const { events } = await api.get("/audit");
        assert.deepEqual(
          new Set(events.map((it: { outcome: string }) => it.outcome)),
          new Set(["host_or_origin"]),
        );
      });
      assert.equal(await other.frames()[1]?.locator("#page").count(), 0);
      assert.deepEqual(new Set(cookies.filter(Boolean)), new Set(["mcpweave-ui=1"]));
    } finally {
      await other.close();
      server.close();
    }
  },
};

const atLast: Checks<Scene> = {
  async "axe finds no serious problem in the full pages"(scene) {
    const { page, api, cli, visit } = scene;
    const { run_id } = await cli.json("workflow", "run", "publish");
    await api.send("POST", "/tokens", {
      name: "ci",
      reach: ["composites/desk", "metrics"],
      expires: "30d",
      rate: 600,
    });
    await api.send("POST", "/grants", { who: "group:support", reach: ["all", "admin"] });
    const waiting = api
      .send("POST", `/tools/${await servedName(scene, "wipe")}/call`, {
        arguments: { why: MARKUP },
      })
      .catch(String);
    const service = `/services/${encodeURIComponent(SERVICE)}`;
    const details = [
      service,
      `${service}/edit`,
      "/services/broken",
      "/composites/desk",
      "/composites/desk/edit",
      `/runs/${run_id}`,
    ];
    await inspectPages(scene, "full", [...SECTIONS, ...details]);
    await api.send("POST", `/approvals/${(await api.get("/approvals")).approvals[0].id}`, {
      allowed: false,
    });
    await waiting;

    await visit(`/tools/${await servedName(scene, TOOL)}`);
    await press(page, "Call");
    await page.locator("#result pre").first().waitFor();
    await inspect(page, "result");
    await visit("/lock?service=memory");
    await press(page, "Compare with the lock");
    await page.locator(".diff").first().waitFor();
    await inspect(page, "diff");
    await visit("/access");
    await page.getByText("New token").click();
    await press(page, "Create the token");
    await press(page, "Revoke ci");
    await inspect(page, "question");
    await page.keyboard.press("Escape");
    await inspect(page, "error");
  },

  async "a narrow window has a menu"({ page, visit }) {
    await visit("");
    await page.setViewportSize({ width: 375, height: 800 });
    await press(page, "Menu");
    await follow(page, "Logs");
    await eventually(async () => assert.equal(await page.locator(":focus").innerText(), "Logs"));
  },

  async "the description is valid OpenAPI"({ api }) {
    const validator = new Validator();
    assert.deepEqual(await validator.validate(structuredClone(api.description)), { valid: true });
    validator.resolveRefs();
  },

  async "every operation's reply fits the description"({ api }) {
    const [run] = (await api.get("/runs")).runs;
    const lists = [
      "scopes",
      "logs",
      "pool",
      "clients",
      "secrets",
      "composites",
      "calls",
      "activity",
      "tokens",
      "grants",
    ];
    for (const path of [...lists, `runs/${run.run_id}`, "tools/everything_echo"])
      await api.get(`/${path}`);
    await api.send("POST", "/import", { dry_run: true });
    await api.send("POST", "/clients/zed/install", {});
    await api.send("POST", "/clients/zed/uninstall");
    await api.send("POST", "/lock/review", { service: SERVICE });
    await api.send("POST", "/services/memory/restart");
    await api.send("DELETE", "/services/keyed");
    await api.send("DELETE", "/secrets/vault%2Fkey");
    const { version, manifest } = await api.get("/composites/desk");
    await api.send("PUT", "/composites/desk", {
      version,
      manifest: { ...manifest, prompt: "Be brief." },
    });
    await api.send("PUT", "/composites/desk", { version, manifest }, 409);
    await api.send("DELETE", "/composites/desk");
    assert.deepEqual(
      api.operations().filter((it) => !api.checked.has(it)),
      [],
    );
  },

  async "no page or reply had a secret, ran a script or loaded anything from elsewhere"({
    api,
    faults,
  }) {
    assert.deepEqual(faults, []);
    assert.ok(api.replies.length > 500);
    for (const secret of Object.values(SECRETS))
      assert.equal(
        api.replies.find((it) => it.includes(secret)),
        undefined,
      );
  },
};

/** Each check starts where the one before it ended. */
export async function checkDashboard(command: string, scratch: string): Promise<void> {
  const browser = await launchChromium();
  try {
    const scene = await openScene(browser, command, scratch);
    const empty = {
      "axe finds no serious problem in the empty pages": () =>
        inspectPages(scene, "empty", SECTIONS),
    };
    const areas = {
      empty,
      entry: atFirst,
      "set up": settingUp,
      try: trying,
      curate: curating,
      follow: following,
      see: seeing,
      decide: deciding,
      "as a whole": atLast,
    };
    for (const [area, checks] of Object.entries(areas))
      await runChecks(`dashboard, ${area}`, checks, scene);
    await scene.stop();
  } catch (error) {
    fail("dashboard", error);
  } finally {
    await browser.close();
  }
}
