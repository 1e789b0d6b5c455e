// A web page that hosts MCP Apps with the official client and app bridge. Its query names the
// server and a tool. It calls that tool, and shows the tool's view.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import {
  AppBridge,
  getToolUiResourceUri,
  PostMessageTransport,
} from "@modelcontextprotocol/ext-apps/app-bridge";

const query = new URLSearchParams(location.search);
const info = { name: "mcpweave-interop", version: "0" };
const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
const client = new Client(info, { capabilities: { extensions } });
await client.connect(new StreamableHTTPClientTransport(new URL(query.get("server") ?? "")));

const tool = (await client.listTools()).tools.find(({ name }) => name === query.get("tool"));
const uri = tool && getToolUiResourceUri(tool);
if (!tool || !uri) throw new Error("there is no such tool with a view");
const [page] = (await client.readResource({ uri })).contents;

const frame = document.body.appendChild(document.createElement("iframe"));
frame.sandbox.add("allow-scripts");
frame.height = "600";
const view = frame.contentWindow;
if (!view || !page || !("text" in page)) throw new Error("the view has no page");
const bridge = new AppBridge(client, info, { serverTools: {}, serverResources: {} });
bridge.oninitialized = async () => {
  await bridge.sendToolInput({ arguments: {} });
  await bridge.sendToolResult(await client.callTool({ name: tool.name, arguments: {} }));
};
await bridge.connect(new PostMessageTransport(view, view));
frame.srcdoc = page.text;
