// @ts-check
// Typed ways into the page, and into what a visitor typed.

/**
 * The element that the page's own markup always has.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function one(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
export const each = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);

/**
 * What is not a number goes to the server as typed, so that its message can quote it.
 * @param {string} text
 */
export const number = (text) => (text.trim() !== "" && Number.isFinite(Number(text)) ? Number(text) : text);

/**
 * The same, where a comma can only be a decimal one and a minus sign may be the typographic one.
 * @param {string} text
 */
export const decimal = (text) => number(text.replace(",", ".").replace("−", "-"));
