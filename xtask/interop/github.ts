// GitHub's public schema, as @octokit/graphql-schema ships it (MIT).

import { schema } from "@octokit/graphql-schema";
import { buildClientSchema, type IntrospectionQuery } from "graphql";

export const githubFiles = {
  "schema.graphql": schema.idl,
  "schema.json": JSON.stringify(schema.json),
};

export const github = buildClientSchema(schema.json as IntrospectionQuery);
