// What a visitor pastes or opens, less its keys and headers. This runs before the text reaches the state or the server.

import { bodyOf, COMMAND } from "./curl.js";
import { attempt, Unfit } from "./values.js";

/** @import {Action} from "../types.js" */
/** @typedef {{text: string, dropped: string[]}} Scrubbed */

export const PASTED_REQUEST = "The pasted request";

const JSON_PIECE = /"(?:[^"\\\n]|\\.)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const SECRET_NAME =
  /^"(.*(api[-_]?key|headers?|secret|password|cookies?|credentials?|url)|key|auth(orization|entication)?|(.*[-_])?token)"$/i;
// Under these keys, `password` is a field of the visitor's schema or data.
const THEIR_OWN =
  /^"(properties|patternProperties|\$defs|definitions|schemas|dependen\w+|mapping|const|enum|default|examples?|messages|contents|input|chat_template_kwargs|sampling)"$/;
const KEY_SHAPES = [
  /\bsk-[\w-]*(?=[a-zA-Z]*\d)[a-zA-Z\d]{20,}[\w-]*|\b(AIza|hf_|gsk_|xai-)[\w-]{30,}/g,
  /(?<=(bearer|basic) +|(api[-_]?key|authorization|token|secret)["']? *[:=] *["']?)(?=[\w.~+/=-]*\d)[\w.~+/=-]{20,}/gi,
];
const SERVERS_OWN = ["stream", "options", "temperature", "max_tokens", "max_output_tokens", "text", "tools", "format"];

/** @type {(text: string) => string} */
export const withoutKeys = (text) => KEY_SHAPES.reduce((safe, shape) => safe.replace(shape, "[key]"), text);

/**
 * As the server will read it, with no fence or odd spaces. Undefined if it is not JSON.
 * @type {(text: string) => any}
 */
function parsed(text) {
  try {
    return JSON.parse(text.replace(/^[ \t]*(```|~~~).*$/gm, "").replace(/[^\0-\x7f]/g, " "));
  } catch {
    return undefined;
  }
}

/**
 * Where the keys are in broken JSON cannot be told. Its outline is all that the server needs to place the error.
 * @type {(text: string) => string}
 */
const outline = (text) =>
  text.replace(/\\.|[\w-]{6,}/g, (run) => (run[0] === "\\" ? run : run.replace(/[a-z]/gi, "a").replace(/\d/g, "1")));

/**
 * Each secret's value becomes null. The text is not written anew, so its numbers and its order of keys stay.
 * @type {(json: string) => Scrubbed}
 */
function withoutSecretFields(json) {
  /** @type {string[]} The key of each open object or list. */
  const open = [];
  const dropped = [];
  let [text, from, key, last, secretAt] = ["", 0, "", "", -1];
  for (const { 0: piece, index } of json.matchAll(JSON_PIECE)) {
    if (last === ":" && secretAt < 0 && SECRET_NAME.test(key) && !open.some((name) => THEIR_OWN.test(name))) {
      [text, secretAt] = [`${text}${json.slice(from, index)}null`, open.length];
      dropped.push(key.slice(1, -1));
    }
    if (piece === ":") key = last;
    if (piece === "{" || piece === "[") open.push(last === ":" ? key : "");
    if (piece === "}" || piece === "]") open.pop();
    if (secretAt >= 0) [from, secretAt] = [index + piece.length, open.length > secretAt ? secretAt : -1];
    last = piece;
  }
  return { text: text + json.slice(from), dropped: [...new Set(dropped)] };
}

/**
 * Whether text that was pasted into some other box is a whole request, and not a prompt or a schema.
 * @type {(text: string) => boolean}
 */
export function isRequest(text) {
  if (COMMAND.test(text)) {
    const ahead = text.slice(0, text.search(COMMAND)).replace(/^\s*(#|```|export |\w+=).*$/gm, "");
    return !ahead.trim() && /"(messages|contents|prompt|input)[\\^]*"/.test(text);
  }
  const { model, messages, contents, input, prompt, ...rest } = (/^\s*(```|\{)/.test(text) && parsed(text)) || {};
  const isCompletion = model && (input || prompt) && [...SERVERS_OWN, "instructions"].some((key) => key in rest);
  return Boolean(messages?.[0]?.role || contents?.[0]?.parts || isCompletion);
}

/** @type {(pasted: string) => Scrubbed} */
export function scrubbed(pasted) {
  const isCommand = COMMAND.test(pasted);
  const body = isCommand ? bodyOf(pasted) : pasted;
  const value = parsed(body);
  if (value === undefined) return { text: outline(body), dropped: [] };
  if (value?.steps && value.scenario) return { text: body, dropped: [] }; // a trace
  const { text, dropped } = withoutSecretFields(body);
  const safe = value?.sampling && !value.messages ? text : withoutKeys(text); // a stored scenario opens whole
  const others = [isCommand && "the command's address and headers", safe !== text && "text that looked like a key"];
  return { text: safe, dropped: [...others.filter((one) => typeof one === "string"), ...dropped] };
}

/** @type {(text: string) => string} */
const inBase64 = (text) =>
  btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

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
    return { name: "upload", into: "scenario", file: PASTED_REQUEST, data: inBase64(text), dropped, reply };
  });

/**
 * A response can be copied with its headers, as `curl -i` and `curl -v` print it.
 * @type {(pasted: string, request?: string) => Action}
 */
export const replyOf = (pasted, request = "") =>
  orProblem(() => {
    if (isRequest(pasted)) throw new Unfit("The box for the reply holds a request. Paste that into the other box.");
    const quiet = /^[<>] .*HTTP\/\d/m.test(pasted)
      ? pasted.replace(/^([<>*]( .*)?|[{}] \[\d+ bytes data\])\r?(\n|$)/gm, "")
      : pasted;
    const text = withoutKeys(quiet.replace(/^(\s*HTTP\/[\d.]+ \d{3}[\s\S]*?(\r?\n\s*\n|$))+/, ""));
    return request.trim() || !text.trim() ? pasteOf(request, text.trim() && text) : { name: "pasteReply", text };
  });

/**
 * The server turns a file's bytes into text, so here a byte stands for a character. All that is dropped is ASCII.
 * @type {(into: string, file: string, data: string) => Action}
 */
export const uploadOf = (into, file, data) =>
  orProblem(() => {
    const bytes = atob(data);
    const wide = bytes.includes("\0") && (/^(\xfe\xff|\0)/.test(bytes) ? "utf-16be" : "utf-16le");
    const units = wide && new TextDecoder(wide).decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
    const given = units ? units.replaceAll("\0", "") : bytes.replace(/^\xef\xbb\xbf/, ""); // UTF-32 has more NULs
    if (into !== "scenario" && !(into === "source" && isRequest(given))) return { name: "upload", into, file, data };
    const { text, dropped } = scrubbed(given);
    const safe = text === given ? data : wide ? inBase64(text) : btoa(text);
    return { name: "upload", into: "scenario", file, data: safe, dropped };
  });
