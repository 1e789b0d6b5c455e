// Finding the installed programs that some checks need.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

/** Returns the path of the first program that has one of these names. */
export function findProgram(names: string[], alsoIn: string[] = []): string {
  const folders = [...(process.env.PATH?.split(delimiter) ?? []), ...alsoIn];
  const found = folders.flatMap((it) => names.map((name) => join(it, name))).find(existsSync);
  return found ?? assert.fail(`this needs ${names[0]} on PATH`);
}

export function launchChromium(): Promise<Browser> {
  const executablePath = findProgram(["chromium", "chromium-browser", "google-chrome"]);
  return chromium.launch({ executablePath });
}
