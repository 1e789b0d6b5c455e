// A real GraphQL server. Its lists describe the types of GitHub's schema, for text that people wrote.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { isObjectType } from "graphql";
import { createGraphQLError, createSchema, createYoga } from "graphql-yoga";
import { github } from "./github.js";
import type { Listener } from "./process.js";

export const TOKEN = "sesame";

export const octocat = {
  id: "007",
  name: 'The "Octo", cat: 天气',
  url: "https://example.com/octocat",
  location: null,
};

export const models = Object.values(github.getTypeMap())
  .filter(isObjectType)
  .slice(0, 50)
  .map((type) => {
    const fields = Object.values(type.getFields()).map((field) => ({
      name: field.name,
      type: String(field.type),
      args: field.args.map((argument) => ({ name: argument.name, type: String(argument.type) })),
    }));
    const { name, description } = type;
    return {
      name,
      description,
      fieldCount: fields.length,
      isNode: "id" in type.getFields(),
      fields,
    };
  });

const typeDefs = `
  type Query {
    user(login: String!): User
    models: [Model!]!
    modelPages(first: Int!, after: String): ModelConnection!
    echo("What to look for." filter: Filter!): String!
  }
  type User { id: ID!, name: String, url: String!, location: String }
  type Model { name: String!, description: String, fieldCount: Int!, isNode: Boolean!, fields: [Field!]! }
  type Field { name: String!, type: String!, args: [Argument!]! }
  type Argument { name: String!, type: String! }
  type ModelConnection { edges: [ModelEdge!]!, pageInfo: PageInfo! }
  type ModelEdge { node: Model! }
  type PageInfo { hasNextPage: Boolean!, endCursor: String }
  enum State { OPEN CLOSED }
  input Filter { state: State, limit: Int = 10, and: [Filter!] }
`;

const Query = {
  user(_: unknown, { login }: { login: string }) {
    if (login !== "octocat") throw createGraphQLError(`nobody is called ${login}`);
    return octocat;
  },
  models: () => models,
  modelPages(_: unknown, { first, after }: { first: number; after?: string }) {
    const end = Number(after ?? 0) + first;
    const edges = models.slice(end - first, end).map((node) => ({ node }));
    return { edges, pageInfo: { hasNextPage: end < models.length, endCursor: String(end) } };
  },
  echo: (_: unknown, { filter }: { filter: object }) => JSON.stringify(filter),
};

/** It answers only those who bring `TOKEN`. */
export async function startYoga(): Promise<Listener> {
  const yoga = createYoga({ schema: createSchema({ typeDefs, resolvers: { Query } }) });
  const server = createServer((request, response) => {
    if (request.headers.authorization === `Bearer ${TOKEN}`) yoga(request, response);
    else response.writeHead(401).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    url: new URL(`http://127.0.0.1:${port}/graphql`),
    stop: () => server[Symbol.asyncDispose](),
  };
}
