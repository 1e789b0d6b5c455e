// Runs first in a view whose server's names differ behind the gateway. A view sends its requests to
// `window.parent`, so this puts an object there that translates the names on the way.
// It is written into a page, so it is one expression, and has no closing script tag.

/** @param {{tools: [string, string][], uris: [string, string][], prefix: string}} served */
(served) => {
  const host = window.parent;
  const tools = new Map(served.tools);
  const uris = new Map(served.uris);

  /** @param {{method?: string, params?: {name: string, uri: string, _meta?: object}}} message */
  const translated = (message) => {
    const params = message?.params;
    if (params && message.method === "tools/call") {
      const name = tools.get(params.name) ?? served.prefix + params.name;
      const _meta = { ...params._meta, "mcpweave/view": true };
      return { ...message, params: { ...params, name, _meta } };
    }
    if (params && message.method === "resources/read") {
      return { ...message, params: { ...params, uri: uris.get(params.uri) ?? params.uri } };
    }
    return message;
  };

  const standIn = {
    /** @type {(message: object, target: string, transfer?: Transferable[]) => void} */
    postMessage: (message, ...rest) => host.postMessage(translated(message), ...rest),
  };
  Object.defineProperty(window, "parent", { value: standIn, configurable: true });

  // A view checks that each answer comes from `window.parent`.
  const source = Object.getOwnPropertyDescriptor(MessageEvent.prototype, "source")?.get;
  Object.defineProperty(MessageEvent.prototype, "source", {
    configurable: true,
    get() {
      const sender = source?.call(this);
      return sender === host ? standIn : sender;
    },
  });
};
