// Loads pages with the credential, and keeps the one that is shown up to date.

import { ask, byId, parse, setProse } from "./dom.js";
import { cancelCalls, failureOf, isHtml, request, signOut } from "./session.js";

const UPDATE_MS = 2000;
/** What an update leaves alone, so that nothing that was typed or brought back is lost. */
const KEPT = "[data-keep], #try-raw, form[data-edited], form[aria-busy]";

/** Only the answer to the latest load is shown. */
let latestLoad = 0;
let loadsInFlight = 0;
/** The address of the page that is shown, which differs from the browser's while another loads. */
let shownAddress = "";
let isPaused = false;

const here = () => location.pathname + location.search;

export function hasEdits() {
  return (
    document.querySelector("form[data-url][data-edited]:not(#try, #try-raw, #review)") !== null
  );
}

export function isCalling() {
  return document.querySelector(":is(#try, #try-raw)[aria-busy]") !== null;
}

async function mayLeave() {
  if (isCalling()) {
    const isAgreed = await ask("Leave this page, and cancel the call?", "Leave", true);
    if (isAgreed) cancelCalls();
    return isAgreed;
  }
  return !hasEdits() || ask("Leave this page? What you have typed is not saved.", "Leave", true);
}

/** @param {string} message */
function setConnection(message) {
  const banner = byId("connection");
  if (banner.dataset.message === message) return;
  banner.dataset.message = message;
  if (message) setProse(banner, message);
  else banner.replaceChildren();
}

/** @param {HTMLElement} page */
function update(page) {
  /** @type {import("idiomorph").ConfigCallbacks} */
  const callbacks = {
    beforeNodeMorphed: (old) => !old.matches?.(KEPT),
    beforeAttributeUpdated: (name) => name !== "open",
  };
  Idiomorph.morph(byId("page"), page, { callbacks, ignoreActiveValue: true });
}

/** @param {HTMLElement} page */
function replace(page) {
  const isFirst = !byId("page").matches(".frame");
  byId("page").replaceWith(page);
  document.getElementById("live")?.setAttribute("aria-pressed", String(!isPaused));
  scrollTo(0, 0);
  document.getElementById(location.hash.slice(1))?.scrollIntoView({ block: "center" });
  if (!isFirst) page.querySelector("h1")?.focus({ preventScroll: true });
}

function refused() {
  if (hasEdits()) {
    setConnection("You are no longer signed in. Copy what you have typed, and reload this page.");
    return;
  }
  signOut();
  if (byId("page").matches(".entrance")) byId("page").hidden = false;
  else location.reload();
}

/** Shows the page at the browser's address. With `inPlace`, only what has changed is touched. */
export async function load(inPlace = false) {
  const [id, address] = [++latestLoad, here()];
  loadsInFlight += 1;
  try {
    const response = await request(address);
    const page = isHtml(response) ? parse(await response.text()) : undefined;
    const content = page?.getElementById("page");
    const failure = content ? undefined : await failureOf(response);
    if (id !== latestLoad) return;
    if (failure && [401, 403].includes(response.status)) return refused();
    setConnection(failure?.error ?? "");
    const isEdited = isCalling() || document.querySelector("form[data-url][data-edited]");
    if (!page || !content || (!response.ok && isEdited && address === shownAddress)) return;
    document.title = page.title;
    if (inPlace && shownAddress.split("?")[0] === location.pathname) update(content);
    else replace(content);
    shownAddress = address;
  } catch {
    if (id === latestLoad) setConnection("The gateway does not answer. Is it still running?");
  } finally {
    loadsInFlight -= 1;
    if (id === latestLoad) document.documentElement.removeAttribute("data-loading");
  }
}

/** @param {string} address */
export async function navigate(address) {
  if (!(await mayLeave())) return;
  history.pushState(null, "", address);
  document.documentElement.setAttribute("data-loading", "");
  await load();
}

export async function followHistory() {
  // A link within the page, such as the one that skips the navigation, changes only the fragment.
  if (here() === shownAddress) return;
  if (await mayLeave()) await load();
  else history.pushState(null, "", shownAddress);
}

/** @param {HTMLFormElement} form */
export function applyFilters(form) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (typeof value === "string" && value.trim()) query.set(name, value.trim());
  }
  history.replaceState(null, "", location.pathname + (query.size > 0 ? `?${query}` : ""));
  return load(true);
}

/** @param {Element} button */
export function toggleUpdates(button) {
  isPaused = !isPaused;
  button.setAttribute("aria-pressed", String(!isPaused));
}

export function keepUpdating() {
  const tick = () => {
    const isWanted = byId("page").hasAttribute("data-live") && !isPaused;
    const hasFailed = byId("connection").hasChildNodes() && !hasEdits();
    const isAsking = byId("question").hasAttribute("open");
    if ((isWanted || hasFailed) && !isAsking && !document.hidden && loadsInFlight === 0) load(true);
  };
  setInterval(tick, UPDATE_MS);
  document.addEventListener("visibilitychange", tick);
}
