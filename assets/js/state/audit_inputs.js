// What an audit is given. Its settings are kept as texts among the typed inputs, so that a link carries them.

import { sidebarScenario } from "./workspaces.js";

/** @import {State, Typed} from "../types.js" */

/**
 * A link may hold anything there.
 * @type {(state: State, id: string) => Record<string, any>}
 */
export function typedObject(state, id) {
  try {
    return { ...JSON.parse(String(state.inputs.typed[id])) };
  } catch {
    return {};
  }
}

/** @type {(value: object | undefined) => string} */
export const objectText = (value) => (Object.keys(value ?? {}).length ? JSON.stringify(value) : "");

/** @type {(state: State) => string[]} */
export const fixesToTry = ({ inputs }) => String(inputs.typed["audit-try"]).split(",").filter(Boolean);

/**
 * A setting at its default is left out, as a recorded course has it.
 * @type {(state: State) => {scenario: object, cases: string, options?: object}}
 */
export function auditInputs(state) {
  const { typed, open } = state.inputs;
  const isSet = (/** @type {string} */ id) => typed[id] !== state.boot.inputs[id];
  const lesson = state.boot.lessons.find(({ id, cases }) => open.startsWith(`lesson/${id}/`) && cases === typed.cases);
  const options = {
    ...(isSet("audit-columns") && { columns: typedObject(state, "audit-columns") }),
    ...(isSet("audit-replies") && { replies: typed["audit-replies"] }),
    ...(isSet("audit-try") && { fixes: fixesToTry(state) }),
    ...(isSet("audit-variants") && !lesson && { variants: typedObject(state, "audit-variants") }),
    ...(isSet("max-error") && { max_error: Number(typed["max-error"]) }),
  };
  const chosen = { ...lesson?.auditOptions, ...options };
  return {
    scenario: sidebarScenario(state),
    cases: String(typed.cases),
    ...(objectText(chosen) && { options: chosen }),
  };
}

/**
 * The typed inputs that give these options.
 * @type {(state: State, options?: Record<string, any>) => Typed}
 */
export const typedFor = ({ boot }, { columns, replies = "", fixes, variants, max_error: error } = {}) => ({
  "audit-columns": objectText(columns),
  "audit-replies": replies,
  "audit-try": fixes?.join(",") ?? boot.inputs["audit-try"],
  "audit-variants": objectText(variants),
  "max-error": String(error ?? boot.inputs["max-error"]),
});
