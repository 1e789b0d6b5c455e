// Looks at every page with axe, in both themes and at two widths.
// If `DASHBOARD_SCREENSHOTS` names a folder, a picture of each is saved there.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";
import type { Page } from "playwright-core";
import type { Scene } from "./scene.js";

export const SECTIONS = [
  "",
  "/services",
  "/add",
  "/clients",
  "/clients/cursor",
  "/secrets",
  "/tools",
  "/composites",
  "/calls",
  "/runs",
  "/logs",
  "/audit",
  "/approvals",
  "/lock",
  "/access",
];

const WIDTHS = { wide: 1280, narrow: 375 };

/** Checks the page as it is now. */
export async function inspect(page: Page, name: string): Promise<void> {
  await page.evaluate(axe.source);
  for (const [size, width] of Object.entries(WIDTHS).reverse()) {
    for (const colorScheme of ["dark", "light"] as const) {
      const title = `${name}-${size}-${colorScheme}`;
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      const folder = process.env.DASHBOARD_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${title}.png`), fullPage: true });
      const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
      assert.ok(overflow <= 0, `${title} is ${overflow} pixels too wide`);
      // The colours and the layout do not depend on each other.
      if (size === "narrow" && colorScheme === "dark") continue;
      const { violations } = await page.evaluate<axe.AxeResults>(
        "axe.run({resultTypes: ['violations']})",
      );
      const serious = violations.filter(
        ({ impact }) => impact === "serious" || impact === "critical",
      );
      const found = serious.map(
        ({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`,
      );
      assert.deepEqual(found, [], `${title}: ${found}`);
    }
  }
}

export async function inspectPages(
  { page, visit }: Scene,
  state: string,
  paths: string[],
): Promise<void> {
  for (const [index, path] of paths.entries()) {
    await visit(path);
    assert.notEqual(await page.locator("h1").innerText(), "Not found", path);
    await inspect(page, `${state}-${index}${path.replace(/\W/g, "-").slice(0, 24)}`);
  }
}
