// Finished audits, comparisons and sweeps that a later run replaced. One comes back when its inputs are put back.

import { withCases } from "./audit.js";
import { typedFor } from "./audit_inputs.js";
import { withOwn, withQuestions } from "./compare.js";
import { formOf } from "./form.js";
import { openedAsOwn } from "./switching.js";
import { attempt, same } from "./values.js";
import { sidebarScenario, withTyped } from "./workspaces.js";

/** @import {Handlers, State} from "../types.js" */

/** @type {(state: State, data: any) => State} */
function withAuditInputs(state, { scenario, cases, options }) {
  const typed = attempt(() => sidebarScenario(state));
  const next = withCases(same(typed, scenario) ? state : openedAsOwn(state, formOf(state.boot, scenario)), cases);
  return withTyped(next, typedFor(state, options));
}

/** @type {(state: State, data: any) => State} */
function withCompareInputs(state, { experiment: { variants, seeds, questions, answer, sweep } }) {
  const now = state.inputs.compare.variants;
  const wanted = sweep ? [...variants, ...now.slice(1)] : variants; // a sweep uses only the first
  const swept = sweep && { "sweep-setting": sweep.setting, "sweep-values": sweep.values.join("; ") };
  const next = withQuestions(same(wanted, now) ? state : withOwn(state, wanted, true), { questions, answer });
  return withTyped(next, { seeds: String(seeds), ...swept });
}

/** @type {(text: string) => string} */
const quoted = (text) => `“${text.length > 28 ? `${text.slice(0, 28)}…` : text}”`;

/**
 * What tells it from the others in a menu.
 * @type {(earlier: State["earlierJobs"][number]) => string}
 */
export function earlierLabel({ job: { data } }) {
  if (!data.experiment) {
    const settings = Object.keys(data.options ?? {}).map((name) => `, own ${name.replace("_", " ")}`);
    return `${quoted(data.scenario.prompt)}, last case ${quoted(data.cases.trim().split("\n").at(-1))}${settings.join("")}`;
  }
  const { variants, seeds, sweep } = data.experiment;
  return `${sweep ? `sweep of ${sweep.setting}` : `${variants.length} variants`}, seeds ${seeds}: ${quoted(variants[0].prompt)}`;
}

/** @type {Handlers} */
export const EARLIER = {
  openEarlier(state, { index }) {
    const earlier = state.earlierJobs[index];
    if (!earlier) return state;
    return (earlier.slot === "audit" ? withAuditInputs : withCompareInputs)(state, earlier.job.data);
  },
};
