// A pasted or opened request, less its keys and headers. This runs before the text reaches the state or the server.
// The shell's quoting is read as playground/core/requests/curl.py reads it.

import { attempt, Unfit } from "./values.js";

/** @import {Action} from "../types.js" */
/** @typedef {{text: string, dropped: string[]}} Scrubbed */

const COMMAND = /^[^\S\n]*(?:[$>%] +)?curl(?:\.exe)?\s/m;
const PIECE = /(\s|[\\`^][^\S\n]*\n)|\$'((?:\\.|[^'\\])*)'|'([^']*)'|"((?:\\.|[^"\\])*)"|\\?(.)/gs;
const DATA_FLAG = /^(?:-[a-zA-Z]*?d|--data(?:-raw|-binary|-ascii)?(?:=|$)|--json(?:=|$))(.*)$/s;
const HERE_DOCUMENT = /<<-? *['"]?(\w+)['"]?.*\n([\s\S]*?)\n\s*\1\b/;
const JSON_PIECE = /"(?:[^"\\\n]|\\.)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const SECRET_NAME =
  /^"(.*(api[-_]?key|headers?|secret|password|cookies?)|key|auth|authorization|(.*[-_])?token|url)"$/i;
// Secrets stand at a request's top or in these. Anywhere else, `password` is a field of the visitor's schema.
const WRAPPER = /^"(body|request|extra_body|extra_query|options|config|http_options|httpOptions|metadata)"$/;
const KEY_SHAPE = /\b(sk-[\w-]{20,}|AIza[\w-]{30,}|hf_\w{30,}|gsk_\w{30,}|xai-\w{30,})|(?<=Bearer )[\w.~+/=-]{20,}/g;

/** @type {(command: string) => string[]} */
function wordsOf(command) {
  /** @type {(whole: string, hex?: string, letter?: string) => string} */
  const unescapeC = (_, hex, letter = "") => (hex ? `\\u00${hex}` : ({ n: "\n", t: "\t", r: "\r" }[letter] ?? letter));
  const words = [""];
  for (const [, gap, c, single, double, bare] of command.matchAll(PIECE)) {
    if (gap) words.push("");
    else
      words[words.length - 1] +=
        c?.replace(/\\(?:x(\w\w)|([ntr'"\\]))/g, unescapeC) ??
        double?.replace(/\\\n|\\(["\\$`])/g, "$1") ??
        single ??
        bare;
  }
  return words.filter(Boolean);
}

