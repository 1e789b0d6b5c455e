// The prompts that the suite's scenarios get, for the fixtures of both eras.

import {
  type ContentBlock,
  type GetPromptRequestParams,
  ProtocolError,
  ProtocolErrorCode,
} from "@modelcontextprotocol/server";
import type { Caller } from "./caller.js";
import { embedded, image, text } from "./content.js";
import { form } from "./questions.js";

interface Prompt {
  description: string;
  argumentNames?: string[];
  content(args: Record<string, string>, caller: Caller): Promise<ContentBlock[]>;
}

export const prompts: Record<string, Prompt> = {
  test_simple_prompt: { description: "Is fixed text.", content: async () => [text("Weave.")] },
  test_prompt_with_image: { description: "Is an image.", content: async () => [image] },
  test_prompt_with_arguments: {
    description: "Repeats its arguments.",
    argumentNames: ["arg1", "arg2"],
    content: async ({ arg1, arg2 }) => [text(`Weave ${arg1} into ${arg2}.`)],
  },
  test_prompt_with_embedded_resource: {
    description: "Embeds a resource.",
    argumentNames: ["resourceUri"],
    content: async ({ resourceUri }) => [embedded(String(resourceUri))],
  },
  test_input_required_result_prompt: {
    description: "Repeats the user's answer.",
    async content(_, caller) {
      const answers = await caller.ask({ context: form({ context: { type: "string" } }) });
      return [text(JSON.stringify(answers))];
    },
  },
};

export function listPrompts() {
  return {
    prompts: Object.entries(prompts).map(([name, { description, argumentNames }]) => ({
      name,
      description,
      arguments: argumentNames?.map((name) => ({ name, required: true })),
    })),
  };
}

export async function getPrompt(params: GetPromptRequestParams, caller: Caller) {
  const prompt = prompts[params.name];
  if (!prompt) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `no ${params.name}`);
  const blocks = await prompt.content(params.arguments ?? {}, caller);
  return { messages: blocks.map((content) => ({ role: "user" as const, content })) };
}

export function complete(prefix: string) {
  return { completion: { values: [`${prefix}ed`, `${prefix}ing`] } };
}
