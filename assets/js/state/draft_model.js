// Speculation shows something only if the draft is a smaller model with the same vocabulary.

import { modelChosen } from "./change_model.js";
import { edited } from "./editing.js";
import { withWorkspace, workspaceOf } from "./workspaces.js";

/** @import {State} from "../types.js" */

/** @type {(model: string) => string | undefined} */
const shortName = (model) => model.split("/").at(-1);

/**
 * For a strategy that has just been chosen. If the model is the smallest of its family, the next one up checks it,
 * until another strategy is chosen.
 * @type {(state: State) => State}
 */
export function withSmallerDraft(state) {
  const { form, demotedModel } = workspaceOf(state);
  const { typed } = form;
  const settings = Object.entries(state.boot.strategies[String(typed.strategy)].settings);
  const [key] = settings.find(([, spec]) => spec.kind === "model") ?? [];
  const [field, model] = [`${typed.strategy}.${key}`, String(typed.model)];
  const family = state.boot.families.find((names) => names.includes(model)) ?? [];
  if (!key && demotedModel) {
    const next = { ...withWorkspace(state, { demotedModel: undefined }), notice: null };
    return family[0] === demotedModel && family[1] === model ? modelChosen(next, demotedModel) : next;
  }
  if (!key || family.length < 2 || (typed[field] !== model && family.includes(String(typed[field])))) return state;
  const [smallest, larger] = family;
  const next = edited(state, field, smallest);
  if (model !== smallest) return next;
  const text = `${shortName(smallest)} now drafts, and the model is the larger ${shortName(larger)}, which checks it.`;
  return { ...withWorkspace(modelChosen(next, larger), { demotedModel: model }), notice: { text } };
}
