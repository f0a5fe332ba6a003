// A workspace is one scenario in the sidebar, with the replies tried for it. These read it, and replace its parts.

import { formOf, rootOf, scenarioOf, tuningOf } from "./form.js";
import { InputError, memoised, same, startsWith, upTo } from "./values.js";

/** @import {Branch, Explored, Form, Inputs, Look, Root, Scenario, State, Typed, View, Workspace} from "../types.js" */

export const PASTED = "pasted"; // the lender of a reply that was pasted, as the server names it

/** @type {(state: State, change: Partial<Inputs>) => State} */
export const withInputs = (state, change) => ({ ...state, inputs: { ...state.inputs, ...change } });

/** @type {(state: State, change: Partial<Look>) => State} */
export const withLook = (state, change) => withInputs(state, { look: { ...state.inputs.look, ...change } });

/** @type {(state: State, change: Typed) => State} */
export const withTyped = (state, change) => withInputs(state, { typed: { ...state.inputs.typed, ...change } });

/** @type {(state: State) => Workspace} */
export const workspaceOf = ({ inputs }) => inputs.workspaces[inputs.open];

/** @type {(state: State, change: Partial<Workspace>) => State} */
export const withWorkspace = (state, change) =>
  withInputs(state, {
    workspaces: { ...state.inputs.workspaces, [state.inputs.open]: { ...workspaceOf(state), ...change } },
  });

/** @type {(state: State) => Root} */
export const typedRoot = memoised((state) => rootOf(state.boot, workspaceOf(state).form));

/**
 * As Explore runs it: a constraint that is switched off does not apply.
 * @type {(state: State) => Scenario}
 */
export function sidebarScenario(state) {
  const scenario = scenarioOf(state.boot, workspaceOf(state).form);
  return workspaceOf(state).form.unmasked ? { ...scenario, constraint: null } : scenario;
}

/** @type {(state: State) => Explored | undefined} */
export const shownReply = (state) => workspaceOf(state).explored.at(-1);

/**
 * The reply on screen, if it belongs to what the sidebar holds.
 * @type {(state: State) => Explored | undefined}
 */
export const currentReply = memoised((state) =>
  same(shownReply(state)?.root, typedRoot(state)) ? shownReply(state) : undefined,
);

/** @type {(state: State) => boolean} */
export const isUnmasked = (state) => Boolean(typedRoot(state).constraint) && workspaceOf(state).form.unmasked;

/** @type {(state: State, root: Root) => Explored | undefined} */
export const replyTo = (state, root) => workspaceOf(state).explored.find((known) => same(known.root, root));

/**
 * Put a reply on screen. Those to other prompts, constraints and strategies stay behind it. The grammar's switch
 * follows the reply, but a pasted one never turns it off: runs and exports still need the grammar.
 * @type {(state: State, reply: Explored) => State}
 */
export function withReply(state, reply) {
  const { explored, form } = workspaceOf(state);
  const others = explored.filter((known) => !same(known.root, reply.root));
  const follows = same(reply.root, typedRoot(state)) && form.unmasked !== reply.unmasked;
  const isPastedUnmasked = reply.unmasked && reply.lender === PASTED;
  return withWorkspace(state, {
    explored: [...others, reply],
    form: follows && !isPastedUnmasked ? { ...form, unmasked: reply.unmasked } : form,
  });
}

/**
 * An edit that leads back to an earlier root brings its reply back, unless the grammar has been switched since.
 * @type {(state: State, change: Partial<Form>) => State}
 */
export function withForm(state, change) {
  const next = withWorkspace(state, { form: { ...workspaceOf(state).form, ...change } });
  const known = replyTo(next, typedRoot(next));
  const fits = known && (known === shownReply(next) || known.unmasked === isUnmasked(next));
  return fits ? withReply(next, known) : next;
}

/**
 * Only sampling has a tree for each token.
 * @type {(state: State) => State}
 */
export const withPlainStrategy = (state) =>
  withForm(state, { typed: { ...workspaceOf(state).form.typed, strategy: state.boot.blank.strategy.kind } });

/** @type {(state: State, root: Root) => boolean} */
export const inRounds = ({ boot }, root) => !boot.strategies[root.strategy.kind].stepwise;

/** @type {(state: State, reply: Explored) => number} */
export const positionsOf = (state, reply) =>
  inRounds(state, reply.root) ? reply.rounds : reply.tokens.length + Number(reply.open_end);

/** @type {(root: Root) => Explored} */
export const blankReply = (root) => ({
  root,
  tokens: root.path,
  forced: upTo(root.path.length),
  unmasked: false,
  borrowed: 0,
  lender: "",
  position: 0,
  open_end: false,
  rounds: 0,
  branches: [],
  expanded: [],
  grown: [],
  selected: null,
});

