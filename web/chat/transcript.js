// The conversation as the page shows it. The tab keeps a copy, which outlasts a reload.

import { element, make } from "../common/shell.js";

const [log, message] = [element("log"), element("message")];
const KEY = `litewebnn chat at ${new URL(".", import.meta.url).pathname}`;

/** @type {(selector: string) => HTMLElement[]} */
const bubbles = (selector) => [...log.querySelectorAll(selector)];
const remembered = () => bubbles("p:not(.forgotten)");

/** @type {(kind: string, text: string) => HTMLElement} */
export function add(kind, text) {
  const bubble = log.appendChild(make("p", { class: kind }, text));
  log.scrollTop = log.scrollHeight;
  return bubble;
}

/** The messages that the model is to read. */
export const messages = () =>
  remembered().map((bubble) => ({ role: bubble.classList[0], content: bubble.textContent }));

/** The oldest `count` of those stay in sight, but are no longer read. */
export function forget(/** @type {number} */ count) {
  for (const bubble of remembered().slice(0, count)) bubble.classList.add("forgotten");
  element("forgotten").hidden = !bubbles(".forgotten").length;
}

/**
 * If the last question got no answer, put it back in the box. A model that has read a blank answer gives more of them.
 *
 * @returns {boolean} Whether it did.
 */
export function withdrawUnanswered() {
  const [question, answer] = bubbles("p").slice(-2);
  if (!answer || answer.textContent?.trim()) return false;
  message.value = [question.textContent, message.value].filter(Boolean).join("\n");
  question.remove();
  answer.remove();
  return true;
}

export function clear() {
  log.replaceChildren();
  element("forgotten").hidden = true;
  keep();
}

export function keep() {
  const shown = bubbles("p").map((bubble) => [bubble.className, bubble.textContent]);
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ shown, draft: message.value }));
  } catch {} // the browser's settings may forbid storage, and the chat works without it
}

export function restore() {
  try {
    const { shown, draft } = JSON.parse(sessionStorage.getItem(KEY) ?? "");
    for (const [kind, text] of shown) add(kind, text);
    if (message.value === message.defaultValue) message.value = draft;
  } catch {} // nothing was kept, or storage is forbidden
  withdrawUnanswered();
  forget(0);
}
