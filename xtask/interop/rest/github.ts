// GitHub's REST API, as @octokit/openapi describes it (MIT): its list, and search in it.

import assert from "node:assert/strict";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { clients, connectLegacy, withClient } from "../clients.js";
import { gatewayFor } from "../gateway.js";
import { REQUESTS } from "./github-requests.js";
import { countOperations } from "./specs.js";

export async function checkGithub(gateway: string, file: string, scratch: string): Promise<void> {
  const servers = { github: { openapi: file, base_url: "http://api.invalid", writes: true } };
  const serve = async (...flags: string[]) =>
    gatewayFor(gateway, servers, await mkdtemp(join(scratch, "case-")), ...flags);
  const operations = countOperations(JSON.parse(await readFile(file, "utf8")));
  for (const [era, connect] of Object.entries(clients)) {
    await withClient(connect, "stdio", await serve(), async (client) => {
      const names = new Set((await client.listTools()).tools.map((tool) => tool.name));
      console.log(`the ${era} client is given ${names.size} tools for ${operations} operations`);
      assert.equal(names.size, operations);
    });
  }

  await withClient(connectLegacy, "stdio", await serve("--search"), async (client) => {
    for (const [set, requests] of Object.entries(REQUESTS)) {
      let found = 0;
      for (const [query, meant] of requests) {
        const result = await client.call("search_tools", { query, limit: 5 });
        const { tools } = (result as { structuredContent: { tools: { name: string }[] } })
          .structuredContent;
        const names = tools.map((tool) => tool.name.slice("github_".length));
        if (meant.split(" ").some((name) => names.includes(name))) found += 1;
        else console.log(`  missed: ${query} (${meant}); found ${names.join(" ")}`);
      }
      console.log(
        `${set}: the operation is among the first five for ${found} of ${requests.length}`,
      );
    }
  });
}
