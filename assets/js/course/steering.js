// The page's own reducer, kept on recorded ground. What would leave it is refused, and the page stays as it was.

import { run } from "../state/explore.js";
import { formOf } from "../state/form.js";
import { cardOf, lessonOf } from "../state/lessons.js";
import { numberOrText } from "../state/numbers.js";
import { reduce } from "../state/reducer.js";
import { awaited } from "../state/requests.js";
import { upTo } from "../state/values.js";
import { inRounds, positionsOf, shownReply, withLook, withReply, withWork, workOf } from "../state/works.js";
import { NOT_RECORDED } from "./library.js";

/** @import {Action, State} from "../types.js" */
/** @typedef {Pick<import("./library.js").Library, "lacks">} Recorded */

const INCIDENTAL = ["opening", "explain", "parse", "jump", "biasNames"]; // the screen is whole without them
const UNREFUSABLE = ["answered", "resized", "problem", "closeNotice", "stop", "stopJob"];

/**
 * The recorded values of each slider that can move here.
 * @type {(state: State) => Record<string, number[]>}
 */
export const dialsOf = ({ boot, inputs }) => boot.course?.dials[inputs.open] ?? {};

/**
 * A slider goes to its nearest stop, the others go back, and the reply is the one that this setting wrote.
 * @type {(state: State, action: Action) => State}
 */
function dialled(state, action) {
  const { boot, inputs, activity } = state;
  const [stops, wanted] = [dialsOf(state)[action.field], numberOrText(String(action.value), false)];
  if (!stops) return reduce(state, action);
  if (typeof wanted !== "number") return state;
  const [stop] = stops.toSorted((one, other) => Math.abs(one - wanted) - Math.abs(other - wanted));
  const [, lesson, card] = /^lesson\/(.*)\/(\d+)$/.exec(inputs.open) ?? [];
  const own = boot.examples[inputs.open] ?? boot.lessons.find(({ id }) => id === lesson)?.cards[Number(card) - 1];
  const reset = withWork(state, { form: formOf(boot, own.scenario), explored: [] });
  const [next, reply] = [reduce(reset, { ...action, value: String(stop) }), shownReply(state)];
  if (workOf(next).form.typed[action.field] === workOf(state).form.typed[action.field]) return state;
  return run(next, reply && !inRounds(state, reply.root) ? reply.position : activity?.rest);
}

/**
 * Open the scenario that a question is marked on, since a student cannot type it in here.
 * @type {(state: State) => State}
 */
function setUp(state) {
  const question = state.boot.course?.questions[lessonOf(state)?.id ?? ""];
  if (!question) return state;
  const { scenario, position } = question;
  const next = reduce(withLook(state, { stage: null }), { name: "openScenario", scenario });
  return run(next, inRounds(next, scenario) && !position ? undefined : position);
}

/**
 * One node of the tree is open at a time.
 * @type {(state: State, action: Action) => State}
 */
function tidied(state, { name }) {
  const reply = shownReply(state);
  const keeps = ["look", "type", "tab", "turn", "lesson", "undo", "redo"].includes(name) || !reply?.expanded.length;
  return !reply || keeps ? state : withReply(state, { ...reply, expanded: [], selected: null });
}

/** @type {(state: State, action: Action) => State} */
function asAsked(state, action) {
  if (action.name === "edit") return dialled(state, action);
  if (action.name === "setUp") return setUp(state);
  if (action.name === "choose") return reduce(withLook(state, { stage: null }), action);
  const { id, page } = (action.name === "link" && action.link.lesson) || {};
  if (id) return reduce(reduce(state, { name: "lesson", id }), { name: "turn", by: Number(page) || 0 });
  return reduce(tidied(state, action), action);
}

/**
 * What the action asks for, and then the things nearest to that.
 * @type {(state: State, action: Action) => Generator<State>}
 */
function* outcomes(state, action) {
  const asked = asAsked(state, action);
  yield asked;
  const reply = shownReply(state);
  if (action.name === "tab" && action.tab === "lab" && reply) {
    const moved = (/** @type {number} */ position) =>
      reduce(withLook(state, { stage: null }), { name: "go", position });
    for (const position of upTo(positionsOf(state, reply))) yield reduce(moved(position), action);
  } else if (["run", "mask"].includes(action.name) && workOf(state).form.unmasked) {
    yield* outcomes(withWork(state, { form: { ...workOf(state).form, unmasked: false } }), { name: "run" });
  } else if (action.name !== "stage") {
    for (const stage of new Set([cardOf(state)?.stage ?? null, null])) {
      if (stage !== asked.inputs.look.stage) yield withLook(asked, { stage });
    }
  }
  if (action.name === "tab" && action.tab === "compare") {
    for (const source of Object.keys(state.boot.comparisons)) yield reduce(asked, { name: "comparison", source });
  }
}

/** @type {(recorded: Recorded, state: State) => string[]} */
const gaps = (recorded, state) =>
  Object.entries(awaited(state))
    .filter(([slot, { event, data }]) => !INCIDENTAL.includes(slot) && recorded.lacks(event, data))
    .map(([, { stamp }]) => stamp);

/** @type {(recorded: Recorded, state: State, action: Action) => State | undefined} */
export function recordedOutcome(recorded, state, action) {
  const known = gaps(recorded, state);
  for (const next of outcomes(state, action)) {
    if (gaps(recorded, next).every((gap) => known.includes(gap))) return next;
  }
}

/** @type {(recorded: Recorded) => typeof reduce} */
export const steered = (recorded) => (state, action) => {
  if (UNREFUSABLE.includes(action.name)) return reduce(state, action);
  const next = recordedOutcome(recorded, state, action);
  if (next) return next.notice ? { ...next, notice: null } : next;
  const wanted = reduce(state, action.name === "setUp" ? { name: "stop" } : action);
  // A tab opens all the same, and says what it lacks.
  if (action.name === "tab") return { ...wanted, notice: null };
  return { ...reduce(state, { name: "stop" }), notice: { text: NOT_RECORDED, wanted } };
};
