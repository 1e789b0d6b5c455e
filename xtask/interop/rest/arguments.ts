// Makes up arguments from a tool's own schema, so that a wrong schema gives a wrong request.

import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { JSONSchemaFaker as faker } from "json-schema-faker";
import { sample } from "openapi-sampler";
import type { Tool } from "./specs.js";

type Arguments = Record<string, unknown>;

const ATTEMPTS = 30;
const MAX_SETS = 5;
const ajv = formats.default(new Ajv2020({ strict: false, logger: false }));

function seeded(seed: number): () => number {
  let state = seed + 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return (state % 10_007) / 10_007;
  };
}

/** Returns a few sets of arguments that the schema accepts, and in which every argument is set. */
export function argumentsFor({ inputSchema }: Tool): Arguments[] {
  const asFile = /"contentEncoding":"base64"/g;
  const schema = JSON.parse(JSON.stringify(inputSchema).replace(asFile, '"enum":["aGk="]'));
  schema.required = Object.keys(schema.properties);
  const [isValid, found] = [ajv.compile(schema), [] as Arguments[]];
  for (let attempt = 0; attempt < ATTEMPTS && found.length < MAX_SETS; attempt += 1) {
    const optionalsProbability = attempt % 2 === 0 ? 0.7 : 0;
    faker.option({
      random: seeded(attempt),
      optionalsProbability,
      minItems: 2,
      maxItems: 2,
      minLength: 1,
      fillProperties: false,
      failOnInvalidFormat: false,
    });
    try {
      const own = structuredClone(schema);
      const made = attempt === 0 ? sample(own, { quiet: true }, own) : faker.generate(own);
      if (isValid(made) && !Object.values(made as Arguments).includes(null))
        found.push(made as Arguments);
    } catch {
      // Each generator gives up on some schemas.
    }
  }
  return found;
}
