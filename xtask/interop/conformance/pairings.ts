// What each pairing of eras must score. docs/conformance.md gives the reason for each exception.

export type Era = "2025-11-25" | "2026-07-28";

export interface Pairing {
  client: Era;
  server: Era;
  isolation: "shared" | "per-client";
  score: string;
  /** By scenario, each check that does not succeed, as `STATUS id`. */
  exceptions: Record<string, string[]>;
}

const LEGACY = "2025-11-25";
const MODERN = "2026-07-28";

export const pairings: Pairing[] = [
  { client: LEGACY, server: LEGACY, isolation: "shared", score: "30 of 30", exceptions: {} },
  { client: LEGACY, server: MODERN, isolation: "shared", score: "30 of 30", exceptions: {} },
  { client: MODERN, server: MODERN, isolation: "per-client", score: "37 of 37", exceptions: {} },
  {
    client: MODERN,
    server: LEGACY,
    isolation: "per-client",
    score: "37 of 37",
    exceptions: {
      "input-required-result-ignore-extra-params": ["WARNING sep-2322-ignore-unexpected-params"],
    },
  },
  {
    client: MODERN,
    server: LEGACY,
    isolation: "shared",
    score: "34 of 37",
    exceptions: {
      "input-required-result-basic-list-roots": ["FAILURE sep-2322-list-roots-incomplete"],
      "input-required-result-capability-check": ["FAILURE sep-2322-respect-client-capabilities"],
      "input-required-result-ignore-extra-params": ["WARNING sep-2322-ignore-unexpected-params"],
      "input-required-result-multiple-input-requests": [
        "FAILURE sep-2322-multiple-inputs-incomplete",
      ],
    },
  },
  {
    client: MODERN,
    server: MODERN,
    isolation: "shared",
    score: "35 of 37",
    exceptions: {
      "input-required-result-basic-list-roots": ["FAILURE sep-2322-list-roots-incomplete"],
      "input-required-result-multiple-input-requests": [
        "FAILURE sep-2322-multiple-inputs-incomplete",
      ],
    },
  },
];
