// The Audit tab: its cases, its example, and the way into one case and back.

import { openedVariant } from "./exchange.js";
import { queue } from "./jobs.js";
import { SIDEBAR } from "./sidebar.js";
import { same } from "./values.js";
import { withInputs, withTyped, workOf } from "./works.js";

/** @import {Handlers, State} from "../types.js" */

/** @type {(state: State) => string[]} */
const shippedCases = ({ boot }) => [...Object.values(boot.examples), ...boot.lessons].map(({ cases }) => cases ?? "");

/**
 * The visitor's own are set aside, never overwritten.
 * @type {(state: State, cases: string) => State}
 */
export function withCases(state, cases) {
  const mine = String(state.inputs.typed.cases);
  const kept = [
    ...(state.inputs.keptCases ?? []),
    ...(mine.trim() && !shippedCases(state).includes(mine) ? [mine] : []),
  ];
  return withTyped(withInputs(state, { keptCases: [...new Set(kept)].filter((one) => one !== cases) }), { cases });
}

/**
 * A case that was only looked at gives the sidebar back to the scenario that was audited.
 * @type {(state: State) => State}
 */
export function backFromCase(state) {
  const { visiting } = state.inputs;
  if (!visiting) return state;
  const isUntouched = visiting.work === state.inputs.open && same(visiting.form, workOf(state).form);
  return withInputs(state, { visiting: null, ...(isUntouched && { open: visiting.from }) });
}

/** @type {Handlers} */
export const AUDIT = {
  auditExample(state) {
    const [work, { cases = "" }] = Object.entries(state.boot.examples).find(([, one]) => one.cases) ?? ["", {}];
    return queue(withCases(SIDEBAR.choose(state, { name: "choose", work }), cases), "audit");
  },
  myCases: (state, { index }) => withCases(state, state.inputs.keptCases?.[index] ?? ""),
  exploreCase(state, { index }) {
    const reply = state.jobs.audit?.reply;
    if (!reply?.openings?.[index]) return state;
    const { tokens, position, ...own } = reply.openings[index];
    const next = openedVariant(withInputs(state, { tab: "explore" }), { ...reply.scenario, ...own }, tokens, position);
    return withInputs(next, { visiting: { from: state.inputs.open, work: next.inputs.open, form: workOf(next).form } });
  },
};

/**
 * These only change what is looked at, so they are no steps of Undo.
 * @type {Handlers}
 */
export const AUDIT_LOOKS = {
  lookInto: (state, { field, value }) =>
    withTyped(state, { [field]: value, ...(field === "audit-fix" && { "audit-show": value ? "changed" : "all" }) }),
};
