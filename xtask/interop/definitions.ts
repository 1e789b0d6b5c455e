// The official clients refuse a whole list over one bad definition. Here each part of a sound tool,
// prompt and resource is replaced in turn by each kind of value, and the lists must still be taken.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { clients, connectLegacy, withClient } from "./clients.js";
import { gatewayFor } from "./gateway.js";
import { fail, runChecks } from "./tally.js";

const schema = {
  $schema: "http://json-schema.org/draft-07/schema#",
  type: "object",
  properties: {
    a: { type: "string", pattern: "^a", format: "date", enum: ["a"], minLength: 1, nullable: true },
    b: { type: "array", items: { $ref: "#/$defs/c" }, uniqueItems: true },
    c: { anyOf: [{ type: ["integer", "null"], exclusiveMinimum: 0 }], not: { const: 1 } },
  },
  required: ["a"],
  additionalProperties: false,
  patternProperties: { "^x": {} },
  dependencies: { a: ["b"] },
  $defs: { c: { $anchor: "c", type: "object", properties: {}, required: [] } },
};
const common = {
  title: "A",
  description: "A",
  icons: [{ src: "data:,", mimeType: "image/png", sizes: ["any"], theme: "dark" }],
  _meta: {},
};
const tool = {
  ...common,
  inputSchema: schema,
  outputSchema: schema,
  annotations: { title: "A", readOnlyHint: true, destructiveHint: false },
  execution: { taskSupport: "forbidden" },
};
const prompt = { ...common, arguments: [{ name: "a", description: "A", required: true }] };
const resource = {
  ...common,
  name: "a",
  mimeType: "text/plain",
  size: 1,
  annotations: { audience: ["user"], priority: 1, lastModified: "2026-01-31T12:00:00+01:00" },
};

const texts = ["", "true", "#/$defs/none", "other.json", "(?P<a>\\_)", "2026-01-31T12:00:00"];
const values: unknown[] = [undefined, null, true, false, 5, -0.5, [], [5], {}, { a: 5 }, ...texts];

/** Copies of `sound` that differ from it in one place. */
function variants(sound: unknown): unknown[] {
  if (typeof sound !== "object" || sound === null) return [];
  return Object.entries(sound).flatMap(([key, part]) =>
    [...values, ...variants(part)].map((other) =>
      Object.assign(structuredClone(sound), { [key]: other }),
    ),
  );
}

function listOf(sound: object, key: string): object[] {
  return [sound, ...variants(sound)].map((item, n) => ({ ...(item as object), [key]: `x-${n}` }));
}

const results: Record<string, object> = {
  initialize: {
    protocolVersion: "2025-11-25",
    capabilities: { tools: {}, prompts: {}, resources: {} },
    serverInfo: { name: "careless", version: "1" },
  },
  "tools/list": { tools: listOf(tool, "name") },
  "prompts/list": { prompts: listOf(prompt, "name") },
  "resources/list": { resources: listOf(resource, "uri") },
  "resources/templates/list": { resourceTemplates: listOf(resource, "uriTemplate") },
};

async function startServer() {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = (await json(request)) as { id?: unknown; method: string };
    if (id === undefined) return response.writeHead(202).end();
    const result = results[method];
    const outcome = result ? { result } : { error: { code: -32601, message: "unknown" } };
    response.writeHead(200, { "content-type": "application/json" });
    return response.end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, url: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`) };
}

export async function checkDefinitions(command: string, scratch: string): Promise<void> {
  const { server, url } = await startServer();
  const direct = await connectLegacy(url);
  await runChecks(
    "bad definitions, with no gateway",
    { "are refused": () => assert.rejects(direct.listTools()) },
    undefined,
  );
  await direct.close();
  for (const [era, connect] of Object.entries(clients)) {
    const title = `${era} client, bad definitions`;
    const program = await gatewayFor(command, { s: { url } }, await mkdtemp(join(scratch, "bad-")));
    await withClient(connect, "stdio", program, (client) =>
      runChecks(
        title,
        {
          async "cost at most their own tool"() {
            const { tools } = await client.listTools();
            assert.partialDeepStrictEqual(tools[0], { inputSchema: schema, outputSchema: schema });
            assert.ok(tools.length > 0.9 * variants(tool).length, `${tools.length} are left`);
          },
          async "cost no prompt or resource"() {
            assert.equal((await client.listPrompts()).prompts.length, variants(prompt).length + 1);
            const count = variants(resource).length + 1;
            assert.equal((await client.listResources()).resources.length, count);
            assert.equal((await client.listResourceTemplates()).resourceTemplates.length, count);
          },
        },
        undefined,
      ),
    ).catch((error) => fail(title, error));
  }
  await server[Symbol.asyncDispose]();
}
