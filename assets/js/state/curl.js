// The body of a copied curl command. The shell's quoting is read as playground/interop/requests/curl.py reads it.

import { InputError } from "./values.js";

// Ahead of curl may stand a shell's prompt, variables, or what is piped into it.
export const CURL =
  /^[^\S\n]*(?:(?:\(\S+\) )?(?:\S+@\S+(?: \S+)? ?|PS [^>\n]*|[A-Z]:\\[^>\n]*|[~/]\S* ?)?[$>%❯] *)?(?:(?:cat|echo|printf|jq) [^\n]*\| *|\| *)?(?:\w+=\S* +)*(?=curl(?:\.exe)?\s)/m;
const EXPANDS = "\0"; // marks a $ that the shell would act on; no command can hold this character
const PIECE = /([\s|;&]|[\\`^][^\S\n]*\n)|\$'((?:\\.|[^'\\])*)'|'([^']*)'|"((?:\\.|[^"\\])*)"|\\?(.)/gs;
const DATA_FLAG = /^(?:-[a-zA-Z]*?d|--data(?:-raw|-binary|-ascii)?(?:=|$)|--json(?:=|$))(.*)$/s;
const HERE_DOCUMENT = /<<-? *(['"]?)(\w+)\1.*\n([\s\S]*?)\n\s*\2\b/;

/**
 * For a text that is not JSON: what it is instead, and the way out.
 * @type {(text: string) => string}
 */
export function otherForm(text) {
  if (/^\s*\{.*\}\s*\n\s*\{.*\}\s*(\n|$)/.test(text))
    return "This is a batch of several requests, one on each line. Keep the line that you want.";
  if (text.trimStart().startsWith("{")) return "";
  if (/\bInvoke-(WebRequest|RestMethod)\b/.test(text))
    return "This is a PowerShell command. Paste just the JSON of its -Body.";
  return /\.(create|parse|generate_content|generateContent|chat|generate|converse|post)\(/.test(text)
    ? "This is code, such as Python, and not a request's body. Print its arguments with json.dumps, and paste that."
    : "";
}

/** @type {(text: string, quote?: string) => string} */
const unescaped = (text, quote = "") =>
  text.replace(
    new RegExp(`\\\\\\n|\\\\([${quote}\\\\$\`])|(\\$)(?=[A-Za-z_{(])`, "g"),
    (_, kept, dollar) => kept ?? (dollar ? `${EXPANDS}$` : ""),
  );

/** @type {(command: string) => string[]} */
function wordsOf(command) {
  /** @type {(whole: string, hex?: string, letter?: string) => string} */
  const unescapeC = (_, hex, letter = "") => (hex ? `\\u00${hex}` : ({ n: "\n", t: "\t", r: "\r" }[letter] ?? letter));
  const words = [""];
  for (const { 0: piece, 1: gap, 2: c, 3: single, 4: double, 5: bare, index } of command.matchAll(PIECE)) {
    const quoted = c?.replace(/\\(?:x(\w\w)|([ntr'"\\]))/g, unescapeC) ?? (double && unescaped(double, '"'));
    const expands = piece === "$" && /[A-Za-z_{(]/.test(command[index + 1] ?? "");
    if (gap) words.push("");
    else words[words.length - 1] += expands ? `${EXPANDS}$` : (quoted ?? single ?? bare);
  }
  return words.filter(Boolean);
}

/** @type {(text: string) => string} */
export function bodyOf(text) {
  const whole = text.replace(/\r\n?/g, "\n");
  const ahead = /** @type {RegExpExecArray} */ (CURL.exec(whole));
  let command = whole.slice(ahead.index + ahead[0].length);
  const isCmd = command.slice(0, 300).includes('^"');
  if (isCmd) command = command.replace(/\^\n|\^(.)/g, (_, kept) => kept ?? " ");
  const [words, here] = [wordsOf(command), HERE_DOCUMENT.exec(whole)];
  const flag = words.findIndex((word) => DATA_FLAG.test(word));
  let data = (flag >= 0 && (DATA_FLAG.exec(words[flag])?.[1] || words[flag + 1])) || "";
  if (isCmd) data = data.replaceAll(EXPANDS, "");
  if (/^(@-|\0\$\()/.test(data) && here) data = here[1] ? here[3] : unescaped(here[3]);
  else if (data.startsWith("@-"))
    throw new InputError("This curl command reads its body from a pipe. Paste the body itself.");
  const variable = /\0(\$[{(]?\w*[})]?)/.exec(data)?.[1];
  if (variable)
    throw new InputError(`The shell would fill in ${variable} in this curl command's body. Put its text there.`);
  // Windows PowerShell 5 needs its quotes escaped.
  if (/^\s*\{\s*\\"/.test(data)) data = data.replace(/(\\+)"/g, (_, run) => `${"\\".repeat(run.length >> 1)}"`);
  if (/^[“”„‘’]/.test(data))
    throw new InputError("This curl command has curly quotes, as a word processor types them.");
  if (!data.trimStart().startsWith("{"))
    throw new InputError("This curl command has no JSON body after -d. If that is in a file, open the file instead.");
  if (!data.trimEnd().endsWith("}"))
    throw new InputError(
      "This curl command's body ends too soon. An apostrophe inside '…' ends it: write that as '\\''.",
    );

  // What the command itself says: Gemini's model, Ollama's route, and that a bare prompt is no scenario.
  const address = words.filter((word) => !word.includes('"')).join(" "); // leaves out the JSON body
  const model = /\/models\/([\w.-]+):/.exec(address)?.[1];
  const isBare = !/"(messages|contents|input)"\s*:/.test(data);
  const isOllamas = /\/api\/(generate|chat)(?![\w/])/.test(address);
  const said = { model, raw: isOllamas ? false : undefined, stream: isBare ? null : undefined };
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
