// An activity is a request that adds to the reply or its tree: Run, Step or Grow. This sends it, and applies its
// answer.

import { madeOwn } from "./editing.js";
import { movedTo, stopped } from "./explore.js";
import { scenarioOf } from "./form.js";
import { asQuery, screenData, showsTrace } from "./queries.js";
import { stampOf, union } from "./values.js";
import {
  branchesWith,
  freshReply,
  neededReply,
  replyTo,
  shownReply,
  typedRoot,
  viewOf,
  withForm,
  withReply,
  withWorkspace,
  workspaceOf,
} from "./workspaces.js";

/** @import {Answer, Explored, Query, Reply, Result, State} from "../types.js" */

/** @type {(state: State) => Explored} */
const subject = (state) => (!state.activity?.fresh && shownReply(state)) || freshReply(state);

/** @type {(state: State, slot: string, result: Result) => State} */
export const withResult = (state, slot, result) => ({ ...state, results: { ...state.results, [slot]: result } });

/** @type {(state: State) => Query | null} */
export const activityQuery = (state) =>
  asQuery(() => {
    const { activity } = state;
    if (!activity || showsTrace(state)) return null;
    if (activity.mode === "grow") return { event: "grow", data: viewOf(state, subject(state)) };
    if (activity.mode === "prompt") {
      return { event: "into_prompt", data: { view: viewOf(state, neededReply(state)), what: activity.what } };
    }
    if (activity.fresh) scenarioOf(state.boot, workspaceOf(state).form); // throws if a number is ambiguous
    return { event: "paint", data: { ...screenData(state, subject(state), activity.fresh), generate: activity.mode } };
  });

/**
 * The server may have extended the reply, or cut it back to what is still possible. Its screen is of the outcome.
 * @type {(state: State, before: Explored, screen: Reply) => State}
 */
export function painted(state, before, screen) {
  const { keep, add, position, open_end, rounds, round_starts, served } = screen;
  const tokens =
    keep === before.tokens.length && !add.length ? before.tokens : [...before.tokens.slice(0, keep), ...add];
  const reply = {
    ...before,
    tokens,
    position,
    open_end,
    rounds,
    ...(round_starts && { round_starts }),
    ...(served && { served }),
    grown: position === before.position ? before.grown : [],
  };
  const data = screenData(state, reply);
  const result = {
    stamp: stampOf(["paint", data]),
    data,
    reply: { ...screen, keep: tokens.length, add: [], served: null },
  };
  const cut = keep < before.tokens.length && {
    branches: branchesWith(state, before),
    forced: before.forced.filter((place) => place < keep),
    borrowed: Math.min(before.borrowed, keep),
  };
  return withReply(withResult(state, "screen", result), { ...reply, ...cut });
}

/**
 * What the report on a changed prompt describes.
 * @type {(state: State) => string}
 */
export const promptStamp = (state) => stampOf([workspaceOf(state).form, shownReply(state)?.position]);

/** @type {(state: State, before: Explored, answer: Reply) => State} */
function prompted(state, before, answer) {
  const own = withWorkspace(madeOwn(state), { exampleLimit: null });
  const typed = withForm(own, { typed: { ...workspaceOf(own).form.typed, prompt: answer.prompt } });
  const root = typedRoot(typed);
  const next = withReply(typed, { ...before, root, branches: branchesWith(typed, replyTo(typed, root)) });
  return withResult(next, "prompt", { stamp: promptStamp(next), reply: answer });
}

/** @type {(state: State, answer: Answer) => State} */
export function activityAnswered(state, answer) {
  const [{ activity }, before] = [state, subject(state)];
  if (!activity) return state;
  if ("error" in answer) {
    const isRun = !["grow", "prompt"].includes(activity.mode);
    const why = isRun ? { refusal: { form: workspaceOf(state).form, error: answer.error } } : { problem: answer.error };
    return { ...stopped(state), ...why, queued: [] };
  }
  if (activity.mode === "grow")
    return withReply(stopped(state), { ...before, grown: [...before.grown, ...answer.tails] });
  if (activity.mode === "prompt") return prompted(stopped(state), before, answer);

  const ran = union(activity.ran, answer.ran);
  const [next, steps] = [painted({ ...state, ran }, before, answer), (activity.steps ?? 1) - 1];
  if (!answer.done && (activity.mode !== "step" || steps)) {
    return { ...next, activity: { ...activity, fresh: false, steps: Math.max(1, steps), ran } };
  }
  const rested = activity.rest === undefined ? next : movedTo(next, shownReply(next) ?? before, activity.rest);
  return { ...rested, activity: null, opening: false };
}