/**
 * The reply's branches, with the reply among them. A branch leaves the list only for one that starts with all of it.
 * @type {(state: State, reply: Explored | undefined) => Branch[]}
 */
export function branchesWith(state, reply) {
  if (!reply) return [];
  const { root, branches, tokens, forced, unmasked, borrowed, lender } = reply;
  /** @type {(one: Branch, other: Branch) => boolean} */
  const holds = (one, other) => startsWith(one.tokens, other.tokens) && (other.unmasked || !one.unmasked);
  if (inRounds(state, root) || !tokens.length || branches.some((branch) => holds(branch, reply))) return branches;
  return [...branches.filter((branch) => !holds(reply, branch)), { tokens, forced, unmasked, borrowed, lender }];
}

/**
 * A screen draws only so many. The server's markup names a branch by its place among these.
 * @type {(state: State, branches: Branch[]) => Branch[]}
 */
export const shownBranches = ({ boot }, branches) => branches.slice(-boot.limits.branches);

/** @type {(state: State) => Explored} */
export function freshReply(state) {
  const root = typedRoot(state);
  const before = replyTo(state, root);
  return {
    ...blankReply(root),
    unmasked: isUnmasked(state),
    branches: branchesWith(state, before),
    ...servedIn(before),
  };
}

/** @type {(root: {model?: unknown}) => boolean} */
export const isAtEndpoint = ({ model }) => String(model).startsWith("endpoint:");

/**
 * What an endpoint reported of these replies and their branches.
 * @type {(...holders: ({served?: string[]} | undefined)[]) => {served?: string[]}}
 */
export function servedIn(...holders) {
  const served = [...new Set(holders.flatMap((holder) => holder?.served ?? []))];
  return served.length ? { served } : {};
}

/** @type {(state: State) => "nothing" | "later" | "this"} */
export function hidden({ inputs: { look, typed } }) {
  return !look.presenting || !typed.guess ? "nothing" : look.revealed ? "later" : "this";
}

/** @type {(state: State, reply: Explored) => View} */
export function viewOf(state, { root, round_starts, served, ...exploration }) {
  const { form } = workspaceOf(state);
  // A reply from before a change of model is still drawn with its own model's token ids.
  const biases = root.model === form.typed.model ? form.biases : (form.earlierBiases?.[root.model]?.biases ?? {});
  return {
    ...exploration,
    ...servedIn({ served }),
    branches: shownBranches(state, exploration.branches),
    scenario: { version: 1, ...root, ...tuningOf(state.boot, { ...form, biases }) },
  };
}

/**
 * A view for requests that do not depend on the samplers, so that moving a slider does not repeat them.
 * @type {(state: State, reply: Explored, length?: number) => View}
 */
export const viewWithoutSampling = (state, { root, tokens, unmasked, served }, length = tokens.length) => ({
  scenario: { ...state.boot.blank, ...root, max_tokens: state.boot.limits.tokens, path: [] },
  tokens: tokens.slice(0, length),
  unmasked,
  ...servedIn({ served }),
});

/** @type {(state: State) => Explored} */
export function neededReply(state) {
  const reply = currentReply(state);
  if (!reply) throw new InputError("Press Run first, so that the reply matches what you typed.");
  return reply;
}

/** @type {(typed: Typed) => unknown[]} */
export const limitInputs = (typed) =>
  ["prompt", "constraint", "constraint.after", "constraint.free_tokens"].map((field) => typed[field] ?? "");

/** @type {(state: State, scenario: Scenario) => Workspace} */
export const exampleWorkspace = (state, scenario) => workspaceFor(state, formOf(state.boot, scenario));

/**
 * A workspace for a form. An example's Max tokens is recognised even if it arrived by a link or a file.
 * @type {(state: State, form: Form) => Workspace}
 */
export function workspaceFor({ boot }, form) {
  const shipped = [...Object.values(boot.examples), ...boot.lessons.flatMap((lesson) => lesson.cards)];
  const { prompt, max_tokens: limit } = form.typed;
  const isExample = shipped.some(({ scenario }) => scenario.prompt === prompt && `${scenario.max_tokens}` === limit);
  return {
    form,
    explored: [],
    exampleLimit: isExample ? { text: limitInputs(form.typed), limit: String(limit) } : null,
  };
}

/** @type {(name: string) => boolean} */
export const isOwn = (name) => name.startsWith("own-");

/** @type {(state: State, name: string, workspace: Workspace) => State} */
export const opened = (state, name, workspace) =>
  withInputs(state, { open: name, workspaces: { ...state.inputs.workspaces, [name]: workspace }, trace: null });

/** @type {(state: State, workspace: Workspace) => State} */
export function openedAsNew(state, workspace) {
  const numbers = Object.keys(state.inputs.workspaces)
    .filter(isOwn)
    .map((name) => Number(name.slice("own-".length)));
  return opened(state, `own-${Math.max(-1, ...numbers) + 1}`, workspace);
}
