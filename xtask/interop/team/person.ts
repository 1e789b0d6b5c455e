// A member of the team, with a browser and the official client of either era.

import assert from "node:assert/strict";
import * as modern from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import type { Browser, Page } from "playwright-core";
import { info } from "../clients.js";

export type Era = "2025-11-25" | "2026-07-28";
export const EDITOR = "editor";

export interface Session {
  call(name: string, args?: Record<string, unknown>): Promise<object>;
  toolNames(): Promise<string[]>;
  close(): Promise<void>;
}

export class Person {
  /** The messages of the forms that this person has been shown, and has accepted. */
  readonly asked: string[] = [];

  private constructor(
    readonly name: string,
    readonly page: Page,
    private readonly redirectUrl: string,
  ) {}

  /** `redirectUrl` is the one that the editor is registered with. */
  static async arrive(name: string, browser: Browser, redirectUrl: string): Promise<Person> {
    const page = await browser.newPage({ ignoreHTTPSErrors: true });
    // The provider's pages would fetch a font.
    await page.route(
      (url) => url.hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    return new Person(name, page, redirectUrl);
  }

  /** Opens `url`, and fills in the providers' pages as `account`. Returns the last page's text. */
  async browse(url: string, account = this.name): Promise<string> {
    const { page } = this;
    await page.goto(url);
    while (page.url().includes("/interaction/")) {
      const current = page.url();
      if (await page.locator("[name=login]").count()) {
        await page.fill("[name=login]", account);
        await page.fill("[name=password]", "any");
      }
      await page.click("button[type=submit]");
      await page.waitForURL((next) => next.href !== current);
    }
    return page.innerText("body");
  }

  /** Signs in as the gateway's 401 tells the client to. Without `elicits`, it takes no questions. */
  async connect(url: URL, era: Era, elicits: boolean): Promise<Session> {
    const authProvider = this.authProvider();
    const capabilities = elicits ? { elicitation: { form: {}, url: {} } } : {};
    const answer = async ({ params }: { params: { message: string; url?: string } }) => {
      if (params.url) await this.browse(params.url, `${this.name}@tracker`);
      else this.asked.push(params.message);
      return { action: "accept" as const, content: params.url ? undefined : {} };
    };
    const open = () => {
      if (era === "2025-11-25") {
        const client = new LegacyClient(info, { capabilities });
        const transport = new LegacyHttp(url, { authProvider });
        if (elicits) client.setRequestHandler(ElicitRequestSchema, answer);
        const finish = (back: URLSearchParams) => transport.finishAuth(back.get("code") ?? "");
        return { client, connected: client.connect(transport), finish };
      }
      const client = new modern.Client(info, {
        capabilities,
        versionNegotiation: { mode: { pin: era } },
      });
      const transport = new modern.StreamableHTTPClientTransport(url, { authProvider });
      if (elicits) client.setRequestHandler("elicitation/create", answer);
      const finish = (back: URLSearchParams) => transport.finishAuth(back);
      return { client, connected: client.connect(transport), finish };
    };

    const first = open();
    await assert.rejects(first.connected, /Unauthorized/);
    await first.finish(new URL(this.page.url()).searchParams);
    const { client, connected } = open();
    await connected;
    return {
      call: (name, args = {}) => client.callTool({ name, arguments: args }),
      toolNames: async () => (await client.listTools()).tools.map((tool) => tool.name),
      close: () => client.close(),
    };
  }

  private authProvider() {
    let tokens: modern.OAuthTokens | undefined;
    let verifier = "";
    let discovery: modern.OAuthDiscoveryState | undefined;
    return {
      redirectUrl: this.redirectUrl,
      clientMetadata: { redirect_uris: [this.redirectUrl] },
      clientInformation: () => ({ client_id: EDITOR }),
      tokens: () => tokens,
      saveTokens(saved: modern.OAuthTokens) {
        tokens = saved;
      },
      discoveryState: () => discovery as never,
      saveDiscoveryState(saved: object) {
        discovery = saved as modern.OAuthDiscoveryState;
      },
      codeVerifier: () => verifier,
      saveCodeVerifier(saved: string) {
        verifier = saved;
      },
      redirectToAuthorization: async (url: URL) => void (await this.browse(url.href)),
    };
  }
}
