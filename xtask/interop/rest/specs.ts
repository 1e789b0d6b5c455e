// What the checks of REST APIs need to know about a spec and its tools.

export interface Spec {
  paths?: Record<string, Record<string, unknown>>;
  securityDefinitions?: Record<string, Scheme>;
  components?: { securitySchemes?: Record<string, Scheme> };
}

interface Scheme {
  type?: string;
  scheme?: string;
}

export interface Tool {
  name: string;
  description?: string;
  inputSchema: object;
}

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];

/** Counts without the gateway's help. A path that refers to another counts as that one does. */
export function countOperations({ paths = {} }: Spec): number {
  const items = Object.entries(paths).filter(([path]) => !path.startsWith("x-"));
  const counts = items.map(([, item]) => {
    const pointer = /^#\/paths\/([^/]+)$/.exec(String(item.$ref))?.[1];
    const other =
      pointer && decodeURIComponent(pointer).replaceAll("~1", "/").replaceAll("~0", "~");
    return METHODS.filter((method) => ((other && paths[other]) || item)[method]).length;
  });
  return counts.reduce((sum, count) => sum + count, 0);
}

/** Gives a credential for each security scheme, under the scheme's name. */
export function credentialsFor(spec: Spec): Record<string, string> {
  const schemes = Object.entries(
    spec.securityDefinitions ?? spec.components?.securitySchemes ?? {},
  );
  const isBasic = ({ type, scheme }: Scheme) => type === "basic" || scheme === "basic";
  if (schemes.length === 0) return { Authorization: "Bearer a-test-key" };
  return Object.fromEntries(
    schemes.map(([name, scheme]) => [name, isBasic(scheme) ? "user:password" : "a-test-key"]),
  );
}
