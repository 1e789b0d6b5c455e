// Sends a form as JSON, and shows its errors beside their fields. `html/controls.rs` writes the forms.

import { announce, ask, parse, setProse } from "./dom.js";
import { load, navigate } from "./pages.js";
import { failureOf, isHtml, request } from "./session.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {Map<string, string | Members>} Members Each value is JSON text, so no number is rounded. */

/** @param {HTMLFormElement} form */
function controlsOf(form) {
  return [.../** @type {NodeListOf<Control>} */ (form.querySelectorAll("[data-key]"))];
}

/**
 * Returns a control's value as JSON text, or nothing if it is to be left out.
 * @param {Control} control
 */
function jsonOf(control) {
  const { required, dataset } = control;
  // The pages write numbers with commas between the thousands, so their own fields take those.
  const isGrouped =
    dataset.kind === "number" && !dataset.group && /^\d+(,\d{3})+$/.test(control.value);
  const value = isGrouped ? control.value.replaceAll(",", "") : control.value;
  if (control instanceof HTMLInputElement && control.type === "checkbox")
    return `${control.checked}`;
  if (dataset.kind ? value.trim() === "" : value === "") {
    // A tool may need to be given an empty text.
    if (required && dataset.group && !dataset.kind) return '""';
    if (required) throw new Error("This is required.");
    return undefined;
  }
  if (!dataset.kind) return JSON.stringify(value);
  const isNumber = /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(value.trim());
  if (dataset.kind === "number" && !isNumber) throw new Error("Type a number, such as 1200.");
  try {
    JSON.parse(value);
  } catch (error) {
    throw new Error(`This is not JSON: ${error instanceof Error ? error.message : error}`);
  }
  return value.trim();
}

/**
 * @param {HTMLFormElement} form
 * @param {(control: Control, problem: string) => void} report
 * @returns {Members}
 */
function membersOf(form, report) {
  const [members, controls] = [new Map(), controlsOf(form)];
  for (const control of controls) {
    const { key = "", group, kind } = control.dataset;
    if (group && !members.has(group)) members.set(group, new Map());
    try {
      const ticked = () =>
        controls.filter((it) => it.dataset.key === key && it.matches(":checked"));
      const json =
        kind === "list" ? JSON.stringify(ticked().map((it) => it.value)) : jsonOf(control);
      if (json !== undefined) (group ? members.get(group) : members).set(key, json);
    } catch (error) {
      report(control, error instanceof Error ? error.message : `${error}`);
    }
  }
  return members;
}

/**
 * @param {string | Members} value
 * @returns {string}
 */
function textOf(value) {
  if (typeof value === "string") return value;
  return `{${[...value].map(([key, it]) => `${JSON.stringify(key)}: ${textOf(it)}`).join(", ")}}`;
}

/**
 * Copies the arguments in a tool's form to its raw JSON, unless that has been edited.
 * @param {HTMLFormElement} form
 */
export function mirrorArguments(form) {
  const raw = document.querySelector("#try-raw:not([data-edited]) textarea");
  if (raw instanceof HTMLTextAreaElement) {
    raw.value = textOf(membersOf(form, () => {}).get("arguments") ?? "{}");
  }
}

/**
 * Shows an error beside `control`, or else at the end of the form, or else in the corner.
 * @param {HTMLFormElement} form
 * @param {Control | undefined} control
 * @param {string} message
 */
export function showError(form, control, message) {
  const place =
    control?.closest(".field")?.querySelector("[data-error]") ??
    form.querySelector(":scope > [data-error]");
  if (!place?.isConnected) return announce(message, "bad");
  setProse(place, message);
  form.setAttribute("data-edited", "");
  control?.setAttribute("aria-invalid", "true");
  form.querySelector("[aria-invalid]")?.scrollIntoView({ block: "nearest" });
  /** @type {HTMLElement | null} */ (form.querySelector("[aria-invalid]"))?.focus();
}

/** @param {HTMLFormElement} form */
function clearErrors(form) {
  for (const place of form.querySelectorAll("[data-error]")) place.replaceChildren();
  for (const control of controlsOf(form)) control.removeAttribute("aria-invalid");
}

/**
 * Returns the body of the request, or `null` if a field is wrong.
 * @param {HTMLFormElement} form
 * @param {HTMLElement} button
 */
function bodyOf(form, button) {
  const members = membersOf(form, (control, problem) => showError(form, control, problem));
  if (form.querySelector("[aria-invalid]")) return null;
  for (const fixed of [form.dataset.body, button.dataset.body]) {
    for (const [key, value] of Object.entries(JSON.parse(fixed ?? "{}"))) {
      members.set(key, JSON.stringify(value));
    }
  }
  return textOf(members);
}

/**
 * @param {HTMLFormElement} form
 * @param {Response} response
 * @param {HTMLElement | null} area The result area of the page that the form was sent from.
 */
async function showSuccess(form, response, area) {
  if (isHtml(response)) {
    area?.replaceChildren(...parse(await response.text()).body.childNodes);
    area?.focus({ preventScroll: true });
    area?.scrollIntoView({ block: "nearest" });
    return;
  }
  const { remarks = [] } = await response.json();
  if (form.dataset.done) announce(form.dataset.done, "good");
  for (const { message } of remarks) announce(message, "warning");
  if (area?.contains(form)) area.replaceChildren();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement} button
 */
export async function submit(form, button) {
  if (form.hasAttribute("aria-busy")) return;
  clearErrors(form);
  // These are read before the question, since an update could change them meanwhile.
  const { method = "POST", url = "", question } = form.dataset;
  const name =
    controlsOf(form)
      .find((it) => it.dataset.key === "name")
      ?.value.trim() ?? "";
  const then = form.dataset.then?.replace(/\/:name$/, `/${encodeURIComponent(name)}`);
  const [body, area] = [bodyOf(form, button), document.getElementById("result")];
  if (body === null) return;
  if (question && !(await ask(question, button.textContent || "Yes", button.matches(".danger"))))
    return;

  form.setAttribute("aria-busy", "true");
  const checked = button.getAttribute("aria-checked");
  if (checked) button.setAttribute("aria-checked", `${checked === "false"}`);
  // An earlier result must not pass for this one's.
  if (button.hasAttribute("data-keeps-input")) area?.replaceChildren();
  let hasSucceeded = false;
  try {
    const response = await request(url, { method, body });
    hasSucceeded = response.ok;
    if (hasSucceeded) {
      await showSuccess(form, response, area);
    } else {
      const { error, field } = await failureOf(response);
      const atFault = controlsOf(form).find((it) => it.dataset.key === field && !it.dataset.group);
      showError(form, atFault, error);
    }
  } catch (error) {
    const isCancelled = error instanceof DOMException && error.name === "AbortError";
    const cause = isCancelled ? "The call was cancelled" : "The gateway did not answer";
    showError(form, undefined, `${cause}, but this may have had its effect.`);
  }
  if (checked && !hasSucceeded) button.setAttribute("aria-checked", checked);
  form.removeAttribute("aria-busy");
  if (hasSucceeded && !button.hasAttribute("data-keeps-input")) {
    form.removeAttribute("data-edited");
    if (!then) form.reset();
  }
  await (hasSucceeded && then && form.isConnected ? navigate(then) : load(true));
}
