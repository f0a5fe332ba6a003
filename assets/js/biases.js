// @ts-check
// The control for a setting that holds tokens: find one by its text, and give it a bias or a ban.

import { debounced } from "./dom.js";
import { ask } from "./server.js";
import { decimal, each, one } from "./typed.js";

/** @typedef {Record<string, number | string | false>} Biases By token id. `false` is a ban. */

const BAN = "ban";

/** @param {HTMLElement} control */
const query = (control) => one(":scope > input", HTMLInputElement, control);

/**
 * @param {HTMLElement} control
 * @returns {Biases}
 */
export function readBiases(control) {
  const entries = each("li", control).map((item) => {
    const text = one("input", HTMLInputElement, item).value.trim();
    return [item.dataset.token, text.toLowerCase() === BAN ? false : decimal(text)];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {HTMLElement} control
 * @param {Biases} biases
 */
export function writeBiases(control, biases) {
  const items = Object.entries(biases).map(([token, bias]) => {
    const item = document.createElement("li");
    item.dataset.token = token;
    const name = Object.assign(document.createElement("span"), { textContent: `#${token}`, title: `token ${token}` });
    const value = Object.assign(document.createElement("input"), { type: "text", value: bias === false ? BAN : bias });
    value.title = value.ariaLabel = `Bias of token ${token}: a number to add to its score, or "${BAN}"`;
    const drop = Object.assign(document.createElement("button"), {
      type: "button",
      className: "drop",
      textContent: "✕",
    });
    drop.title = drop.ariaLabel = `Remove the bias of token ${token}`;
    item.append(name, value, drop);
    return item;
  });
  one("ul", HTMLElement, control).replaceChildren(...items);
  query(control).value = "";
  one(".chips", HTMLElement, control).replaceChildren();
  if (items.length) lookUp(control);
}

/**
 * Name the tokens listed, and offer those that fit the query. The server has escaped every text in its markup.
 * @param {HTMLElement} control
 */
async function lookUp(control) {
  const question = () => ({
    model: one("#model", HTMLSelectElement).value,
    ids: Object.keys(readBiases(control)).map(Number),
    query: query(control).value,
  });
  const asked = question();
  const reply = await ask("tokens", asked);
  if (JSON.stringify(asked) !== JSON.stringify(question())) return;
  const found = one(".chips", HTMLElement, control);
  if (reply.error) return found.replaceChildren(reply.error.message);
  found.innerHTML = reply.found;
  for (const item of each("li", control)) {
    const token = Number(item.dataset.token);
    one("span", HTMLElement, item).innerHTML = reply.names[token] ?? `#${token}`;
  }
}

/**
 * @param {HTMLElement} control
 * @param {() => void} changed
 */
export function watchBiases(control, changed) {
  const list = one("ul", HTMLElement, control);
  list.addEventListener("change", changed);
  list.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    target.parentElement?.remove();
    query(control).focus();
    changed();
  });
  query(control).addEventListener(
    "input",
    debounced(() => lookUp(control), 120),
  );
  query(control).addEventListener("keydown", async ({ key }) => {
    if (key !== "Enter") return;
    await lookUp(control);
    if (!control.querySelector(".chips .hint")) each(".chips button", control)[0]?.click();
  });
  // An id is another token in another model.
  one("#model", HTMLElement).addEventListener("input", () => list.children.length && lookUp(control));
}
