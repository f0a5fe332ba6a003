// What the page needs from the server follows from its state. A result is current while its stamp is the one needed.

import { auditInputs } from "./audit_inputs.js";
import { constraintOf, scenarioOf } from "./form.js";
import { attempt, InputError, memoised, stampOf } from "./values.js";
import {
  currentReply,
  hidden,
  inRounds,
  isAtEndpoint,
  shownBranches,
  shownReply,
  typedRoot,
  viewOf,
  viewWithoutSampling,
  workspaceOf,
} from "./workspaces.js";

/** @import {Explored, Problem, Query, Reply, Request, State} from "../types.js" */

const TYPING_PAUSE = 350;

/** @type {(state: State) => boolean} */
export const showsTrace = ({ inputs }) => Boolean(inputs.trace) && inputs.tab === "explore";

/** @type {(state: State, reply: Explored, isFresh?: boolean) => {view: object, width?: number}} */
export function screenData(state, reply, isFresh = false) {
  const { look, typed } = state.inputs;
  const whole = viewOf(state, reply);
  // Once a sampled reply has begun, its tokens hold the forced ones, which need not be checked at each repaint.
  const isBegun = !inRounds(state, reply.root) && !isFresh;
  const scenario = isBegun ? { ...whole.scenario, path: [] } : whole.scenario;
  const view = { ...whole, scenario, stage: look.stage, follow: String(typed.follow), hide: hidden(state) };
  return look.stage ? { view, width: Math.max(240, Math.min(4000, state.width - 30)) } : { view };
}

/**
 * The reply that Explore is showing, for the panels that are asked for apart from its screen.
 * @type {(state: State) => Explored | undefined}
 */
const explored = (state) => (state.inputs.tab === "explore" && !showsTrace(state) ? shownReply(state) : undefined);

/** @type {(state: State) => Explored | undefined} */
const wholeReply = (state) => (hidden(state) === "nothing" && !state.activity ? explored(state) : undefined);

/** @type {(state: State, reply: Explored | undefined) => reply is Explored} */
const isMasked = (state, reply) => Boolean(reply?.root.constraint && !reply.unmasked && !inRounds(state, reply.root));