/** @type {(text: string) => string} */
function bodyOf(text) {
  let command = text.slice(text.search(COMMAND)).replace(/\r\n?/g, "\n");
  if (command.slice(0, 300).includes('^"')) command = command.replace(/\^\n|\^(.)/g, (_, kept) => kept ?? " ");
  const words = wordsOf(command);
  const flag = words.findIndex((word) => DATA_FLAG.test(word));
  let data = (flag >= 0 && (DATA_FLAG.exec(words[flag])?.[1] || words[flag + 1])) || "";
  if (/^(@-|\$\()/.test(data)) data = HERE_DOCUMENT.exec(command)?.[2] ?? data;
  if (/^[“”„‘’]/.test(data)) throw new Unfit("This curl command has curly quotes, as a word processor types them.");
  if (!data.trimStart().startsWith("{"))
    throw new Unfit("This curl command has no JSON body after -d. If that is in a file, open the file instead.");
  try {
    JSON.parse(data);
  } catch {
    // A stray quote would leave the rest of the command, headers and all, inside the body.
    const hint = "An apostrophe inside '…' ends the body early: write it as '\\''. Or paste the body alone.";
    throw new Unfit(`The body of this curl command is not valid JSON. ${hint}`);
  }
  const model = /\/models\/([\w.-]+):/.exec(command)?.[1]; // as Gemini has it
  // The server knows a bare completion request from a scenario by `stream`.
  const { model: own, stream, messages, contents, input } = JSON.parse(data);
  const added = [
    model && !own && `"model": "${model}", `,
    [stream, messages, contents, input].every((v) => v === undefined) && '"stream": false, ',
  ];
  return /^\s*\{\s*\}\s*$/.test(data) ? data : data.replace("{", `{${added.filter(Boolean).join("")}`);
}

/**
 * Each secret's value becomes null. The text is not parsed, so its numbers and its order of keys stay as they were.
 * @type {(json: string) => Scrubbed}
 */
function withoutSecretFields(json) {
  /** @type {string[]} The key of each open object or list. */
  const open = [];
  const dropped = [];
  let [text, from, key, last, secretAt] = ["", 0, "", "", -1];
  for (const { 0: piece, index } of json.matchAll(JSON_PIECE)) {
    if (last === ":" && secretAt < 0 && SECRET_NAME.test(key) && open.slice(1).every((name) => WRAPPER.test(name))) {
      [text, secretAt] = [`${text}${json.slice(from, index)}null`, open.length];
      dropped.push(key.slice(1, -1));
    }
    if (piece === ":") key = last;
    if (piece === "{" || piece === "[") open.push(last === ":" ? key : "");
    if (piece === "}" || piece === "]") open.pop();
    if (secretAt >= 0) [from, secretAt] = [index + piece.length, open.length > secretAt ? secretAt : -1];
    last = piece;
  }
  return { text: text + json.slice(from), dropped };
}

/** @type {(text: string) => boolean} */
const hasConversation = (text) => /"(messages|contents)"\s*:\s*\[\s*\{/.test(text) && !/"steps"\s*:\s*\[/.test(text);

/**
 * Whether text that was pasted into one of the sidebar's boxes is a whole request, and not a prompt or a schema.
 * @type {(text: string) => boolean}
 */
export function isRequest(text) {
  if (COMMAND.test(text))
    return /\s(-H|--header|-u|--user)\b|[?&]key=|"(messages|contents|prompt|input)\\?"/.test(text);
  const isJson = /^\s*(```\w*\s*)?\{\s*"/.test(text);
  return (
    isJson && (hasConversation(text) || (/"model"\s*:\s*"/.test(text) && /"(input|prompt)"\s*:\s*["[]/.test(text)))
  );
}

/** @type {(pasted: string) => Scrubbed} */
export function scrubbed(pasted) {
  const isCommand = COMMAND.test(pasted);
  const { text, dropped } = withoutSecretFields(isCommand ? bodyOf(pasted) : pasted);
  const isOurs = /"(sampling|steps)"\s*:/.test(text) && !hasConversation(text);
  const safe = isOurs ? text : text.replace(KEY_SHAPE, "[key]");
  const others = [isCommand && "the command's address and headers", safe !== text && "text that looked like a key"];
  return { text: safe, dropped: [...others.filter((one) => typeof one === "string"), ...dropped] };
}

/** @type {(text: string) => string} */
const inBase64 = (text) =>
  btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

/**
 * A response can be copied with its headers, as `curl -i` prints it.
 * @type {(pasted: string) => string}
 */
export const withoutHeaders = (pasted) => pasted.replace(/^(\s*HTTP\/[\d.]+ \d{3}[\s\S]*?(\r?\n\s*\n|$))+/, "");

/** @type {(make: () => Action) => Action} */
function orProblem(make) {
  const action = attempt(make);
  return action instanceof Unfit ? { name: "problem", problem: action.problem } : action;
}

/** @type {(pasted: string, reply?: string) => Action} */
export const pasteOf = (pasted, reply = "") =>
  orProblem(() => {
    if (!COMMAND.test(pasted) && !/^\s*(```\w*\s*)?\{/.test(pasted))
      throw new Unfit("Paste a request's JSON body, or a curl command. From Python, print it with json.dumps.");
    const { text, dropped } = scrubbed(pasted);
    return { name: "upload", into: "scenario", file: "The pasted request", data: inBase64(text), dropped, reply };
  });

/**
 * The server turns a file's bytes into text, so here a byte stands for a character. All that is dropped is ASCII.
 * @type {(into: string, file: string, data: string) => Action}
 */
export const uploadOf = (into, file, data) =>
  orProblem(() => {
    const bytes = atob(data);
    const wide = bytes.includes("\0") && (bytes.startsWith("\xfe\xff") || bytes[0] === "\0" ? "utf-16be" : "utf-16le");
    const read = wide
      ? new TextDecoder(wide).decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0)))
      : bytes.replace(/^\xef\xbb\xbf/, "");
    const asRequest = into === "scenario" || (into === "source" && isRequest(read));
    if (!asRequest) return { name: "upload", into, file, data };
    const { text, dropped } = scrubbed(read);
    const safe = text === read ? data : wide ? inBase64(text) : btoa(text);
    return { name: "upload", into: "scenario", file, data: safe, dropped };
  });
