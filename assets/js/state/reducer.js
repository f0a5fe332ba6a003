// The page's one state, and the one pure function that changes it.

import { AUDIT, AUDIT_LOOKS, backFromCase, casesTyped } from "./audit.js";
import { CHAIN } from "./chain.js";
import { modelChosen } from "./change_model.js";
import { COMPARE, followSidebar } from "./compare.js";
import { CONVERSATION } from "./conversation.js";
import { withSmallerDraft } from "./draft_model.js";
import { EARLIER } from "./earlier_results.js";
import { EDITING, edited } from "./editing.js";
import { EXCHANGE, TABS } from "./exchange.js";
import { BRANCHING, ensureReply, MOVES, stopped } from "./explore.js";
import { IMPORT } from "./import_request.js";
import {
  beginQueued,
  JOB_ACTIONS,
  measureIfShown,
  queue,
  withCutOffJobsResumed,
  withEarlierResults,
  withRedrawsRetried,
} from "./jobs.js";
import { answerTyped, LESSONS, lessonOf, withCardsJobs } from "./lessons.js";
import { answered } from "./requests.js";
import { withNewSettings } from "./stored.js";
import { SWITCHING } from "./switching.js";
import { afterEditInTour, TOUR } from "./tour.js";
import { attempt, InputError } from "./values.js";
import { exampleWorkspace, opened, shownReply, withInputs, withLook, withTyped } from "./workspaces.js";

/** @import {Action, Boot, Handlers, Look, State, Stored} from "../types.js" */

const UNDO_STEPS = 100;

/** @type {Look} */
const LOOK = {
  more: false,
  presenting: false,
  controls: false,
  revealed: false,
  stage: null,
  whole: false,
  zoom: null,
  plain: false,
  sheet: "",
  anchor: "tree",
  help: "",
  checked: null,
  promptTokens: false,
  tryText: false,
  call: false,
  pasting: false,
};

/**
 * @param {Boot} boot
 * @param {string} visit
 * @param {Stored | null} [saved] What the browser has kept from an earlier page.
 * @returns {State}
 */
export function initialState(boot, visit, saved) {
  const { inputs: stored, jobs = {}, earlierJobs = [] } = saved ?? {};
  /** @type {State} */
  let state = {
    boot,
    inputs: {
      tab: TABS[0],
      open: "",
      workspaces: {},
      compare: { source: "", variants: [], own: [], kept: [] },
      lesson: null,
      answers: {},
      trace: null,
      corrector: null,
      ...stored,
      typed: { ...boot.inputs, ...stored?.typed },
      look: { ...LOOK, ...stored?.look },
    },
    history: { past: [], future: [], typing: "" },
    activity: null,
    playing: false,
    opening: !stored,
    commands: [],
    results: {},
    jobs,
    earlierJobs,
    queued: [],
    refused: [],
    refusal: null,
    interrupted: null,
    problem: null,
    busy: {},
    notice: null,
    width: 900,
    visit,
    started: 0,
  };
  state.inputs = withNewSettings(boot, state.inputs);
  const [[first, { scenario }]] = Object.entries(boot.examples);
  if (!state.inputs.open) state = opened(state, first, exampleWorkspace(state, scenario));
  if (!lessonOf(state)) state = withInputs(state, { lesson: null });
  state = withCardsJobs(measureIfShown(resumed(state)));
  return { ...state, queued: state.queued.filter((slot) => !jobs[slot]) };
}

/**
 * A reply from before an edit stays on screen, as out of date, until the visitor runs again.
 * @type {(state: State) => State}
 */
const resumed = (state) => (shownReply(state) ? stopped(state) : ensureReply(state));

/** @type {(state: State, tab: string) => State} */
function onTab(state, tab) {
  const next = withLook(withInputs(tab === "audit" ? backFromCase(state) : state, { tab }), { sheet: "" });
  return tab === "compare" ? followSidebar(next) : measureIfShown(next);
}

/** @type {(from: "past" | "future", to: "past" | "future") => Handlers[string]} */
const timeTravel = (from, to) => (state) => {
  const { history, inputs } = state;
  const earlier = history[from].at(-1);
  if (!earlier) return state;
  const moved = { ...history, [from]: history[from].slice(0, -1), [to]: [...history[to], inputs], typing: "" };
  return resumed({ ...state, inputs: { ...earlier, look: inputs.look }, history: moved, commands: [], queued: [] });
};

