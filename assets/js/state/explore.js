// What a click in Explore does to the reply on screen.

import { same, sharedLength, startsWith, upTo } from "./values.js";
import {
  blankReply,
  branchesWith,
  currentReply,
  inRounds,
  positionsOf,
  replyTo,
  shownBranches,
  shownReply,
  typedRoot,
  withLook,
  withPlainStrategy,
  withReply,
  withWorkspace,
  workspaceOf,
} from "./workspaces.js";

/** @import {Action, Activity, Explored, Handlers, State, Tokens} from "../types.js" */

/** @type {(state: State) => State} */
export const stopped = (state) => ({ ...state, activity: null, playing: false });

/** @type {(state: State, activity: Activity) => State} */
export const started = (state, activity) => ({
  ...withLook(state, { revealed: false }),
  activity,
  playing: false,
  refusal: null,
});

/** @type {(state: State, rest?: number) => State} */
export const run = (state, rest) => started(state, { mode: "run", fresh: true, rest });

/**
 * Run, unless there is a reply to show already.
 * @type {(state: State) => State}
 */
export function ensureReply(state) {
  const reply = currentReply(state);
  if (reply && positionsOf(state, reply)) return withLook(stopped(state), { revealed: false });
  const example = state.boot.examples[state.inputs.open]; // its position means nothing to another strategy
  return run(state, example?.scenario.strategy.kind === typedRoot(state).strategy.kind ? example.position : undefined);
}

/** @type {(state: State, reply: Explored, position: number) => State} */
export function movedTo(state, reply, position) {
  const place = Math.max(0, Math.min(position, positionsOf(state, reply) - 1));
  if (place === reply.position) return withReply(state, { ...reply, selected: null });
  return withLook(withReply(state, { ...reply, position: place, selected: null, grown: [] }), { revealed: false });
}

/** @type {(state: State, reply: Explored, change: Partial<Explored>) => State} */
function branched(state, reply, change) {
  const left = { ...reply, branches: branchesWith(state, reply), open_end: false, selected: null, grown: [] };
  return withLook(withReply(stopped(state), { ...left, ...change }), { revealed: false });
}

/** @type {(state: State, reply: Explored, length: number, change: Partial<Explored>) => State} */
export function cutAt(state, reply, length, change) {
  const [tokens, forced] = [reply.tokens.slice(0, length), reply.forced.filter((place) => place < length)];
  return branched(state, reply, { tokens, forced, borrowed: Math.min(reply.borrowed, length), ...change });
}

/** @type {(state: State) => boolean} */
export function isAtEnd(state) {
  const [reply, { data, reply: screen }] = [currentReply(state), state.results.screen ?? {}];
  const drawn = reply && screen?.done && same(data.view.tokens, reply.tokens);
  return Boolean(drawn && reply.position >= positionsOf(state, reply) - 1);
}

/** @type {(state: State) => State} */
function step(state) {
  const [reply, { activity }] = [currentReply(state), state];
  if (activity?.mode === "step") return { ...state, activity: { ...activity, steps: (activity.steps ?? 1) + 1 } };
  if (!reply) return started(state, { mode: "step", fresh: true, asked: true });
  if (reply.position < positionsOf(state, reply) - 1) return movedTo(stopped(state), reply, reply.position + 1);
  return started(withReply(state, { ...reply, selected: null }), { mode: "step" });
}

/**
 * The server's markup names a node by where it leaves the reply, so that it does not grow with the reply.
 * @type {(reply: Explored, action: Action) => Tokens}
 */
const pathOf = (reply, { at, tail }) => [...reply.tokens.slice(0, at), ...tail];

/** @type {(state: State, reply: Explored, path: Tokens) => Tokens[]} */
const expandedAt = ({ boot }, reply, path) =>
  [...reply.expanded.filter((known) => !same(known, path)), path].slice(-boot.limits.expansions);

/** @type {(handle: (state: State, reply: Explored, action: Action) => State) => Handlers[string]} */
const onReply = (handle) => (state, action) => {
  const reply = shownReply(state);
  return reply && !state.activity?.fresh ? handle(state, reply, action) : state;
};

const restore = onReply((state, reply, { branch, position }) => {
  const tried = shownBranches(state, reply.branches)[branch];
  return tried ? branched(state, reply, { ...tried, position: Math.min(position, tried.tokens.length - 1) }) : state;
});

const go = onReply((state, reply, { position }) => movedTo(stopped(state), reply, position));

