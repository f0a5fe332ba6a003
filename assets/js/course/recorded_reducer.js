// The page's reducer, limited to what a course has recorded. Any other action is refused, and changes nothing.

import { run } from "../state/explore.js";
import { formOf } from "../state/form.js";
import { queuedRequests } from "../state/jobs.js";
import { cardOf, lessonOf } from "../state/lessons.js";
import { reduce } from "../state/reducer.js";
import { awaited } from "../state/requests.js";
import { stampOf, upTo } from "../state/values.js";
import {
  inRounds,
  positionsOf,
  shownReply,
  withInputs,
  withLook,
  withReply,
  withWorkspace,
  workspaceOf,
} from "../state/workspaces.js";
import { NOT_RECORDED } from "./recordings.js";
import { sliderSetOf, snappedToStop } from "./slider_stops.js";

/** @import {Action, State} from "../types.js" */
/** @typedef {Pick<import("./recordings.js").Recordings, "lacks">} Recorded */

const INCIDENTAL = ["opening", "explain", "parse", "jump", "biasNames"]; // the screen is whole without them
const UNREFUSABLE = ["answered", "resized", "problem", "closeNotice", "stop", "stopJob"];

/**
 * Open the scenario that a question is marked on, since a student cannot type it in here.
 * @type {(state: State) => State}
 */
function setUp(state) {
  const question = state.boot.course?.questions[lessonOf(state)?.id ?? ""];
  if (!question) return state;
  const { scenario, position } = question;
  const asked = withLook(inExplore(reduce(state, { name: "turn", by: 0 })), { stage: null });
  const next = withWorkspace({ ...asked, queued: [] }, { form: formOf(state.boot, scenario), explored: [] });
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

/** @type {(state: State) => State} */
const inExplore = (state) => withLook(withInputs(state, { tab: "explore" }), { whole: false });

/** @type {(state: State, action: Action) => State} */
function asAsked(state, action) {
  if (action.name === "edit") return snappedToStop(inExplore(state), action);
  if (action.name === "setUp") return setUp(state);
  if (action.name === "choose") return reduce(withLook(inExplore(state), { stage: null }), action);
  if (action.name === "grow") return reduce(withLook(tidied(state, action), { stage: null }), action);
  // Until another prompt's index has loaded, we cannot know what it lacks, so it opens with no stage selected.
  const next = reduce(tidied(state, action), action);
  const isElsewhere = workspaceOf(next).form.typed.prompt !== workspaceOf(state).form.typed.prompt;
  return isElsewhere && !["lesson", "turn"].includes(action.name) ? withLook(next, { stage: null }) : next;
}

/**
 * The state that the action asks for, and then the nearest alternatives to it.
 * @type {(state: State, action: Action) => Generator<State>}
 */
function* outcomes(state, action) {
  const asked = asAsked(state, action);
  yield asked;
  const reply = shownReply(state);
  if ((action.name === "measure" || action.tab === "lab") && reply) {
    const moved = (/** @type {number} */ position) =>
      reduce(withLook(state, { stage: null }), { name: "go", position });
    for (const position of upTo(positionsOf(state, reply))) yield reduce(moved(position), action);
  } else if (["run", "mask"].includes(action.name) && workspaceOf(state).form.unmasked) {
    yield* outcomes(withWorkspace(state, { form: { ...workspaceOf(state).form, unmasked: false } }), { name: "run" });
  } else if (action.name !== "stage") {
    for (const stage of new Set([cardOf(state)?.stage ?? null, null, sliderSetOf(state)?.stage ?? null])) {
      if (stage !== asked.inputs.look.stage) yield withLook(asked, { stage });
    }
  }
  if (action.name === "tab" && action.tab === "compare") {
    for (const source of Object.keys(state.boot.comparisons)) yield reduce(asked, { name: "comparison", source });
  }
}

/** @type {(recorded: Recorded, state: State) => string[]} */
const gaps = (recorded, state) =>
  Object.entries({ ...awaited(state), ...queuedRequests(state) })
    .filter(([slot, { event, data }]) => !INCIDENTAL.includes(slot) && recorded.lacks(event, data))
    .map(([, { event, data }]) => stampOf([event, data]));

/** @type {(recorded: Recorded, state: State, action: Action) => State | undefined} */
export function recordedOutcome(recorded, state, action) {
  const known = gaps(recorded, state);
  for (const next of outcomes(state, action)) {
    if (gaps(recorded, next).every((gap) => known.includes(gap))) return next;
  }
}

/** @type {(state: State) => string} */
function whyNot(state) {
  const lesson = lessonOf(state);
  const isAsked = lesson && !cardOf(state) && state.boot.course?.questions[lesson.id];
  const instead = isAsked ? "For this question, press “Set it up for me”." : "Use the controls that are not faded.";
  return `${NOT_RECORDED} This page has no model, and only replays what was recorded. ${instead}`;
}

/** @type {(recorded: Recorded) => typeof reduce} */
export const recordedReducer = (recorded) => (state, action) => {
  if (UNREFUSABLE.includes(action.name)) return reduce(state, action);
  if (action.name === "notRecorded") return { ...state, notice: { text: whyNot(state), wanted: state } };
  const next = recordedOutcome(recorded, state, action);
  if (next) return next.notice ? { ...next, notice: null } : next;
  const wanted = reduce(state, action.name === "setUp" ? { name: "stop" } : action);
  // A tab opens all the same, and says what it lacks.
  if (action.name === "tab") return { ...wanted, notice: null };
  return { ...reduce(state, { name: "stop" }), notice: { text: whyNot(state), wanted } };
};
