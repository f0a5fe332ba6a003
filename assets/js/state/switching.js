// Switching the workspace in the sidebar: to an example, a file or a variant from another tab.

import { followSidebar } from "./compare.js";
import { ensureReply, run } from "./explore.js";
import { formOf } from "./form.js";
import { measureIfShown } from "./jobs.js";
import { same } from "./values.js";
import {
  blankReply,
  branchesWith,
  currentReply,
  exampleWorkspace,
  inRounds,
  isOwn,
  opened,
  openedAsNew,
  replyTo,
  servedIn,
  typedRoot,
  withInputs,
  withLook,
  withReply,
  withWorkspace,
  workspaceFor,
} from "./workspaces.js";

/** @import {Exploration, Form, Handlers, Scenario, State} from "../types.js" */

/** @type {(state: State) => State} */
export const afterSwitch = (state) =>
  measureIfShown(withLook(ensureReply(state), { help: "", zoom: null, whole: false }));

/**
 * The same scenario opened twice is one workspace, and what it showed before stays as a branch.
 * @type {(state: State, form: Form, exploration?: Partial<Exploration>) => State}
 */
export function openedAsOwn(state, form, exploration) {
  const known = Object.entries(state.inputs.workspaces).find(
    ([name, workspace]) => isOwn(name) && same(workspace.form, form),
  );
  const next = known ? opened(state, ...known) : openedAsNew(state, workspaceFor(state, form));
  if (!exploration) return afterSwitch(next);
  const root = typedRoot(next);
  const branches = [...branchesWith(next, replyTo(next, root)), ...(exploration.branches ?? [])];
  const distinct = branches.filter((branch, index) => !branches.slice(0, index).some((other) => same(other, branch)));
  const reply = { ...blankReply(root), unmasked: form.unmasked, ...exploration };
  return afterSwitch(withReply(next, { ...reply, branches: distinct, ...servedIn(replyTo(next, root), exploration) }));
}

/** @type {(state: State, scenario: Scenario, tokens: number[], position: number, served?: string[]) => State} */
export function openedVariant(state, scenario, tokens, position, served = []) {
  const form = formOf(state.boot, scenario);
  if (served.length)
    return openedAsOwn(state, form, {
      tokens,
      position,
      served,
      rounds: inRounds(state, scenario) ? tokens.length : 0,
    });
  if (!inRounds(state, scenario)) return openedAsOwn(state, form, { tokens, position });
  // Only sampling has a tree for each token.
  const sampled = { ...form, typed: { ...form.typed, strategy: state.boot.blank.strategy.kind } };
  return openedAsOwn(state, sampled, { tokens, position, borrowed: tokens.length, lender: scenario.strategy.kind });
}

/** @type {Handlers} */
export const SWITCHING = {
  choose(state, { workspace }) {
    const example = state.boot.examples[workspace];
    const chosen = state.inputs.workspaces[workspace] ?? (example && exampleWorkspace(state, example.scenario));
    return chosen ? followSidebar(afterSwitch(opened(state, workspace, chosen)), true) : state;
  },
  /** An example's own settings again. The replies tried stay. */
  reset(state) {
    const example = state.boot.examples[state.inputs.open];
    if (!example) return state;
    const { form, exampleLimit } = exampleWorkspace(state, example.scenario);
    return run(withWorkspace(state, { form, exampleLimit }), example.position);
  },
  /** A remedy that leaves the prompt alone opens at the same token, so that it can be measured from there too. */
  openScenario(state, { scenario }) {
    const before = currentReply(state);
    const next = openedAsOwn(withInputs(state, { tab: "explore" }), formOf(state.boot, scenario));
    const roots = [typedRoot(state), typedRoot(next)];
    const [was, is] = roots.map(({ prompt, history, constraint }) => [prompt, history, constraint?.after]);
    const isSamePlace = same(was, is) && !roots.some((root) => inRounds(state, root));
    return before && isSamePlace && next.activity?.fresh ? run(next, before.position) : next;
  },
};
