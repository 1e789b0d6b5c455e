// A server, built with the official SDK, that puts markup wherever it can: `node server.js FILE`.
// The file's text ends the description of its first tool, so a check can change that.

import { readFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { MARKUP, TOOL } from "./markup.js";

const properties = {
  [MARKUP]: { type: "string", description: MARKUP },
  action: { type: "string", enum: [MARKUP, "plain"] },
  count: { type: "integer", default: 3 },
  loud: { type: "boolean" },
  tags: { type: "array", items: { type: "string" } },
};
const tools = [
  {
    name: TOOL,
    description: `Repeats its arguments. ${MARKUP} ${readFileSync(process.argv[2] ?? "", "utf8")}`,
    inputSchema: { type: "object", properties },
  },
  { name: "fail", description: "Always fails.", inputSchema: { type: "object" } },
  {
    name: "wipe",
    description: "Deletes everything.",
    inputSchema: { type: "object" },
    annotations: { destructiveHint: true },
  },
];

const server = new Server({ name: MARKUP, version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  console.error(`called ${params.name} ${MARKUP}`);
  return {
    isError: params.name === "fail",
    content: [
      { type: "text", text: `${MARKUP} got ${JSON.stringify(params.arguments)}` },
      { type: "resource_link", name: MARKUP, uri: "javascript:alert(1)" },
    ],
  };
});
await server.connect(new StdioServerTransport());
