// Show markup from the server, which has escaped every text in it.

import { $, isNew } from "./dom.js";

/**
 * Change only what differs. A slider then costs the browser a few numbers, and focus and open sections survive.
 * @type {(shown: Node, wanted: Node) => void}
 */
function patchChildren(shown, wanted) {
  const [before, after] = [[...shown.childNodes], [...wanted.childNodes]];
  for (const extra of before.slice(after.length)) extra.remove();
  after.forEach((next, index) => {
    const node = before[index];
    if (!node) shown.appendChild(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node.isEqualNode(next)) return;
    else if (node instanceof Element && next instanceof Element) patch(node, next);
    else node.nodeValue = next.nodeValue;
  });
}

/** @type {(shown: Element, wanted: Element) => void} */
function patch(shown, wanted) {
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, wanted);
}

const parser = document.createElement("template");

/**
 * Returns whether the panel changed.
 * @type {(id: string, markup: string) => boolean}
 */
export function show(id, markup) {
  if (!isNew($(id), markup)) return false;
  parser.innerHTML = markup;
  patchChildren($(id), parser.content);
  return true;
}
