// Typing in the sidebar, and what an edit does to the reply on screen and to Max tokens.

import { cutAt, ensureReply, started, stopped } from "./explore.js";
import { constraintOf, read, samplingOf, specOf, written } from "./form.js";
import { numberOrText } from "./numbers.js";
import { same } from "./values.js";
import {
  currentReply,
  inRounds,
  isOwn,
  limitInputs,
  openedAsNew,
  typedRoot,
  withForm,
  withInputs,
  withReply,
  withWorkspace,
  workspaceOf,
} from "./workspaces.js";

/** @import {Constraint, Form, Handlers, State, Typed} from "../types.js" */

const SCENARIO_TEXT = /^(model|prompt|chat|system|chat_template_kwargs|stop|prefill|token_healing|constraint)\b/;

/**
 * Text typed over an example makes it the visitor's own, so that both stay in the menu.
 * @type {(state: State) => State}
 */
export const madeOwn = (state) => (isOwn(state.inputs.open) ? state : openedAsNew(state, workspaceOf(state)));

/** @type {(state: State) => unknown} */
function shapeOfRounds(state) {
  const { form } = workspaceOf(state);
  const { uses } = state.boot.strategies[typedRoot(state).strategy.kind];
  const order = form.order.filter((name) => uses.includes(name));
  return [form.typed.max_tokens, form.typed.seed, samplingOf(state.boot, form, undefined, order)];
}

/**
 * A request's own messages repeat its earlier turns. Once those are edited, the old text must not go into a link.
 * @type {(form: Form, change: Partial<Form>) => Partial<Form>}
 */
function withoutOldTurns({ request_fields, typed, turns }, change) {
  const isEdited = !same([typed.system, turns], [(change.typed ?? typed).system, change.turns ?? turns]);
  if (!isEdited || !request_fields) return change;
  const kept = Object.entries(request_fields).filter(([name]) => name !== "messages");
  return { request_fields: Object.fromEntries(kept), ...change };
}

/**
 * Apply an edit. A sampled reply is only filtered again, but a strategy that works in rounds must run again.
 * @type {(state: State, change: Partial<Form>) => State}
 */
export function changed(state, change) {
  const next = withInputs(withForm(state, withoutOldTurns(workspaceOf(state).form, change)), { trace: null });
  if (!same(typedRoot(state), typedRoot(next))) return stopped(next);
  const reply = currentReply(next);
  if (!reply || !inRounds(next, reply.root) || same(shapeOfRounds(state), shapeOfRounds(next))) return next;
  return started(withReply(next, { ...reply, rounds: 0, position: 0 }), { mode: "run" });
}

/**
 * Whether pasted text is a JSON Schema. No Lark or GBNF grammar starts like this.
 * @type {(source: string, typed: Typed) => boolean}
 */
const isSchema = (source, typed) =>
  ["lark", "gbnf"].includes(String(typed["constraint.kind"])) &&
  /^\s*(```\w*\s*)?(\{\s*"|(type: *object|openapi:|\$schema:))/.test(source);

/**
 * A token limit under which a reply can usually finish, as `Constraint.default_max_tokens` has it.
 * @type {(state: State, constraint: Constraint | null) => number}
 */
function defaultMaxTokens({ boot: { blank, limits } }, constraint) {
  const isJson = constraint?.kind === "json_schema";
  if (!constraint || !(isJson || constraint.after)) return Number(blank.max_tokens);
  const free = constraint.after ? Number(constraint.free_tokens ?? limits.free) || 0 : 0;
  const size = isJson ? [...constraint.source.replace(/[ \t\r\n]/g, "")].length : 0;
  return Math.min(limits.tokens, Math.max(limits.generous, Math.floor(size / 2)) + free);
}

/** @type {(state: State, field: string, value: string | boolean) => State} */
export function edited(state, field, value) {
  const spec = specOf(state.boot, field);
  const isText = SCENARIO_TEXT.test(field) || ["constraint", "text", "json"].includes(spec?.kind ?? "");
  let next = isText ? madeOwn(state) : state;
  const { form, exampleLimit, ownLimit } = workspaceOf(next);
  // A number is shown as it was read.
  const typed = { ...form.typed, [field]: spec?.kind === "number" ? written(spec, read(spec, value)) : value };
  if (field === "max_tokens") next = withWorkspace(next, { exampleLimit: null, ownLimit: true });
  if (field === "constraint" && isSchema(String(value), typed)) typed["constraint.kind"] = "json_schema";
  const usual = String(state.boot.blank.max_tokens);
  const example =
    exampleLimit ?? (!ownLimit && form.typed.max_tokens === usual && { text: limitInputs(form.typed), limit: usual });
  if (example && /^(prompt|constraint)\b/.test(field)) {
    const enough = Math.max(Number(example.limit), defaultMaxTokens(state, constraintOf(typed, "constraint")));
    typed.max_tokens = same(limitInputs(typed), example.text) ? example.limit : String(enough);
    next = withWorkspace(next, { exampleLimit: example });
  }
  next = changed(next, { typed });
  return field === "max_tokens" ? withinLimit(next) : next;
}

/**
 * A reply that is longer than Max tokens is cut there, and stays whole as a branch.
 * @type {(state: State) => State}
 */
function withinLimit(state) {
  const [reply, limit] = [currentReply(state), numberOrText(String(workspaceOf(state).form.typed.max_tokens), true)];
  if (!reply || inRounds(state, reply.root) || !Number.isInteger(limit) || Number(limit) < 1) return state;
  const length = Math.max(Number(limit), reply.root.path.length);
  return length < reply.tokens.length
    ? cutAt(state, reply, length, { position: Math.min(reply.position, length - 1) })
    : state;
}

/** @type {Handlers} */
export const EDITING = {
  /** A strategy's control was left, or its choice made. */
  commit: (state) => (state.activity ? state : ensureReply(state)),
  useCorrector: (state) => ensureReply(changed(madeOwn(state), { corrector: state.inputs.corrector?.corrector })),
  heal: (state) => ensureReply(edited(state, "token_healing", true)),
  dropCorrector: (state) => changed(state, { corrector: undefined }),
  dropExamples: (state) => changed(state, { examples: undefined }),
  clearPath: (state) => changed(state, { path: { model: "", tokens: [] } }),
};
