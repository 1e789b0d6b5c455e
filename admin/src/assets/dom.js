// Small helpers for showing text, times and questions.

const MESSAGE_MS = 6000;

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Shows a message as text, with what is between backticks as code.
 * @param {Element} element
 * @param {string} message
 */
export function setProse(element, message) {
  const capitalized = message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
  const parts = capitalized.split("`").map((part, index) => {
    if (index % 2 === 0) return part;
    return Object.assign(document.createElement("code"), { textContent: part });
  });
  element.replaceChildren(...parts);
}

/**
 * Shows a message in the corner. One that is not good news stays until it is dismissed.
 * @param {string} text
 * @param {"good" | "warning" | "bad"} tone
 */
export function announce(text, tone) {
  const message = Object.assign(document.createElement("div"), { className: `notice ${tone}` });
  setProse(message.appendChild(document.createElement("p")), text);
  const close = message.appendChild(document.createElement("button"));
  Object.assign(close, { className: "quiet small", textContent: "Dismiss" });
  close.addEventListener("click", () => message.remove());
  byId("messages").append(message);
  if (tone === "good") setTimeout(() => message.remove(), MESSAGE_MS);
}

/**
 * @param {string} question
 * @param {string} yes The label of the button that agrees.
 * @returns {Promise<boolean>}
 */
export function ask(question, yes, isDangerous = false) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  setProse(byId("question-text"), question);
  const className = isDangerous ? "primary danger" : "primary";
  Object.assign(byId("question-yes"), { textContent: yes, className });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dateAndTime = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
});

/**
 * Parses HTML from the server, and puts its times in the reader's time zone.
 * @param {string} html
 */
export function parse(html) {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  const today = new Date().toDateString();
  for (const element of parsed.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    element.title = dateAndTime.format(time);
    if (element.hasAttribute("data-clock")) {
      element.textContent = time.toDateString() === today ? timeOfDay.format(time) : element.title;
    }
  }
  return parsed;
}