/** @type {Handlers} */
export const MOVES = {
  go,
  back: onReply((state, reply) => movedTo(stopped(state), reply, reply.position - 1)),
  step,
  stop: stopped,
  play(state) {
    const reply = currentReply(state);
    return { ...(reply && isAtEnd(state) ? movedTo(state, reply, 0) : step(stopped(state))), playing: true };
  },
  tick(state) {
    if (!state.playing || state.activity) return state;
    return isAtEnd(state) ? stopped(state) : { ...step(state), playing: true };
  },
  /** A step that is on its way is not lost, and arrives revealed. */
  reveal: (state) => withLook({ ...state, playing: false }, { revealed: true }),
  run: (state) => started(state, { mode: "run", fresh: true, asked: true }),
  select: onReply((state, reply, action) => {
    const path = pathOf(reply, action);
    const expanded = startsWith(reply.tokens, path) ? reply.expanded : expandedAt(state, reply, path);
    return withLook(withReply(state, { ...reply, selected: path, expanded }), { anchor: "tree" });
  }),
  why: onReply((state, reply, action) =>
    withLook(withReply(state, { ...reply, selected: pathOf(reply, action) }), { anchor: "chart" }),
  ),
  deselect: onReply((state, reply) => (reply.selected ? withReply(state, { ...reply, selected: null }) : state)),
  expand: onReply((state, reply, action) =>
    withReply(state, { ...reply, expanded: expandedAt(state, reply, pathOf(reply, action)) }),
  ),
  fold: onReply((state, reply, action) => {
    const expanded = reply.expanded.filter((known) => !startsWith(known, pathOf(reply, action)));
    return withReply(state, { ...reply, selected: null, expanded });
  }),
  grow: onReply((state, reply) =>
    started(withLook(withReply(state, { ...reply, selected: null }), { whole: false }), { mode: "grow" }),
  ),
  /** Those on screen go to the back of the list, so that each press shows others. */
  otherBranches: onReply((state, reply) => {
    const shown = shownBranches(state, reply.branches);
    return withReply(state, { ...reply, branches: [...shown, ...reply.branches.slice(0, -shown.length)] });
  }),
  stage: (state, { stage }) => withLook(state, { stage: state.inputs.look.stage === stage ? null : stage }),
  intoPrompt: (state, { what }) => started(state, { mode: "prompt", what }),
};

/** @type {Handlers} */
export const BRANCHING = {
  take: onReply((state, reply, action) => {
    const [path, unmasked] = [pathOf(reply, action), Boolean(action.unmasked) || reply.unmasked];
    const fork = sharedLength(path, reply.tokens);
    const isBeingTaken = state.activity?.mode === "fill" && reply.position === fork - 1;
    if (fork === path.length) return isBeingTaken ? state : movedTo(stopped(state), reply, fork - 1);
    const tried = reply.branches.findLast((branch) => branch.unmasked === unmasked && startsWith(branch.tokens, path));
    const forced = [...reply.forced.filter((place) => place < fork), ...upTo(path.length).slice(fork)];
    const change = { tokens: path, forced, unmasked, borrowed: Math.min(reply.borrowed, fork), ...tried };
    return started(branched(state, reply, { ...change, position: fork }), { mode: "fill" });
  }),
  restore,
  visit: (state, action) =>
    withLook((action.branch === null ? go : restore)(state, action), { whole: false, zoom: null }),
  resample: onReply((state, reply) =>
    started(cutAt(state, reply, reply.position, { open_end: true }), { mode: "fill" }),
  ),
  ungrow: onReply((state, reply) => withReply(state, { ...reply, grown: [], expanded: [], selected: null })),
  mask(state, { on }) {
    const reply = currentReply(state);
    const next = withWorkspace(state, { form: { ...workspaceOf(state).form, unmasked: !on } });
    if (!reply || state.activity?.fresh || inRounds(state, reply.root)) {
      return run(reply ? withReply(next, { ...reply, unmasked: !on }) : next);
    }
    return branched(next, reply, { unmasked: !on, open_end: reply.open_end });
  },
  /** Step through a beam's or a sample's tokens. The other strategy's settings stay as typed. */
  adopt: onReply((state, reply, { tokens }) => {
    const next = withPlainStrategy(state);
    const root = { ...reply.root, strategy: typedRoot(next).strategy };
    return withReply(stopped(next), {
      ...blankReply(root),
      tokens,
      unmasked: reply.unmasked,
      borrowed: tokens.length,
      lender: reply.root.strategy.kind,
      position: Math.max(0, Math.min(reply.position, tokens.length - 1)),
      branches: branchesWith(next, replyTo(next, root)),
    });
  }),
};
