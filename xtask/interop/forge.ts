// `mcpweave forge` between the official clients and a real GraphQL server.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { decode } from "@toon-format/toon";
import { type Client, clients, connectLegacy, text, withClient } from "./clients.js";
import { folderWith } from "./folder.js";
import { formatChecks, formatTools } from "./formats.js";
import { fronts } from "./gateway.js";
import { type Checks, fail, runChecks } from "./tally.js";
import { models, octocat, startYoga, TOKEN } from "./yoga.js";

const exampleChecks: Checks<Client> = {
  async "lists the example's tool"(client) {
    const description = "The user `login` that uniquely identifies their account.";
    const [tool, ...others] = (await client.listTools()).tools;
    assert.deepEqual([tool?.name, others], ["getUser", []]);
    assert.deepEqual(tool?.inputSchema, {
      type: "object",
      properties: { login: { type: "string", description } },
      required: ["login"],
      additionalProperties: false,
    });
    assert.deepEqual(tool?.annotations, {
      title: "Get User Information",
      readOnlyHint: true,
      destructiveHint: false,
      idempotentHint: true,
      openWorldHint: true,
    });
  },

  async "answers in TOON"(client) {
    const toon = text(await client.call("getUser", { login: "octocat" }));
    assert.match(toon, /^data:\n {2}user:\n/);
    assert.deepEqual(decode(toon), { data: { user: octocat } });
  },

  async "reports the API's error"(client) {
    const result = await client.call("getUser", { login: "x" });
    assert.ok("isError" in result && result.isError);
    assert.match(JSON.stringify(result), /nobody is called x/);
  },
};

const typedTools = {
  "echo.graphql": "query echo($filter: Filter!) { echo(filter: $filter) }",
  "names.yaml": `name: names
query: |
  query ($after: String) {
    modelPages(first: 7, after: $after) { edges { node { name } } pageInfo { hasNextPage endCursor } }
  }
paginate: true
select: modelPages.edges.node.name`,
  "user.yaml": `name: user
query: 'query ($login: String!) { user(login: $login) { id } }'
resource: users://{login}`,
};

const typedChecks: Checks<Client> = {
  async "types inputs by introspection"(client) {
    const echo = (await client.listTools()).tools.find(({ name }) => name === "echo");
    assert.match(JSON.stringify(echo?.inputSchema), /What to look for.*"OPEN","CLOSED"/);
    const filter = { and: [{ state: "OPEN", limit: null }] };
    const { data } = JSON.parse(text(await client.call("echo", { filter })));
    assert.deepEqual(JSON.parse(data.echo), { ...filter, limit: 10 });
  },

  async "follows cursors"(client) {
    const names = models.map(({ name }) => name);
    assert.deepEqual(JSON.parse(text(await client.call("names", {}))), names);
  },

  async "reads a resource"(client) {
    const uri = "users://octocat";
    const content = { uri, mimeType: "application/json", text: '{"data":{"user":{"id":"007"}}}' };
    assert.deepEqual((await client.readResource({ uri })).contents, [content]);
  },
};

export async function checkForge(command: string, scratch: string, root: string): Promise<void> {
  const api = await startYoga();
  const read = (path: string) => readFile(join(root, path), "utf8");
  const settings = (await read("examples/github/forge.yaml"))
    .replace("https://api.github.com/graphql", api.url.href)
    .replace("gh auth token", `echo ${TOKEN}`);
  const forge = async (tools: Record<string, string>, more = "") => {
    const folder = await folderWith(scratch, { "forge.yaml": settings + more, ...tools });
    return { command, args: ["forge", "--forgeConfig", folder] };
  };
  try {
    const example = await forge({ "getUser.yaml": await read("examples/github/getUser.yaml") });
    const suites = [
      { program: example, checks: exampleChecks },
      { program: await forge(typedTools, "schema: introspect"), checks: typedChecks },
    ];
    for (const [era, connect] of Object.entries(clients)) {
      for (const front of fronts) {
        for (const { program, checks } of suites) {
          const title = `${era} client, ${front} front, forge`;
          const use = (client: Client) => runChecks(title, checks, client);
          await withClient(connect, front, program, use).catch((error) => fail(title, error));
        }
      }
    }
    const manual = await read("docs/forge.md");
    await withClient(connectLegacy, "stdio", await forge(formatTools), (client) =>
      runChecks("forge formats", formatChecks, { client, manual }),
    );
  } finally {
    await api.stop();
  }
}
