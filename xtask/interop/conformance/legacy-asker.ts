// Sends a legacy server's requests under ids of our choice, where the SDK would number them. The
// gateway makes those ids the keys of `inputRequests`, and one scenario requires a certain key.

import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCResponse, RequestId } from "@modelcontextprotocol/sdk/types.js";
import type { InputRequest, InputRequests } from "@modelcontextprotocol/server";
import type { Answers } from "./caller.js";

type Asker = (questions: InputRequests, relatedRequestId: RequestId) => Promise<Answers>;

/** Takes over the responses of a transport to which a server is already connected. */
export function askerOn(transport: Transport): Asker {
  const asked = new Map<RequestId | undefined, (response: JSONRPCResponse) => void>();
  const passToServer = transport.onmessage;
  transport.onmessage = (message, extra) => {
    if ("method" in message) passToServer?.(message, extra);
    else asked.get(message.id)?.(message);
  };

  async function askOne(key: string, question: InputRequest, relatedRequestId: RequestId) {
    // An id may be used only once in a session.
    const id = asked.has(key) ? `${key}-${asked.size}` : key;
    const answered = new Promise<JSONRPCResponse>((resolve) => asked.set(id, resolve));
    await transport.send({ jsonrpc: "2.0", id, ...question }, { relatedRequestId });
    const response = await answered;
    if ("error" in response) throw new Error(response.error.message);
    return [key, response.result] as const;
  }

  return async (questions, relatedRequestId) => {
    const answers = Object.entries(questions).map((entry) => askOne(...entry, relatedRequestId));
    return Object.fromEntries(await Promise.all(answers));
  };
}
