// What the Audit tab shows of the state, beside its results; and saving those.

import { fixesToTry, typedObject } from "../state/audit_inputs.js";
import { jobData } from "../state/jobs.js";
import { statusOf } from "../state/queries.js";
import { $, all, around, button, download, isNew, make, set } from "./dom.js";

/** @import {State} from "../types.js" */
/** @import {Page, Part} from "./dom.js" */

/** @type {Record<string, string>} */
const FILES = { html: "audit.html", json: "audit.json", csv: "cases.csv" };

/** @type {(page: Page, what: string, of: string) => Promise<void>} */
async function save({ ask, state, dispatch }, what, of) {
  const finished = Boolean(state().jobs.audit.reply?.done);
  const answer = await ask("export_audit", { ...jobData(state(), "audit"), advance: false, what, of, finished });
  if ("error" in answer) return dispatch({ name: "problem", problem: { ...answer.error, field: null } });
  download(
    FILES[what] ?? (what === "code" ? `run_${of.replace(/\W/g, "_") || "scenario"}.py` : `${of}.${what}.json`),
    answer.text,
  );
}

/** @type {() => HTMLInputElement[]} */
const fixBoxes = () => /** @type {HTMLInputElement[]} */ (all("#fix-choices input"));

/** @type {(state: State) => void} */
function drawWhatToTry(state) {
  const [fixes, names] = [fixesToTry(state), Object.keys(typedObject(state, "audit-variants"))];
  for (const box of fixBoxes()) box.checked = fixes.includes(box.value);
  const own = names.length ? ` and ${names.length} of your own` : "";
  set("what-to-try", { textContent: `What to try: ${fixes.length} ${fixes.length === 1 ? "fix" : "fixes"}${own}` });
  set("keep-variant", { disabled: names.length >= state.boot.limits.auditedVariants });
  if (!isNew($("audit-variants-list"), names.join("\n"))) return;
  $("audit-variants-list").replaceChildren(
    ...names.map((variant) => {
      const chip = make("span", { className: "audit-variant" });
      const swap = button("Swap with the sidebar", { name: "swapVariant", variant });
      const drop = button("✕", { name: "dropVariant", variant }, "small", `Remove ${variant}`);
      chip.append(make("b", { textContent: variant }), swap, drop);
      return chip;
    }),
  );
}

/** @type {Part} */
export function auditPart(page) {
  $("cases-columns").addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement)
      page.dispatch({ name: "chooseColumn", key: target.dataset.column, column: target.value });
  });
  $("fix-choices").addEventListener("change", () => {
    const names = fixBoxes().flatMap((box) => (box.checked ? [box.value] : []));
    page.dispatch({ name: "type", field: "audit-try", value: names.join(",") });
  });
  $("audit-results").addEventListener("click", (event) => {
    const saver = around(event, "[data-saves]");
    if (saver) save(page, String(saver.dataset.saves), saver.getAttribute("value") ?? "");
    if (around(event, "#audit-fixes [aria-pressed]")) $("audit-cases-card").scrollIntoView({ block: "start" });
  });

  return (state) => {
    if (state.inputs.tab !== "audit") return;
    const [{ keptCases }, panels] = [state.inputs, state.jobs.audit?.reply?.panels];
    $("cases-box").classList.toggle("alone", statusOf(state, "cases") === "unneeded");
    // A menu that was used keeps its own choice when its markup changes, as it does on Undo.
    for (const option of statusOf(state, "cases") === "current" ? all("#cases-columns option") : [])
      if (option instanceof HTMLOptionElement && option.defaultSelected) option.selected = true;
    drawWhatToTry(state);
    set("audit-results", { hidden: !panels?.["audit-summary"] });
    set("audit-about", { hidden: Boolean(panels?.["audit-summary"]) });
    set("audit-fixes-card", { hidden: !panels?.["audit-fixes"] });
    if (!isNew($("kept-cases"), keptCases)) return;
    $("kept-cases").replaceChildren(
      ...(keptCases ?? []).map((cases, index) =>
        button(`Put mine back: ${cases.trim().split("\n").at(-1)?.slice(0, 20)}…`, { name: "myCases", index }),
      ),
    );
  };
}
