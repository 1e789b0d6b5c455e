// Calls the admin API, and checks every reply against the API's own description.

import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";

type Description = { paths: Record<string, Record<string, unknown>> };

/** Makes every object's schema refuse the members that it does not list. */
function closed(_key: string, value: unknown): unknown {
  const lists = typeof value === "object" && value !== null && "properties" in value;
  return lists && "type" in value ? { ...value, additionalProperties: false } : value;
}

export class Api {
  /** The operations of which a successful reply has been checked. */
  readonly checked = new Set<string>();
  /** Every reply's text, to be searched for secrets. */
  readonly replies: string[] = [];
  private readonly ajv = new Ajv2020({ strict: false, allErrors: true });

  private constructor(
    readonly origin: string,
    readonly token: string,
    readonly description: Description,
  ) {
    formats.default(this.ajv);
    this.ajv.addSchema(JSON.parse(JSON.stringify(description), closed), "api");
  }

  static async at(origin: string, token: string): Promise<Api> {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${origin}/api/v1/openapi.json`, { headers });
    return new Api(origin, token, await response.json());
  }

  operations(): string[] {
    return Object.entries(this.description.paths).flatMap(([path, item]) =>
      Object.keys(item)
        .filter((key) => key !== "parameters")
        .map((method) => `${method} ${path}`),
    );
  }

  check(method: string, url: string, status: number, text: string): void {
    const fits = (template: string) =>
      new RegExp(`^${template.replace(/{\w+}/g, "[^/]+")}$`).test(new URL(url).pathname);
    const path =
      Object.keys(this.description.paths).find(fits) ?? assert.fail(`${url} is not described`);
    const place = [
      path.replaceAll("/", "~1"),
      method.toLowerCase(),
      "responses",
      status === 200 ? "200" : "default",
    ];
    const pointer = `api#/paths/${place.map(encodeURIComponent).join("/")}/content/application~1json/schema`;
    const validate =
      this.ajv.getSchema(pointer) ?? assert.fail(`${method} ${path} is not described`);
    assert.ok(
      validate(JSON.parse(text)),
      `${method} ${url}: ${this.ajv.errorsText(validate.errors)}`,
    );
    if (status === 200) this.checked.add(`${method.toLowerCase()} ${path}`);
    this.replies.push(text);
  }

  /** It fails unless the reply has the `expected` status. */
  async send(method: string, path: string, body?: unknown, expected = 200) {
    const response = await fetch(`${this.origin}/api/v1${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: body === undefined ? null : JSON.stringify(body),
    });
    const text = await response.text();
    assert.equal(response.status, expected, `${method} ${path}: ${text}`);
    this.check(method, response.url, response.status, text);
    return JSON.parse(text);
  }

  get(path: string) {
    return this.send("GET", path);
  }
}
