// The team of `docs/team.md`: nginx, an identity provider, two groups and the official clients.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { freeAddress } from "../access.js";
import { type Cli, cliIn } from "../cli.js";
import { text } from "../clients.js";
import { eventually } from "../eventually.js";
import { listenOnHttp } from "../gateway.js";
import { launchChromium } from "../programs.js";
import { stdioServers } from "../servers.js";
import { type Checks, fail, runChecks } from "../tally.js";
import { startNginx } from "./nginx.js";
import { EDITOR, type Era, Person, type Session } from "./person.js";
import { startProvider } from "./provider.js";
import { startTracker } from "./tracker.js";

const GROUPS: Record<string, string[]> = { engineer: ["engineering"], agent: ["support"] };
const DESK = "/composites/desk/mcp";
const NOTE = { name: "draft", entityType: "note", observations: [] };

interface Scene {
  cli: Cli;
  connect(person: Person, route: string): Promise<Session>;
  /** Their client takes questions. The agent's takes none, and the visitor is in no group. */
  engineer: Person;
  agent: Person;
  visitor: Person;
  everything: Session;
  desk: Session;
}

/** Returns the sign-in link in a call's error. */
function linkIn(result: object): string {
  return /https:[^ ]+/.exec(JSON.stringify(result))?.[0] ?? assert.fail(JSON.stringify(result));
}

async function hasNote(session: Session): Promise<boolean> {
  return text(await session.call("memory_read_graph")).includes(NOTE.name);
}

/** Each starts where the one before it ended. */
const checks: Checks<Scene> = {
  async "each group reaches only its grant, whatever scope it is given"(scene) {
    assert.ok((await scene.everything.toolNames()).includes("memory_create_entities"));
    assert.ok(!(await scene.desk.toolNames()).includes("memory_create_entities"));
    await assert.rejects(scene.connect(scene.agent, "/mcp"), /is granted|HTTP 403/);
    await assert.rejects(scene.connect(scene.visitor, DESK), /is granted|HTTP 403/);
  },

  async "a caller approves a call in their client"({ engineer, everything }) {
    text(await everything.call("memory_create_entities", { entities: [NOTE] }));
    assert.deepEqual(engineer.asked, []);
    text(await everything.call("memory_delete_entities", { entityNames: [NOTE.name] }));
    assert.match(engineer.asked.join(), /`delete_entities` of memory.*"entityNames":\["draft"\]/s);
    assert.ok(!(await hasNote(everything)));
  },

  async "an operator denies one call and allows the next"({ cli, everything, desk }) {
    text(await everything.call("memory_create_entities", { entities: [NOTE] }));
    for (const decision of ["deny", "allow"]) {
      const call = desk.call("memory_delete_entities", { entityNames: [NOTE.name] });
      await eventually(async () => assert.equal((await cli.json("approvals")).approvals.length, 1));
      const [waiting] = (await cli.json("approvals")).approvals;
      assert.deepEqual(
        [waiting.caller, waiting.arguments],
        ["agent", { entityNames: [NOTE.name] }],
      );
      await cli.run("approvals", decision, waiting.id);
      await call;
      assert.equal(await hasNote(desk), decision === "deny");
    }
  },

  async "a caller is sent to sign in at a service, and their call goes on"({ everything }) {
    assert.equal(text(await everything.call("tracker_whoami")), "engineer@tracker");
  },

  async "a link signs in its owner, and nobody else"({ engineer, agent, everything, desk }) {
    const link = linkIn(await desk.call("tracker_whoami"));
    assert.match(await engineer.browse(link), /made for someone else/);
    assert.match(await agent.browse(link, "agent@tracker"), /You are signed in to tracker/);
    assert.equal(text(await desk.call("tracker_whoami")), "agent@tracker");
    assert.equal(text(await everything.call("tracker_whoami")), "engineer@tracker");
  },

  async "a block holds as soon as its command has ended"({ cli, everything, desk }) {
    await cli.run("block", "user:agent");
    await assert.rejects(desk.call("memory_read_graph"), /is blocked|HTTP 403/);
    text(await everything.call("memory_read_graph"));
  },

  async "the audit has it all"({ cli }) {
    const expected = [
      "change operator: grant group:support created",
      "refusal agent: /mcp not_granted",
      `refusal visitor: ${DESK} not_granted`,
      "approval engineer: delete_entities allowed",
      "call engineer: memory_delete_entities ok",
      "approval agent: delete_entities requested",
      "approval operator: delete_entities denied",
      "refusal agent: memory_delete_entities not_approved",
      "approval operator: delete_entities allowed",
      "change engineer: login tracker signed_in",
      "refusal engineer: login tracker not_own_link",
      "change agent: login tracker signed_in",
      "call agent: tracker_whoami ok",
      "change operator: block user:agent created",
      `refusal agent: ${DESK} blocked`,
    ];
    await eventually(async () => {
      const { stdout } = await cli.run("audit", "--jsonl");
      const events = stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      const actor = (event: Record<string, string>) =>
        event.actor_kind === "operator" ? "operator" : event.actor;
      const seen = events.map((it) => `${it.kind} ${actor(it)}: ${it.target} ${it.outcome}`);
      assert.deepEqual(
        expected.filter((line) => !seen.includes(line)),
        [],
        seen.join("\n"),
      );
      assert.ok(events.every((it) => it.actor_kind !== "user" || it.from === "127.0.0.1"));
      assert.doesNotMatch(stdout, /eyJ|draft/);
    });
  },
};