/**
 * Each of these is a step of Undo.
 * @type {Handlers}
 */
const CHANGES = {
  ...EDITING,
  ...SWITCHING,
  ...CHAIN,
  ...BRANCHING,
  ...COMPARE,
  ...AUDIT,
  ...EARLIER,
  ...LESSONS,
  ...TOUR,
  ...EXCHANGE,
  ...IMPORT,
  ...CONVERSATION,
  edit(state, { field, value }) {
    const next = field === "model" ? modelChosen(state, value) : edited(state, field, value);
    return afterEditInTour(state, field === "strategy" ? withSmallerDraft(next) : next, field);
  },
  type(state, { field, value }) {
    if (field === "cases") return casesTyped(state, value);
    const next = withTyped(state, { [field]: value });
    return field === "lesson-answer" ? answerTyped(next) : next;
  },
};

/** @type {Handlers} */
const HANDLERS = {
  ...CHANGES,
  ...MOVES,
  ...JOB_ACTIONS,
  ...AUDIT_LOOKS,
  answered,
  undo: timeTravel("past", "future"),
  redo: timeTravel("future", "past"),
  tab: (state, { tab }) => onTab(state, tab),
  look: (state, { change }) => withLook(state, change),
  resized: (state, { width }) => ({ ...state, width }),
  problem: (state, { problem }) => ({ ...state, problem }),
  closeNotice: (state) => ({ ...state, notice: null }),
  retry: (state) => withCutOffJobsResumed({ ...state, ...state.interrupted }),
  measure: (state) => onTab(state, "lab"),
  groupBy: (state, { field }) => queue(edited(state, "group-by", field), "measure"),
  leaveOutEnd: (state) => queue(withTyped(state, { "end-token": "left out" }), "measure"),
  measureAt: (state, action) => queue(MOVES.go(state, action), "measure"),
};

/**
 * After any action by the visitor, clear the passing message, and retry what failed through no fault of theirs.
 * @type {(state: State) => State}
 */
function withErrorsCleared(state) {
  const results = Object.entries(state.results).map(([slot, { failed, ...result }]) => [
    slot,
    failed?.error.kind === "input" ? { ...result, failed } : result,
  ]);
  return withRedrawsRetried({ ...state, results: Object.fromEntries(results), problem: null });
}

/** @type {(state: State, action: Action) => boolean} */
function isUndoStep({ activity }, { name, slot }) {
  if (name !== "answered") return name in CHANGES && name !== "commit";
  if (slot !== "activity") return slot === "command" || slot === "train";
  return activity?.fresh ? Boolean(activity.asked) : ["grow", "prompt"].includes(activity?.mode ?? "");
}

/**
 * Keys typed into one field, or one drag, are a single step, until the visitor does anything else.
 * @type {(before: State, after: State, action: Action) => State}
 */
function recorded({ inputs, history }, after, action) {
  const typing = action.field ?? (action.name === "reorder" ? action.name : "");
  const past = typing && typing === history.typing ? history.past : [...history.past, inputs].slice(-UNDO_STEPS);
  return { ...after, history: { past, future: [], typing } };
}

/** @type {(action: Action) => boolean} */
export const isByVisitor = ({ name }) => !["answered", "resized", "tick"].includes(name);

/** @type {(state: State, action: Action) => State} */
export function reduce(state, action) {
  const byVisitor = isByVisitor(action);
  let next = attempt(() => HANDLERS[action.name](byVisitor ? withErrorsCleared(state) : state, action));
  if (next instanceof InputError) return { ...state, problem: next.problem };
  const losesTree =
    byVisitor && action.name in MOVES && shownReply(state)?.grown.length && !shownReply(next)?.grown.length;
  if (next.inputs !== state.inputs && (losesTree || isUndoStep(state, action))) next = recorded(state, next, action);
  else if (byVisitor && !(action.name in CHANGES)) next = { ...next, history: { ...next.history, typing: "" } };
  if (next.opening && (next.inputs.open !== state.inputs.open || !next.activity)) next = { ...next, opening: false };
  if (byVisitor && next.interrupted) next = { ...next, interrupted: null };
  if (byVisitor && next.refusal && next.refusal.error.kind !== "input") next = { ...next, refusal: null };
  return beginQueued(withEarlierResults(next));
}
