// Setting up: adding, importing, installing, editing, secrets and logins.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { connectLegacy, text, withClient } from "../clients.js";
import { eventually } from "../eventually.js";
import { startOAuthExample, stdioServers } from "../servers.js";
import type { Checks } from "../tally.js";
import { MARKUP, SERVICE } from "./markup.js";
import { confirm, follow, press, type Scene, shows } from "./scene.js";

/** No page or reply may ever have one of these. */
export const SECRETS = { typed: "sk-typed-4f9a1c07be55", named: "sk-named-77c0de41aa03" };

export const settingUp: Checks<Scene> = {
  async "adds a server from a README's snippet, after an error that keeps the text"({
    page,
    oddServer,
    cli,
  }) {
    await follow(page, "Overview");
    await follow(page, "Add a service");
    const snippet = page.getByLabel("Snippet");
    await snippet.fill('{"mcpServers": {"x": {"args": []}}}');
    await press(page, "Add");
    await shows(page.locator("#field-config-error"), "command");
    assert.equal(await snippet.inputValue(), '{"mcpServers": {"x": {"args": []}}}');
    assert.equal(await snippet.getAttribute("aria-invalid"), "true");

    const entry = { ...oddServer, env: { API_KEY: SECRETS.typed }, isolation: "shared" };
    await snippet.fill(
      `\`\`\`json\n${JSON.stringify({ mcpServers: { [SERVICE]: entry } })}\n\`\`\``,
    );
    await press(page, "Preview");
    await shows(page.locator("#result"), "would be added");
    assert.deepEqual((await cli.json("list")).services, {});
    await press(page, "Add");
    await follow(page.locator("#result"), SERVICE);
    await shows(page.getByRole("region", { name: "Tools" }), MARKUP);
  },

  async "adds a server from a client's command, and says why it does not start"({ page, visit }) {
    await visit("/add");
    await page
      .getByLabel("Snippet")
      .fill("$ claude mcp add .. \\\n  --env MODE=fast -- no-such-program");
    await press(page, "Add");
    await shows(page.locator("#result .notice"), "no-such-program was not found");
    await follow(page.locator("#result"), "..");
    await confirm(page, "Delete ..");
    await shows(page.locator("#messages"), "Removed ..");
  },

  async "imports from a client, installs into it, and uninstalls"({ page, home, visit, api }) {
    const file = join(home, ".cursor", "mcp.json");
    await mkdir(join(home, ".cursor"));
    const { everything, memory } = stdioServers(home);
    await writeFile(file, JSON.stringify({ mcpServers: { everything, memory } }));
    await visit("/clients");
    await press(page, "Import");
    await shows(page.locator("#result"), "everything");

    await follow(page, "Install in cursor");
    await press(page, "Install");
    await page.locator("#result pre").waitFor();
    const installed = JSON.parse(await readFile(file, "utf8")).mcpServers.everything;
    await withClient(
      connectLegacy,
      "stdio",
      { ...installed, env: { HOME: home } },
      async (client) => {
        assert.match(installed.command, /mcpweave/);
        assert.match(text(await client.call("get-sum", { a: 19, b: 23 })), /42/);
      },
    );
    await confirm(page, "Uninstall");
    await shows(page.locator(".facts"), "not installed");
    assert.deepEqual(JSON.parse(await readFile(file, "utf8")).mcpServers.everything, everything);
    const { events } = await api.get("/audit?kind=change");
    assert.deepEqual([events[0].target, events[0].outcome], ["client cursor", "uninstalled"]);
  },

  async "adds a REST API by the address of its spec"({ page, visit, api }) {
    const operation = {
      operationId: "listPets",
      summary: MARKUP,
      responses: { 200: { description: "" } },
    };
    const spec = {
      openapi: "3.1.0",
      info: { title: MARKUP, version: "1" },
      paths: { "/pets": { get: operation } },
    };
    const server = createServer((request, response) => {
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify(request.url === "/openapi.json" ? spec : [{ name: "Rex" }]));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    try {
      await visit("/add");
      await follow(page, "REST API");
      const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}/openapi.json`;
      await page.getByLabel("Address or path of its OpenAPI spec").fill(address);
      await press(page, "Add");
      await shows(page.locator("#field-name-error"), "required");
      await page.getByLabel("Name", { exact: true }).fill("pets");
      await press(page, "Add");
      await shows(page.locator("#result"), "1 tool and");
      assert.match(text((await api.send("POST", "/tools/pets_listPets/call", {})).result), /Rex/);
      await follow(page.locator("#result"), "pets");
      await confirm(page, "Delete pets");
      await shows(page.locator("#messages"), "Removed pets");
      await api.send("GET", "/services/pets", undefined, 404);
    } finally {
      server.close();
    }
  },

  async "gives the second of two editors a conflict, and keeps masked values"({
    page,
    visit,
    api,
    cli,
  }) {
    const path = `/services/${encodeURIComponent(SERVICE)}`;
    await visit(`${path}/edit`);
    const settings = page.getByLabel("Settings");
    const mine = JSON.stringify({
      ...JSON.parse(await settings.inputValue()),
      description: "mine",
    });
    await settings.fill(mine);
    const theirs = await api.get(path);
    await api.send("PUT", path, {
      version: theirs.version,
      settings: { ...theirs.settings, description: "theirs" },
    });
    await press(page, "Save");
    await shows(page.locator("#field-settings-error"), "has been changed since");
    assert.equal(await settings.inputValue(), mine);

    await follow(page, "Cancel");
    await press(page.getByRole("dialog"), "Cancel");
    assert.equal(await settings.inputValue(), mine);
    const stored = (await cli.json("config", "show", "--show-secrets")).mcpServers[SERVICE];
    assert.deepEqual([stored.description, stored.env], ["theirs", { API_KEY: SECRETS.typed }]);
  },

  async "shows a missing secret as the cause, and recovers once it is set"({
    page,
    visit,
    api,
    oddServer,
  }) {
    const config = { ...oddServer, env: { API_KEY: ["$", "{secret:vault/key}"].join("") } };
    await api.send("POST", "/services", { name: "keyed", config });
    await visit("");
    await shows(page.locator(".items"), "vault/key");
    await follow(page, "Set the secret");
    await page.getByLabel("Value", { exact: true }).fill(`${SECRETS.named}\nsecond line`);
    const sent = page.waitForRequest("**/api/v1/secrets");
    await press(page, "Save");
    assert.equal((await sent).postDataJSON().value, `${SECRETS.named}\nsecond line`);
    await shows(page.getByRole("region", { name: "Secrets" }), "keyed");
    await follow(page, "Overview");
    await shows(page.locator(".stats"), "all is well");
    await api.send("POST", "/secrets", { name: "vault/key", value: "another" }, 409);
  },

  async "switches a server and a tool"({ page, visit, api }) {
    await visit("/services");
    await page.getByRole("switch", { name: "keyed" }).focus();
    // An update that moves the row must take the focus along.
    await api.send("POST", "/services", {
      name: "added",
      config: { command: "true", enabled: false },
    });
    await page.getByRole("switch", { name: "added" }).waitFor();
    await page.keyboard.press("Space");
    await eventually(async () =>
      assert.equal((await api.get("/services")).services.keyed.status, "disabled"),
    );

    await follow(page, "memory");
    const served = async () => (await api.get("/tools?q=memory_read_graph")).tools[0]?.name;
    await press(page, "Switch off read_graph");
    await eventually(async () => assert.notEqual(await served(), "memory_read_graph"));
    await press(page, "Switch on read_graph");
    await eventually(async () => assert.equal(await served(), "memory_read_graph"));
  },

  async "signs in to the SDK's example server, also from another machine"({ page, visit, api }) {
    const example = await startOAuthExample(["--oauth"]);
    try {
      await api.send("POST", "/services", { name: "demo", url: example.url.href });
      await visit("");
      await follow(page, "Sign in");
      await press(page, "Sign in to demo");
      await follow(page, "Open the sign-in page");
      await shows(page.locator("#login .badge"), "signed in");
      const greet = () =>
        api.send("POST", "/tools/demo_greet/call", { arguments: { name: "Ada" } });
      await eventually(async () => assert.equal(text((await greet()).result), "Hello, Ada!"));

      await page.bringToFront();
      await confirm(page, "Sign out of demo");
      await shows(page.locator("#login"), "Not signed in");
      await press(page, "Sign in to demo");
      const link = await page
        .getByRole("link", { name: "Open the sign-in page" })
        .getAttribute("href");
      const redirect = await fetch(link ?? "", { redirect: "manual" });
      await page
        .getByLabel("The address that you ended at")
        .fill(redirect.headers.get("location") ?? "");
      await press(page, "Complete the sign-in");
      await page.getByText("Signed in.", { exact: true }).waitFor();
      await eventually(async () =>
        assert.equal((await api.get("/services/demo/login")).signed_in, true),
      );
      await api.send("DELETE", "/services/demo");
    } finally {
      await example.stop();
    }
  },
};
