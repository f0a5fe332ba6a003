// The Audit tab: its cases, its settings, its example, and the way into one case and back.

import { objectText, typedFor, typedObject } from "./audit_inputs.js";
import { editedTemplate } from "./case_prompt.js";
import { withOwn } from "./compare.js";
import { edited } from "./editing.js";
import { run, stopped } from "./explore.js";
import { formOf } from "./form.js";
import { queue } from "./jobs.js";
import { openedAsOwn, openedVariant, SWITCHING } from "./switching.js";
import { same } from "./values.js";
import { sidebarScenario, withForm, withInputs, withTyped, workspaceOf } from "./workspaces.js";

/** @import {Form, Handlers, Inputs, State} from "../types.js" */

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
  return casesTyped(withInputs(state, { keptCases: [...new Set(kept)].filter((one) => one !== cases) }), cases);
}

/**
 * Another first line is another table, to which the columns that were chosen do not apply.
 * @type {(state: State, cases: string) => State}
 */
export function casesTyped(state, cases) {
  const [was, is] = [String(state.inputs.typed.cases), cases].map((text) => text.split("\n", 1)[0]);
  return withTyped(state, { cases, ...(was !== is && { "audit-columns": "", "audit-replies": "" }) });
}

/**
 * An example's or a lesson's cases are audited with the usual settings. The visitor's variants stay.
 * @type {(state: State, cases: string) => State}
 */
export const withShippedCases = (state, cases) =>
  withTyped(withCases(state, cases), typedFor(state, { variants: typedObject(state, "audit-variants") }));

/** @type {<T extends object>(now: T, before: T) => Partial<T>} */
const changesIn = (now, before) =>
  /** @type {any} */ (
    Object.fromEntries(Object.entries(now).filter(([key, value]) => !same(value, Object(before)[key])))
  );

/**
 * The scenario that was audited, with the edits that were made while one of its cases was open.
 * @type {(state: State, visiting: NonNullable<Inputs["visiting"]>) => Form}
 */
function withEditsFromCase(state, { from, form: opened, inputs = {}, template = "" }) {
  const [audited, { form }] = [state.inputs.workspaces[from].form, workspaceOf(state)];
  const typed = { ...audited.typed, ...changesIn(form.typed, opened.typed) };
  if (form.typed.prompt !== opened.typed.prompt)
    typed.prompt = editedTemplate(template, inputs, String(opened.typed.prompt), String(form.typed.prompt));
  return {
    examples: undefined,
    corrector: undefined,
    ...audited,
    ...changesIn(form, opened),
    typed: /** @type {Form["typed"]} */ (typed),
  };
}

/**
 * A case that was only looked at gives the sidebar back to the scenario that was audited, and leaves no workspace behind.
 * @type {(state: State) => State}
 */
export function backFromCase(state) {
  const { visiting, workspaces, open } = state.inputs;
  if (!visiting) return state;
  if (visiting.workspace !== open) return withInputs(state, { visiting: null });
  if (!same(visiting.form, workspaceOf(state).form))
    return withInputs(withForm(stopped(state), withEditsFromCase(state, visiting)), { visiting: null });
  const isSpare = visiting.isNew && workspaces[open].explored.every(({ branches }) => !branches.length);
  const kept = Object.entries(workspaces).filter(([name]) => !isSpare || name !== open);
  return withInputs(stopped(state), { visiting: null, open: visiting.from, workspaces: Object.fromEntries(kept) });
}

/** @type {(state: State, variants: object) => State} */
const withVariants = (state, variants) => withTyped(state, { "audit-variants": objectText(variants) });

/** @type {Handlers} */
export const AUDIT = {
  auditExample(state) {
    const [workspace, { cases = "" }] = Object.entries(state.boot.examples).find(([, one]) => one.cases) ?? ["", {}];
    return queue(withShippedCases(SWITCHING.choose(state, { name: "choose", workspace }), cases), "audit");
  },
  myCases: (state, { index }) => withCases(state, state.inputs.keptCases?.[index] ?? ""),
  chooseColumn(state, { key, column }) {
    const columns = objectText({ ...typedObject(state, "audit-columns"), [key]: column });
    return withTyped(state, key ? { "audit-columns": columns } : { "audit-replies": column });
  },
  /** For a prompt with no placeholder, here or in the Compare tab. */
  placeInput(state, { keepsPrompt }) {
    /** @type {<T extends {prompt?: unknown}>(holder: T) => T & {prompt: string}} */
    const placed = (holder) => {
      const prompt = String(holder?.prompt);
      return {
        ...holder,
        prompt: prompt.includes("{input}") ? prompt : `${keepsPrompt ? `${prompt}\n\n` : ""}{input}`,
      };
    };
    if (state.inputs.tab === "compare") return withOwn(state, state.inputs.compare.variants.map(placed));
    const variants = Object.entries(typedObject(state, "audit-variants")).map(([name, one]) => [name, placed(one)]);
    const next = withVariants(state, Object.fromEntries(variants));
    return edited(next, "prompt", placed({ prompt: workspaceOf(state).form.typed.prompt }).prompt);
  },
  keepVariant(state) {
    const variants = typedObject(state, "audit-variants");
    if (Object.values(variants).some((one) => same(one, sidebarScenario(state)))) return state;
    let number = 1;
    while (`Variant ${number}` in variants) number++;
    return withVariants(state, { ...variants, [`Variant ${number}`]: sidebarScenario(state) });
  },
  swapVariant(state, { variant }) {
    const variants = typedObject(state, "audit-variants");
    const next = withVariants(state, { ...variants, [variant]: sidebarScenario(state) });
    return openedAsOwn(next, formOf(state.boot, variants[variant]));
  },
  dropVariant(state, { variant }) {
    const { [variant]: _, ...others } = typedObject(state, "audit-variants");
    return withVariants(state, others);
  },
  exploreCase(state, { index }) {
    const reply = state.jobs.audit?.reply;
    if (!reply?.openings?.[index]) return state;
    const { template, tokens, position, round, inputs, ...own } = reply.openings[index];
    const scenario = { ...reply.templates[template], ...own, examples: undefined };
    const exploring = withInputs(state, { tab: "explore" });
    const next =
      round === null
        ? openedVariant(exploring, scenario, tokens, position)
        : run(openedAsOwn(exploring, formOf(state.boot, scenario)), round);
    const [from, workspace] = [state.inputs.open, next.inputs.open];
    return withInputs(next, {
      visiting: {
        from,
        workspace,
        form: workspaceOf(next).form,
        isNew: !state.inputs.workspaces[workspace],
        inputs,
        template: reply.templates[template].prompt,
      },
    });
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
