// The body of a copied curl command. The shell's quoting is read as playground/core/requests/curl.py reads it.

import { Unfit } from "./values.js";

export const COMMAND = /^[^\S\n]*(?:[$>%] +)?(?:\w+=\S* +)*curl(?:\.exe)?\s/m;
const PIECE = /([\s|;&]|[\\`^][^\S\n]*\n)|\$'((?:\\.|[^'\\])*)'|'([^']*)'|"((?:\\.|[^"\\])*)"|\\?(.)/gs;
const DATA_FLAG = /^(?:-[a-zA-Z]*?d|--data(?:-raw|-binary|-ascii)?(?:=|$)|--json(?:=|$))(.*)$/s;
const HERE_DOCUMENT = /<<-? *(['"]?)(\w+)\1.*\n([\s\S]*?)\n\s*\2\b/;

/** @type {(command: string) => string[]} */
function wordsOf(command) {
  /** @type {(whole: string, hex?: string, letter?: string) => string} */
  const unescapeC = (_, hex, letter = "") => (hex ? `\\u00${hex}` : ({ n: "\n", t: "\t", r: "\r" }[letter] ?? letter));
  const words = [""];
  for (const [, gap, c, single, double, bare] of command.matchAll(PIECE)) {
    const quoted = c?.replace(/\\(?:x(\w\w)|([ntr'"\\]))/g, unescapeC) ?? double?.replace(/\\\n|\\(["\\$`])/g, "$1");
    if (gap) words.push("");
    else words[words.length - 1] += quoted ?? single ?? bare;
  }
  return words.filter(Boolean);
}

/** @type {(text: string) => string} */
export function bodyOf(text) {
  let command = text.slice(text.search(COMMAND)).replace(/\r\n?/g, "\n");
  if (command.slice(0, 300).includes('^"')) command = command.replace(/\^\n|\^(.)/g, (_, kept) => kept ?? " ");
  const [words, here] = [wordsOf(command), HERE_DOCUMENT.exec(command)];
  const flag = words.findIndex((word) => DATA_FLAG.test(word));
  let data = (flag >= 0 && (DATA_FLAG.exec(words[flag])?.[1] || words[flag + 1])) || "";
  if (/^(@-|\$\()/.test(data) && here) data = here[1] ? here[3] : here[3].replace(/\\\n|\\([\\$`])/g, "$1");
  if (/^[“”„‘’]/.test(data)) throw new Unfit("This curl command has curly quotes, as a word processor types them.");
  if (!data.trimStart().startsWith("{"))
    throw new Unfit("This curl command has no JSON body after -d. If that is in a file, open the file instead.");
  if (!data.trimEnd().endsWith("}"))
    throw new Unfit("This curl command's body ends too soon. An apostrophe inside '…' ends it: write that as '\\''.");

  // What the command itself says: Gemini's model, Ollama's template, and that a bare prompt is no scenario.
  const model = /\/models\/([\w.-]+):/.exec(command)?.[1];
  const isBare = !/"(messages|contents|input)"\s*:/.test(data);
  const said = { model, raw: command.includes("/api/generate") ? false : undefined, stream: isBare ? null : undefined };
  const added = Object.entries(said).filter(([key, value]) => value !== undefined && !hasKey(data, key));
  return data.replace(/\{(?=\s*")/, `{${added.map(([key, value]) => `"${key}": ${JSON.stringify(value)}, `).join("")}`);
}

/** @type {(json: string, key: string) => boolean} */
function hasKey(json, key) {
  try {
    return key in JSON.parse(json);
  } catch {
    return true; // nothing is added, so that an error's column is the body's own
  }
}
