// @ts-check
// One setting of a sampler: read its control, and write a value into it.

import { readBiases, watchBiases, writeBiases } from "./biases.js";
import { same } from "./dom.js";
import { decimal, one } from "./typed.js";

/**
 * As the server describes a setting. `words` are shown in place of some values.
 * @typedef {{default: unknown, start: unknown, switches: boolean, words: [unknown, string][]}} Facts
 */

/** @param {HTMLElement} row */
const box = (row) => one("input.value", HTMLInputElement, row);

/**
 * @param {HTMLElement} row
 * @param {Facts} facts
 * @returns {unknown}
 */
export function readSetting(row, facts) {
  switch (row.dataset.kind) {
    case "tokens":
      return readBiases(row);
    case "switch":
      return box(row).checked;
    case "choice":
      return JSON.parse(one("select", HTMLSelectElement, row).value || "null");
    case "text":
      return box(row).value || (facts.default === null ? null : "");
  }
  const text = box(row).value.trim().toLowerCase();
  const named = facts.words.find(([, word]) => word === text);
  return named ? named[0] : text.endsWith("off") ? facts.default : decimal(text);
}

/**
 * @param {HTMLElement} row
 * @param {Facts} facts
 * @param {unknown} value
 */
export function writeSetting(row, facts, value) {
  if (row.dataset.kind === "tokens") writeBiases(row, /** @type {import("./biases.js").Biases} */ (value));
  else if (row.dataset.kind === "switch") box(row).checked = Boolean(value);
  else if (row.dataset.kind === "choice") one("select", HTMLSelectElement, row).value = JSON.stringify(value);
  else box(row).value = facts.words.find(([named]) => named === value)?.[1] ?? String(value ?? "");
  if (row.dataset.kind === "number") one("[type=range]", HTMLInputElement, row).value = String(value ?? 0);
}

/**
 * @param {HTMLElement} row
 * @param {Facts} facts
 */
export const isAtDefault = (row, facts) => same(readSetting(row, facts), facts.default);

/**
 * @param {HTMLElement} row
 * @param {Facts} facts
 * @param {() => void} changed
 */
export function watchSetting(row, facts, changed) {
  if (row.dataset.kind === "tokens") return watchBiases(row, changed);
  if (row.dataset.kind !== "number") return row.addEventListener("change", changed);
  const slider = one("[type=range]", HTMLInputElement, row);
  slider.addEventListener("input", () => {
    writeSetting(row, facts, Number(slider.value));
    changed();
  });
  box(row).addEventListener("focus", () => box(row).select());
  box(row).addEventListener("change", () => {
    const value = readSetting(row, facts);
    if (typeof value !== "string") writeSetting(row, facts, value);
    changed();
  });
}
