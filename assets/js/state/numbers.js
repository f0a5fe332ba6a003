// Numbers as people type them. One that could mean two things is refused, never guessed.

import { attempt, Unfit } from "./values.js";

const PLAIN = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const GROUPED = /^-?[1-9]\d{0,2}([,.'’_\s])\d{3}(\1\d{3})*$/;

/**
 * What is no number at all is returned as typed, so that the server's message can quote it beside the range.
 * @param {string} typed
 * @param {boolean} whole
 * @param {string} [field]
 * @returns {number | string}
 */
export function readNumber(typed, whole, field) {
  const text = typed.trim().replace("−", "-");
  const [, mark, again] = GROUPED.exec(text) ?? [];
  const [grouped, decimal] = [Number(text.replace(/[^-\d]/g, "")), Number(text.replace(",", "."))];
  // A whole number has no decimal comma, and with any other a point is the usual decimal mark.
  if (mark === (whole ? "." : ",") && !again) {
    throw new Unfit(`${text} is ambiguous: it could mean ${grouped} or ${decimal}. Write one of those.`, field);
  }
  if (mark && (mark !== "." || again)) return grouped;
  return PLAIN.test(text.replace(",", ".")) && Number.isFinite(decimal) ? decimal : typed;
}

/** @type {(typed: string, whole: boolean) => number | string} */
export function numberOrText(typed, whole) {
  const read = attempt(() => readNumber(typed, whole));
  return read instanceof Unfit ? typed : read;
}

/**
 * Semicolons, spaces or commas may part the numbers, and a comma may also be inside one.
 * @type {(typed: string, whole: boolean) => (number | string)[]}
 */
export function readNumbers(typed, whole) {
  const text = typed.trim().replace(/^[[(]|[\])]$/g, "");
  const pieces = text.split(text.includes(";") ? ";" : /\s*,\s+|\s+,?|,$/).filter((piece) => piece.trim());
  if (text.includes(";")) return pieces.map((piece) => readNumber(piece, whole));
  return pieces
    .flatMap((piece) => {
      const parts = piece.split(",").filter(Boolean);
      if (!whole && text.includes(".")) return GROUPED.test(piece) ? [piece] : parts; // no decimal comma, then
      if (pieces.length > 1 && (whole ? GROUPED.test(piece) : parts.length === 2)) return [piece];
      if (parts.length > 1 && (!whole || parts.some((part) => /^0\d/.test(part)))) {
        throw new Unfit(
          `${piece} is ambiguous: a comma may part two numbers or be inside one. Part them with ; instead.`,
        );
      }
      return parts;
    })
    .map((piece) => readNumber(piece, whole));
}
