// What the fixture asks of clients. The suite fixes the forms' field names and the defaults.

import type { ElicitRequestFormParams, InputRequest } from "@modelcontextprotocol/server";
import { text } from "./content.js";

type Fields = ElicitRequestFormParams["requestedSchema"]["properties"];

export function form(properties: Fields, message = "Fill this in."): InputRequest {
  const requestedSchema = { type: "object", properties } as const;
  return { method: "elicitation/create", params: { message, requestedSchema } };
}

export function sample(prompt = "Name a fabric."): InputRequest {
  const messages = [{ role: "user" as const, content: text(prompt) }];
  return { method: "sampling/createMessage", params: { messages, maxTokens: 20 } };
}

export const roots: InputRequest = { method: "roots/list", params: {} };
export const nameForm = form({ name: { type: "string" } });
export const consentForm = form({ ok: { type: "boolean" } });

export const formWithDefaults = form({
  name: { type: "string", default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { type: "string", enum: ["active", "inactive"], default: "active" },
  verified: { type: "boolean", default: true },
});

const options = ["option1", "option2"];
const titled = [
  { const: "value1", title: "Wool" },
  { const: "value2", title: "Silk" },
];

export const formWithEnums = form({
  untitledSingle: { type: "string", enum: options },
  titledSingle: { type: "string", oneOf: titled },
  legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["Wool", "Silk"] },
  untitledMulti: { type: "array", items: { type: "string", enum: options } },
  titledMulti: { type: "array", items: { anyOf: titled } },
});
