// Starts the dashboard, and passes the page's events on.

import { announce, byId } from "./dom.js";
import { mirrorArguments, showError, submit } from "./forms.js";
import {
  applyFilters,
  followHistory,
  hasEdits,
  isCalling,
  keepUpdating,
  load,
  navigate,
  toggleUpdates,
} from "./pages.js";
import { cancelCalls, credential, failureOf, request, signIn, signOut } from "./session.js";

const THEME_KEY = "mcpweave-theme";
const TYPING_PAUSE_MS = 150;

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
}

/** @type {Record<string, (button: Element) => unknown>} */
const commands = {
  live: toggleUpdates,
  cancel: cancelCalls,
  menu(button) {
    button.setAttribute("aria-expanded", `${button.getAttribute("aria-expanded") === "false"}`);
  },
  theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    if ((localStorage.getItem(THEME_KEY) ?? system) !== system) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, system === "dark" ? "light" : "dark");
    applyTheme();
  },
  "sign-out"() {
    signOut();
    location.assign("/ui");
  },
  async copy() {
    // Without HTTPS there is no clipboard, but the text is then ready to be copied by hand.
    getSelection()?.selectAllChildren(byId("new-token"));
    await navigator.clipboard?.writeText(byId("new-token").textContent);
    if (navigator.clipboard) announce("Copied.", "good");
  },
};

/** @param {HTMLFormElement} form */
async function signInWithToken(form) {
  const field = /** @type {HTMLInputElement} */ (byId("field-token"));
  const token = field.value.trim().replace(/^Bearer +/i, "");
  if (!/^[!-~]+$/.test(token))
    return showError(form, field, "Paste the whole token, and nothing else.");
  const response = await request("/api/v1/scopes", { token }).catch(() => undefined);
  if (!response) return showError(form, field, "The gateway does not answer.");
  if (!response.ok) return showError(form, field, (await failureOf(response)).error);
  signIn(token, "token");
  await load();
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  // The second click of a double click would repeat a call, or land on the next row.
  if (event.detail > 1 && event.target.closest("form[data-url] button"))
    return event.preventDefault();
  const button = event.target.closest("[data-command]");
  if (button) commands[button.getAttribute("data-command") ?? ""]?.(button);
  const address = event.target.closest("a:not([target])")?.getAttribute("href");
  const isPlainClick = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (address?.startsWith("/ui") && isPlainClick) {
    event.preventDefault();
    navigate(address);
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method === "dialog") return;
  event.preventDefault();
  if (form.id === "sign-in") signInWithToken(form);
  else if (form.hasAttribute("data-filters")) applyFilters(form);
  else submit(form, event.submitter ?? form);
});

let filterTimer = 0;
document.addEventListener("input", (event) => {
  const form = event.target instanceof Element ? event.target.closest("form") : null;
  form?.setAttribute("data-edited", "");
  if (form?.id === "try") mirrorArguments(form);
  if (form?.hasAttribute("data-filters")) {
    clearTimeout(filterTimer);
    filterTimer = window.setTimeout(() => form.isConnected && applyFilters(form), TYPING_PAUSE_MS);
  }
});

addEventListener("popstate", followHistory);
addEventListener("beforeunload", (event) => (hasEdits() || isCalling()) && event.preventDefault());

applyTheme();
const { session } = byId("page").dataset;
if (session) signIn(session, "link");
if (location.pathname === "/ui/open") history.replaceState(null, "", "/ui");
if (credential()) load();
else byId("page").hidden = false;
keepUpdating();