async function prepare(cli: Cli, folder: string, tracker: URL): Promise<void> {
  const services = {
    memory: { ...stdioServers(folder).memory, approve: ["delete_*"] },
    tracker: { url: tracker.href, oauth: { per_user: true } },
  };
  const tools = [
    ["memory", "read_graph"],
    ["memory", "delete_entities"],
    ["tracker", "*"],
  ];
  const desk = {
    name: "desk",
    upstreams: Object.keys(services).map((key) => ({ key, service: key })),
    tools: tools.map(([upstream, tool]) => ({ upstream, tool })),
  };
  await writeFile(join(folder, "desk.json"), JSON.stringify(desk));
  await cli.run("secret", "key", "--file", join(folder, "mcpweave.key"));
  await cli.run("add", "--text", JSON.stringify(services));
  await cli.run("composite", "create", join(folder, "desk.json"));
  await cli.run("grant", "group:engineering", "--all");
  await cli.run("grant", "group:support", "--composite", "desk", "--rate", "600");
}

async function checkEra(title: string, era: Era, cli: Cli, folder: string, manual: string) {
  const cleanUps: (() => Promise<unknown>)[] = [];
  const kept = <T extends { stop(): Promise<void> }>(started: T) => {
    cleanUps.push(started.stop);
    return started;
  };
  try {
    const editors = createServer((_, response) => response.end("Go back to your editor."));
    await once(editors.listen(0, "127.0.0.1"), "listening");
    cleanUps.push(async () => editors.close().closeAllConnections());
    const redirectUrl = `http://127.0.0.1:${(editors.address() as AddressInfo).port}/callback`;
    const url = new URL(`https://${await freeAddress()}/mcp`);
    const client = (client_id: string, uri: string) =>
      ({ client_id, redirect_uris: [uri], token_endpoint_auth_method: "none" }) as const;
    const provider = kept(
      await startProvider({
        clients: [client(EDITOR, redirectUrl), client("gateway", `${url.origin}/login/callback`)],
        extraTokenClaims: (_, token) => ({
          groups: GROUPS["accountId" in token ? token.accountId : ""],
        }),
      }),
    );
    await prepare(cli, folder, kept(await startTracker()).url);
    const flags = [
      "--oidc-issuer",
      provider.url.origin,
      "--audience",
      url.href,
      "--oidc-client-id",
      "gateway",
    ];
    const gateway = kept(await listenOnHttp(cli.program("serve", "--start-wait", "50", ...flags)));
    kept(await startNginx(manual, folder, url, gateway.url));

    const browser = await launchChromium();
    cleanUps.push(() => browser.close());
    const arrive = (name: string) => Person.arrive(name, browser, redirectUrl);
    const people = {
      engineer: await arrive("engineer"),
      agent: await arrive("agent"),
      visitor: await arrive("visitor"),
    };
    const connect = async (person: Person, route: string) => {
      const session = await person.connect(new URL(route, url), era, person === people.engineer);
      cleanUps.push(session.close);
      return session;
    };
    const [everything, desk] = [
      await connect(people.engineer, "/mcp"),
      await connect(people.agent, DESK),
    ];
    await runChecks(title, checks, { cli, connect, everything, desk, ...people });
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

export async function checkTeam(command: string, scratch: string, root: string): Promise<void> {
  const manual = await readFile(join(root, "docs/team.md"), "utf8");
  for (const era of ["2025-11-25", "2026-07-28"] as const) {
    const [title, folder] = [`a team with ${era} clients`, await mkdtemp(join(scratch, "team-"))];
    await checkEra(title, era, cliIn(command, folder), folder, manual).catch((error) =>
      fail(title, error),
    );
  }
}
