// The client for the suite's `auth/*` scenarios: `node login-client.js GATEWAY FOLDER URL`. It does
// what a user would: adds the server, calls its tool, and logs in whenever that is asked for.

import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { cliIn } from "../cli.js";

const MAX_LOGINS = 3;
/** The suite takes this id without fetching it. */
const METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json";

const [gateway = "mcpweave", folder = ".", url] = process.argv.slice(2);
const cli = cliIn(gateway, await mkdtemp(join(folder, "login-")));
const { name, client_id, client_secret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const grant_type = name === "auth/client-credentials-basic" ? "client_credentials" : undefined;
const oauth = { client_id, client_secret, grant_type, client_metadata_url: METADATA_DOCUMENT };
await cli.run("add", "--text", JSON.stringify({ s: { url, oauth } }));

async function logIn(): Promise<void> {
  const login = cli.run("login", "s", "--no-browser");
  if (login.child.stderr) {
    createInterface(login.child.stderr).on("line", (line) => {
      if (line.startsWith("http://localhost:")) fetch(line).catch(() => login.child.kill());
    });
  }
  await login;
}

for (let logins = 0; ; logins += 1) {
  const error = await cli.run("call", "s_test-tool").then(
    () => undefined,
    (error) => error,
  );
  if (!error) break;
  if (logins === MAX_LOGINS || !String(error).includes("mcpweave login")) throw error;
  await logIn();
}
