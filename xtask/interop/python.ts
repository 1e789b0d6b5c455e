// Has the official Python client run the checks in `python/`, and counts them with the others.

import { execFile } from "node:child_process";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { clients } from "./clients.js";
import { fronts, gatewayFor, withFront } from "./gateway.js";
import { stdioServers } from "./servers.js";
import { fail, pass } from "./tally.js";

const DEADLINE_MS = 180_000;
const SCRIPT = fileURLToPath(new URL("../python/main.py", import.meta.url));

export async function checkPythonClient(
  python: string,
  command: string,
  scratch: string,
  expectedTools: string[],
): Promise<void> {
  for (const era of Object.keys(clients)) {
    for (const front of fronts) {
      const title = `${era} Python client, ${front} front`;
      const folder = await mkdtemp(join(scratch, "case-"));
      const gateway = await gatewayFor(command, stdioServers(folder), folder);
      await withFront(front, gateway, async (endpoint) => {
        const job = JSON.stringify({ era, endpoint, folder, expectedTools });
        const { stdout } = await promisify(execFile)(python, [SCRIPT, job], {
          timeout: DEADLINE_MS,
        });
        for (const [name, error] of Object.entries(JSON.parse(stdout))) {
          if (error === null) pass(`${title}: ${name}`);
          else fail(`${title}: ${name}`, error);
        }
      }).catch((error) => fail(title, error));
    }
  }
}
