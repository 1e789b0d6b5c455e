// The credential, and the requests that carry it.
//
// It is kept in the storage of this origin, since a cookie would also be sent to every other port.

const KEY = "mcpweave-credential";

export function credential() {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/**
 * A session from a link ends with its process, so all tabs may share it. A token outlasts the
 * browser's window, so only this tab keeps it.
 * @param {string} token
 * @param {"link" | "token"} source
 */
export function signIn(token, source) {
  signOut();
  (source === "link" ? localStorage : sessionStorage).setItem(KEY, token);
  setHint("1");
}

export function signOut() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  setHint("; Max-Age=0");
}

/**
 * Tells the server to answer a navigation with 200, although that carries no credential.
 * @param {string} value
 */
function setHint(value) {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs a secure context.
  document.cookie = `mcpweave-ui=${value}; Path=/ui; SameSite=Strict`;
}

let calls = new AbortController();

/** The gateway cancels a call whose request is given up. */
export function cancelCalls() {
  calls.abort();
  calls = new AbortController();
}

/**
 * @param {string} url
 * @param {{method?: string, body?: string, token?: string}} [options]
 */
export function request(url, { method = "GET", body, token } = {}) {
  const headers = new Headers({ Authorization: `Bearer ${token ?? credential()}` });
  if (body !== undefined) headers.set("Content-Type", "application/json");
  const signal = method === "POST" && /\/call(\?|$)/.test(url) ? calls.signal : null;
  return fetch(url, { method, headers, body: body ?? null, signal, mode: "same-origin" });
}

/** @param {Response} response */
export function isHtml(response) {
  return response.headers.get("Content-Type")?.startsWith("text/html") ?? false;
}

/**
 * Reads why a request failed. A proxy's error page is not in the API's format.
 * @param {Response} response
 * @returns {Promise<{error: string, field?: string}>}
 */
export async function failureOf(response) {
  const body = await response.json().catch(() => undefined);
  if (typeof body?.error === "string") return body;
  return { error: body?.error?.message ?? `The gateway answered with status ${response.status}.` };
}
