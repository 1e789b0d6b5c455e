// Runs the official conformance suite against a URL, and reads its results.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { parse } from "yaml";
import type { Era } from "./pairings.js";

export interface Outcome {
  id: string;
  status: "SUCCESS" | "INFO" | "SKIPPED" | "WARNING" | "FAILURE";
  errorMessage?: string;
}

export interface Scenario {
  name: string;
  scored: boolean;
  outcomes: Outcome[];
}

interface Requirements {
  server: string[];
  not_scored: { scenario: string; leg: string; reason: string }[];
}

const DEADLINE_MS = 300_000;
const SUITE = fileURLToPath(
  new URL("../../node_modules/@modelcontextprotocol/conformance", import.meta.url),
);

const PROGRAM = join(SUITE, "dist/index.js");

export async function scenarioNames(): Promise<string[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [PROGRAM, "list"]);
  return [...stdout.matchAll(/^ +- (\S+)/gm)].flatMap(([, name]) => name ?? []);
}

/** `subject` is the suite's command, with the options that name a server or a client. */
export async function runScenario(subject: string[], name: string, scratch: string) {
  const output = await mkdtemp(join(scratch, "scenario-"));
  const options = [...subject, "--scenario", name, "--output-dir", output];
  const suite = spawn(process.execPath, [PROGRAM, ...options], {
    stdio: "ignore",
    timeout: DEADLINE_MS,
  });
  await once(suite, "exit");
  const file = (await readdir(output, { recursive: true })).find((it) =>
    it.endsWith("checks.json"),
  );
  if (!file) throw new Error(`the suite did not run ${name}`);
  const outcomes: Outcome[] = JSON.parse(await readFile(join(output, file), "utf8"));
  return outcomes;
}

/** Every scenario for servers of that era, but for those of protocol extensions. */
export async function runSuite(url: URL, era: Era, output: string): Promise<Scenario[]> {
  const options = ["--url", url.href, "--requirements", era, "--output-dir", output];
  const suite = spawn(process.execPath, [PROGRAM, "server", ...options], {
    stdio: ["ignore", "ignore", "inherit"],
    timeout: DEADLINE_MS,
  });
  // Its exit code knows nothing of warnings or of our exceptions, so the files are the verdict.
  await once(suite, "exit");

  const folders = await readdir(output);
  async function read(name: string, scored: boolean): Promise<Scenario> {
    const folder = folders.find((folder) => new RegExp(`^server-${name}-\\d{4}-`).test(folder));
    if (!folder) throw new Error(`the suite did not run ${name}`);
    const outcomes = JSON.parse(await readFile(join(output, folder, "checks.json"), "utf8"));
    return { name, scored, outcomes };
  }

  const required: Requirements = parse(
    await readFile(join(SUITE, `requirements/${era}.yaml`), "utf8"),
  );
  const unscored = required.not_scored.filter(
    ({ leg, reason }) => leg === "server" && reason !== "extension",
  );
  return Promise.all([
    ...required.server.map((name) => read(name, true)),
    ...unscored.map(({ scenario }) => read(scenario, false)),
  ]);
}
