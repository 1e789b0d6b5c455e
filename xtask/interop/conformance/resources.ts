// The resources that the suite's scenarios read, for the fixtures of both eras.

import { ProtocolError } from "@modelcontextprotocol/server";
import { PNG } from "./content.js";

const contents = [
  { uri: "test://static-text", mimeType: "text/plain", text: "warp and weft" },
  { uri: "test://static-binary", mimeType: "image/png", blob: PNG },
  { uri: "test://watched-resource", mimeType: "text/plain", text: "selvage" },
];

export const resources = contents.map(({ uri, mimeType }) => ({
  uri,
  mimeType,
  name: new URL(uri).host,
  description: "Has fixed content.",
}));

export const resourceTemplates = [{ name: "data", uriTemplate: "test://template/{id}/data" }];

/** The eras differ in the error code for a resource that does not exist. */
export function readResource(uri: string, notFoundCode: number) {
  const id = /^test:\/\/template\/([^/]+)\/data$/.exec(uri)?.[1];
  const content = id
    ? { uri, mimeType: "text/plain", text: `bolt ${id}` }
    : contents.find((content) => content.uri === uri);
  if (!content) throw new ProtocolError(notFoundCode, `no ${uri}`, { uri });
  return { contents: [content] };
}
