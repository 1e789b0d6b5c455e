// What each pairing of eras must score. docs/conformance.md gives the reason for each exception.

export type Era = "2025-11-25" | "2026-07-28";

export interface Pairing {
  client: Era;
  server: Era;
  /** Added to the fixture's entry in the gateway's config. */
  settings?: object;
  score: string;
  /** By scenario, each check that does not succeed, as `STATUS id`. */
  exceptions: Record<string, string[]>;
}

export const pairings: Pairing[] = [
  { client: "2025-11-25", server: "2025-11-25", score: "30 of 30", exceptions: {} },
  { client: "2025-11-25", server: "2026-07-28", score: "30 of 30", exceptions: {} },
  { client: "2026-07-28", server: "2026-07-28", score: "37 of 37", exceptions: {} },
  {
    client: "2026-07-28",
    server: "2025-11-25",
    // A shared legacy server is never given roots, and two scenarios ask for them.
    settings: { isolation: "per-client" },
    score: "37 of 37",
    exceptions: {
      "input-required-result-ignore-extra-params": ["WARNING sep-2322-ignore-unexpected-params"],
    },
  },
];