/** @type {Record<string, (state: State) => Request | null | undefined | false>} */
const QUERIES = {
  opening: (state) => state.opening && { event: "opening", data: null },
  screen(state) {
    const reply = shownReply(state);
    return reply && !showsTrace(state) && { event: "paint", data: screenData(state, reply) };
  },
  map(state) {
    const reply = state.inputs.look.whole ? wholeReply(state) : undefined;
    if (!reply || inRounds(state, reply.root) || isAtEndpoint(reply.root)) return null;
    return {
      event: "whole_reply",
      data: {
        ...viewWithoutSampling(state, reply),
        branches: shownBranches(state, reply.branches),
        position: reply.position,
      },
    };
  },
  text(state) {
    const reply = state.inputs.look.plain && hidden(state) === "nothing" && shownReply(state);
    return reply && { event: "reply_text", data: viewWithoutSampling(state, reply) };
  },
  explain(state) {
    const reply = explored(state);
    if (!isMasked(state, reply) || hidden(state) === "this") return null;
    return { event: "explain", data: viewWithoutSampling(state, reply, reply.position) };
  },
  parse(state) {
    const reply = wholeReply(state);
    return isMasked(state, reply) && { event: "parse", data: viewWithoutSampling(state, reply) };
  },
  jump(state) {
    const reply = wholeReply(state);
    if (!isMasked(state, reply) || !reply.root.strategy.jump_forward || !state.results.screen?.reply?.done) return null;
    const { scenario, tokens, forced, borrowed } = viewOf(state, reply);
    return { event: "compare_jump", data: { scenario, tokens, forced, borrowed }, polls: true };
  },
  detect(state) {
    const [reply, text] = [wholeReply(state), state.inputs.typed["marked-text"]];
    if (!reply || !text || !state.results.screen?.reply?.panels.watermark) return null;
    const { scenario, tokens, unmasked } = viewOf(state, reply);
    return { event: "detect", data: { view: { scenario, tokens, unmasked }, text }, delay: 100 };
  },
  call(state) {
    if (!state.inputs.look.call) return null;
    const { form } = workspaceOf(state);
    return { event: "generate_call", data: { scenario: scenarioOf(state.boot, form), unmasked: form.unmasked } };
  },
  gammas(state) {
    const [reply, kept] = [currentReply(state), state.inputs.corrector];
    if (!reply || !kept || state.activity || isAtEndpoint(reply.root)) return null;
    const view = { ...viewWithoutSampling(state, reply), position: reply.position, open_end: reply.open_end };
    return { event: "gammas", data: { view, corrector: kept.corrector } };
  },
  promptTokens(state) {
    const { model, prompt, chat, history, chat_template_kwargs, examples } = typedRoot(state);
    const { token_healing, prefill } = typedRoot(state);
    const healed = token_healing && !prefill && { token_healing };
    const data = { model, prompt, chat, history, chat_template_kwargs, examples, ...healed };
    return state.inputs.look.promptTokens && { event: "prompt_tokens", data };
  },
  validate(state) {
    const constraint = constraintOf(workspaceOf(state).form.typed, "constraint");
    return constraint && { event: "validate", data: constraint, delay: currentReply(state) ? 0 : TYPING_PAUSE };
  },
  tryText(state) {
    const { constraint, model } = typedRoot(state);
    const data = { constraint, model, text: state.inputs.typed["try-text"] };
    return state.inputs.look.tryText && constraint && { event: "try_text", data, delay: 100 };
  },
  biasNames(state) {
    const [{ biases, typed }, query] = [workspaceOf(state).form, state.inputs.typed["bias-query"]];
    const data = { model: typed.model, ids: Object.keys(biases).map(Number), query };
    return Boolean(query || data.ids.length) && { event: "tokens", data };
  },
  differences({ inputs: { tab, compare, typed } }) {
    const data = { variants: compare.variants, questions: typed.questions, answer: String(typed.answer).trim() };
    return tab === "compare" && compare.variants.length > 0 && { event: "differences", data };
  },
  cases(state) {
    const { tab, typed } = state.inputs;
    if (tab !== "audit" || !String(typed.cases).trim()) return null;
    return { event: "cases", data: auditInputs(state), delay: TYPING_PAUSE };
  },
  questions({ inputs: { tab, compare, typed } }) {
    const data = { variants: compare.variants, questions: typed.questions, answer: String(typed.answer).trim() };
    const isAsked = Boolean(typed.questions) && compare.variants.length > 0;
    return tab === "compare" && isAsked && { event: "questions", data, delay: TYPING_PAUSE };
  },
  lessonText({ boot, inputs: { lesson } }) {
    const card = boot.lessons.find(({ id }) => id === lesson?.id)?.cards[(lesson?.page ?? 0) - 1];
    return lesson && card && { event: "lesson_card", data: { lesson: lesson.id, card: lesson.page - 1 } };
  },
  verdict({ inputs: { lesson, look, typed } }) {
    const isChecked = lesson && look.checked === typed["lesson-answer"];
    return isChecked && { event: "lesson_answer", data: { lesson: lesson.id, answer: look.checked } };
  },
};

export const SLOTS = Object.keys(QUERIES);

/** @type {(make: () => Request | null | undefined | false) => Query | null} */
export function asQuery(make) {
  const request = attempt(make);
  if (request instanceof InputError) return { event: "", data: null, stamp: request.message, problem: request.problem };
  return request ? { ...request, stamp: stampOf([request.event, request.data]) } : null;
}

/** @type {(state: State) => Record<string, Query | null>} */
export const needed = memoised((state) =>
  Object.fromEntries(SLOTS.map((slot) => [slot, asQuery(() => QUERIES[slot](state))])),
);

/** @type {(state: State, slot: string) => "unneeded" | "pending" | "current" | "failed"} */
export function statusOf(state, slot) {
  const [query, result] = [needed(state)[slot], state.results[slot]];
  if (!query) return "unneeded";
  if (query.problem || result?.failed?.stamp === query.stamp) return "failed";
  return result?.stamp === query.stamp ? "current" : "pending";
}

/** @type {(state: State, slot: string) => Reply | undefined} */
export const currentResult = (state, slot) =>
  statusOf(state, slot) === "current" ? state.results[slot].reply : undefined;

/** @type {(state: State, slot: string) => Problem | undefined} */
export function failureOf(state, slot) {
  if (statusOf(state, slot) !== "failed") return undefined;
  return needed(state)[slot]?.problem ?? state.results[slot].failed?.error;
}
