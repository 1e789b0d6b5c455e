#!/usr/bin/env node
// Runs the mcpweave program from the package for this platform, which npm installs beside this one.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";

const platform = `${process.platform}-${process.arch}`;

function findProgram() {
  const name = process.platform === "win32" ? "mcpweave.exe" : "mcpweave";
  try {
    return createRequire(import.meta.url).resolve(`@mcpweave/${platform}/${name}`);
  } catch {
    console.error(
      `error: the package @mcpweave/${platform} is not installed; ` +
        "install mcpweave again with its optional dependencies, or build it with cargo",
    );
    return process.exit(1);
  }
}

const [program, args] = [findProgram(), process.argv.slice(2)];

// Where it can, Node makes way for the program, and so takes no memory while that runs.
if (process.platform !== "win32") process.execve?.(program, [program, ...args], process.env);

const child = spawn(program, args, { stdio: "inherit" });
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
for (const signal of signals) {
  // On Windows the console signals the program too, and `kill` would give it no time to stop.
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
child.on("error", (error) => {
  console.error(`error: cannot start ${program}: ${error.message}`);
  process.exit(1);
});
child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exit(code ?? 1);
});
