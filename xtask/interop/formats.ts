// Each output format on each shape of reply: what it holds, and what it costs in tokens.

import assert from "node:assert/strict";
import { decode } from "@toon-format/toon";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { type Client, text } from "./clients.js";
import type { Checks } from "./tally.js";

const ROW = "name description fieldCount isNode";
const RELAY = `{ modelPages(first: 50) { edges { node { ${ROW} } } pageInfo { hasNextPage endCursor } } }`;
const FORMATS = ["raw", "json", "toon", "auto"];
const SHAPES = [
  { title: "Flat", query: `{ models { ${ROW} } }` },
  { title: "Relay", query: RELAY },
  { title: "Relay, with `unwrap`", query: RELAY, unwrap: true },
  { title: "Nested", query: "{ models { name fields { name type args { name type } } } }" },
];

export const formatTools = Object.fromEntries(
  SHAPES.flatMap(({ query, unwrap }, shape) =>
    FORMATS.map((output) => {
      const name = `${output}${shape}`;
      return [`${name}.yaml`, JSON.stringify({ name, query, unwrap, output })];
    }),
  ),
);

function replies(client: Client, shape: number): Promise<string[]> {
  return Promise.all(FORMATS.map(async (format) => text(await client.call(format + shape, {}))));
}

export const formatChecks: Checks<{ client: Client; manual: string }> = {
  async "the reference decoder reads TOON as the original"({ client }) {
    for (const shape of SHAPES.keys()) {
      const [raw = "", json = "", toon = ""] = await replies(client, shape);
      assert.deepEqual(decode(toon), JSON.parse(raw));
      assert.deepEqual(JSON.parse(json), JSON.parse(raw));
    }
  },

  async "auto has the fewest tokens, and the manual has these counts"({ client, manual }) {
    const rows: string[] = [];
    for (const [shape, { title }] of SHAPES.entries()) {
      const counts = (await replies(client, shape)).map((reply) => countTokens(reply));
      assert.equal(counts.at(-1), Math.min(...counts), `${title}: ${counts}`);
      rows.push(`| ${[title, ...counts.map((count) => count.toLocaleString("en"))].join(" | ")} |`);
    }
    const table = rows.join("\n");
    assert.ok(manual.includes(table), `docs/forge.md should have:\n${table}`);
  },
};
