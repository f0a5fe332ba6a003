// Until "More controls" is pressed, the sidebar folds away what its scenario does not use. See folding.css.

import { hasChangedSetting } from "../state/form.js";
import { same } from "../state/values.js";
import { isAtEndpoint, typedRoot, workspaceOf } from "../state/workspaces.js";
import { all, set } from "./dom.js";

/** @import {State} from "../types.js" */
/** @import {Part} from "./dom.js" */

/**
 * By an element's `data-used`, whether the scenario needs it in view.
 * @type {(state: State) => Record<string, unknown>}
 */
function inUse(state) {
  const [{ boot, inputs }, { form }, root] = [state, workspaceOf(state), typedRoot(state)];
  const { constraint } = root;
  const usual = boot.blank.sampling.order;
  const isReordered = !same(
    form.order.filter((name) => usual.includes(name)),
    usual,
  );
  const stages = usual.map((name) => [`stage ${name}`, isReordered || hasChangedSetting(boot, form, name)]);
  const isFirst = inputs.open === Object.keys(boot.examples)[0] || inputs.open.startsWith("tour/");
  return {
    ...Object.fromEntries(stages),
    order: isReordered,
    chat: root.chat,
    prefill: root.token_healing || (root.prefill && !isFirst),
    tokens: inputs.look.promptTokens,
    kind: constraint?.kind !== "lark" || state.results.validate?.failed,
    try: inputs.look.tryText,
    shape: constraint?.after || constraint?.fence || constraint?.check_afterwards,
    strategy: !same(root.strategy, boot.blank.strategy),
    length: !isFirst || isAtEndpoint(root) || Number(form.typed.seed),
  };
}

/** @type {Part} */
export function foldingPart() {
  const [folded, toggles] = [all("[data-used]"), all("[data-toggles=more]")];
  return (state) => {
    const used = inUse(state);
    for (const element of folded) element.classList.toggle("extra", !used[element.dataset.used ?? ""]);
    for (const toggle of toggles) {
      set(toggle, { textContent: (state.inputs.look.more ? toggle.dataset.fewer : toggle.dataset.more) ?? "" });
    }
  };
}
