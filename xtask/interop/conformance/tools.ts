// The tools that the suite's scenarios call, for the fixtures of both eras.

import type { CallToolResult, ContentBlock, InputRequests } from "@modelcontextprotocol/server";
import type { Caller } from "./caller.js";
import { audio, embedded, image, text } from "./content.js";
import { prompts } from "./prompts.js";
import * as questions from "./questions.js";

interface Tool {
  description: string;
  inputSchema: { type: "object"; [keyword: string]: unknown };
  /** In the modern era, it heeds answers only when they come with its `requestState`. */
  needsState?: boolean;
  run(caller: Caller, args: Record<string, unknown>): Promise<CallToolResult>;
}

function tool(description: string, run: Tool["run"], schema: object = {}): Tool {
  return { description, run, inputSchema: { type: "object", ...schema } };
}

function reply(value: unknown): CallToolResult {
  return { content: [text(JSON.stringify(value))] };
}

function returning(...content: ContentBlock[]): Tool {
  return tool("Returns fixed content.", async () => ({ content }));
}

function asking(...rounds: InputRequests[]): Tool {
  return tool("Returns the client's answers.", async (caller) => {
    const answers = [];
    for (const round of rounds) answers.push(await caller.ask(round));
    return reply(answers);
  });
}

function askingWithState(...rounds: InputRequests[]): Tool {
  return { ...asking(...rounds), needsState: true };
}

function echoing(schema: object): Tool {
  return tool("Returns its arguments.", async (_, args) => reply(args), schema);
}

function requiring(name: string, keywords: object = {}): object {
  return { properties: { [name]: { type: "string", ...keywords } }, required: [name] };
}

const logging = tool("Logs three messages.", async (caller) => {
  for (const message of ["spin", "dye", "weave"]) await caller.log(message);
  return reply("logged");
});

const contactSchema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  $defs: { address: { $anchor: "address", type: "string" } },
  properties: { home: { $ref: "#/$defs/address" }, work: { $ref: "#address" } },
  allOf: [{ anyOf: [{ required: ["home"] }, { required: ["work"] }] }],
  if: { required: ["home"] },
  // biome-ignore lint/suspicious/noThenProperty: it is a keyword of JSON Schema
  then: { maxProperties: 2 },
  else: { maxProperties: 1 },
  additionalProperties: false,
};

export const tools: Record<string, Tool> = {
  test_simple_text: returning(text("weft")),
  test_image_content: returning(image),
  test_audio_content: returning(audio),
  test_embedded_resource: returning(embedded("test://embedded")),
  test_multiple_content_types: returning(text("weft"), image, embedded("test://embedded")),
  test_error_handling: tool("Fails.", async () => ({ ...reply("snapped"), isError: true })),
  json_schema_2020_12_tool: echoing(contactSchema),
  test_header_parameter: echoing(requiring("region", { "x-mcp-header": "Region" })),

  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_tool_with_progress: tool("Reports three steps.", async (caller) => {
    for (const step of [1, 2, 3]) await caller.progress(step, 3);
    return reply("finished");
  }),

  // A gateway tells its clients only of lists that differ, so these really add something.
  test_trigger_tool_change: tool("Adds a tool.", async (caller) => {
    tools[`added_${Object.keys(tools).length}`] = returning(text("new"));
    await caller.listChanged("tools");
    return reply("added");
  }),
  test_trigger_prompt_change: tool("Adds a prompt.", async (caller) => {
    const prompt = { description: "Is new.", content: async () => [text("new")] };
    prompts[`added_${Object.keys(prompts).length}`] = prompt;
    await caller.listChanged("prompts");
    return reply("added");
  }),

  test_sampling: tool(
    "Has the client's model answer a prompt.",
    async (caller, { prompt }) =>
      reply(await caller.ask({ sample: questions.sample(String(prompt)) })),
    requiring("prompt"),
  ),
  test_elicitation: tool(
    "Asks the user for an account.",
    async (caller, { message }) => {
      const fields = { username: { type: "string" }, email: { type: "string" } } as const;
      return reply(await caller.ask({ account: questions.form(fields, String(message)) }));
    },
    requiring("message"),
  ),
  test_elicitation_sep1034_defaults: asking({ defaults: questions.formWithDefaults }),
  test_elicitation_sep1330_enums: asking({ enums: questions.formWithEnums }),
  test_streaming_elicitation: asking({ consent: questions.consentForm }),
  test_missing_capability: asking({ sample: questions.sample() }),

  test_input_required_result_elicitation: asking({ user_name: questions.nameForm }),
  test_input_required_result_sampling: asking({ sample: questions.sample() }),
  test_input_required_result_list_roots: asking({ roots: questions.roots }),
  test_input_required_result_request_state: askingWithState({ consent: questions.consentForm }),
  test_input_required_result_tampered_state: askingWithState({ consent: questions.consentForm }),
  test_input_required_result_multiple_inputs: askingWithState({
    name: questions.nameForm,
    sample: questions.sample(),
    roots: questions.roots,
  }),
  test_input_required_result_multi_round: askingWithState(
    { name: questions.nameForm },
    { color: questions.form({ color: { type: "string" } }) },
  ),
  test_input_required_result_capabilities: tool("Asks what the client can answer.", (caller) => {
    const { sampling, elicitation } = caller.capabilities;
    const answerable = {
      ...(sampling && { sample: questions.sample() }),
      ...(elicitation && { name: questions.nameForm }),
    };
    return caller.ask(answerable).then(reply);
  }),
};
