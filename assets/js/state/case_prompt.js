// Carry an edit of one case's prompt back to the prompt with placeholders that it was made from.

import { sharedLength } from "./values.js";

/**
 * `filled` is the template with the inputs in it, after any examples. An input that was itself edited stays as text.
 * @type {(template: string, inputs: Record<string, string>, filled: string, edited: string) => string}
 */
export function editedTemplate(template, inputs, filled, edited) {
  const [before, after] = [filled.split(""), edited.split("")];
  const start = sharedLength(before, after);
  const kept = sharedLength(before.slice(start).reverse(), after.slice(start).reverse()); // at the end
  const pieces = template.split(/(\{[^{}]+\})/).map((piece) => {
    const name = piece.slice(1, -1);
    const isInput = piece === `{${name}}` && Object.hasOwn(inputs, name);
    return { piece, isInput, text: isInput ? inputs[name] : piece };
  });
  let at = filled.length - pieces.map(({ text }) => text).join("").length;
  let [result, done] = ["", Math.min(at, start)];
  for (const { piece, isInput, text } of pieces) {
    const isAfter = at >= filled.length - kept;
    const moved = isAfter
      ? at + edited.length - filled.length
      : edited.indexOf(text, Math.max(done, Math.min(at, start)));
    const place = at + text.length <= start ? at : moved;
    if (isInput && place >= done) [result, done] = [result + edited.slice(done, place) + piece, place + text.length];
    at += text.length;
  }
  return result + edited.slice(done);
}
