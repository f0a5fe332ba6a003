// The sidebar, but for its chain and its editor. On a phone it is a sheet at the bottom of the screen.

import { formOf } from "../state/form.js";
import { same, stampOf } from "../state/values.js";
import { isAtEndpoint, isOwn, typedRoot, workspaceOf } from "../state/workspaces.js";
import { $, all, around, isNarrow, isNew, set } from "./dom.js";

/** @import {Part} from "./dom.js" */

/** @type {Part} */
export function sidebarPart({ dispatch, state }) {
  const menu = $("example", HTMLSelectElement);
  menu.addEventListener("change", () => dispatch({ name: "choose", workspace: menu.value }));
  const run = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (event.target instanceof HTMLInputElement) event.target.blur(); // which commits its number
    dispatch({ name: "run" });
    if (state().inputs.look.sheet === "prompt") dispatch({ name: "look", change: { sheet: "" } });
    if (!state().inputs.look.sheet && $("explore").getBoundingClientRect().top < 0) scrollTo(0, 0);
  };
  $("form").addEventListener("submit", run);
  $("form").addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    if (event.ctrlKey || event.metaKey) return run(event);
    if (!around(event, "input")) return;
    event.preventDefault(); // Enter in a box commits its number; it does not start a run
    if (!around(event, "#bias-query")) around(event, "input")?.blur();
  });
  const sheets = all("button.sheet");
  for (const button of sheets) {
    button.addEventListener("click", () => {
      const sheet = button.ariaPressed === "true" ? "" : button.getAttribute("value");
      dispatch({ name: "look", change: { sheet } });
      if (sheet === "sliders" && isNarrow()) $("chart-card").scrollIntoView({ block: "start" });
    });
  }
  const panels = all("[data-strategy]");

  return (state) => {
    const { open, workspaces, look } = state.inputs;
    const [{ form }, root, example] = [workspaceOf(state), typedRoot(state), state.boot.examples[open]];
    const own = Object.keys(workspaces)
      .filter(isOwn)
      .map((name, index) => [`Yours ${index + 1}: ${String(workspaces[name].form.typed.prompt).slice(0, 30)}`, name]);
    if (isNew($("own-examples"), stampOf(own))) {
      $("own-examples").replaceChildren(...own.map(([text, name]) => new Option(text, name)));
      $("own-examples").hidden = !own.length;
    }
    set(menu, { value: example || isOwn(open) ? open : "" });
    set("model", { value: state.commands.findLast(({ name }) => name === "changeModel")?.model ?? root.model });
    set("about", { textContent: example?.about ?? "" });
    if (isNew($("reset"), form)) set("reset", { hidden: !example || same(form, formOf(state.boot, example.scenario)) });
    for (const panel of panels) set(panel, { hidden: panel.dataset.strategy !== root.strategy.kind });
    for (const button of sheets) set(button, { ariaPressed: String(button.getAttribute("value") === look.sheet) });
    set("prompt-space", {
      hidden: root.token_healing || !(root.prefill || (root.chat ? "" : root.prompt)).endsWith(" "),
    });
    if (isNew($("prefill-box"), Boolean(root.token_healing)) && !$("prefill-box").matches(":focus-within"))
      set("prefill-box", { open: Boolean(root.token_healing || root.prefill) });
    set("prompt-nbsp", { hidden: !(root.prompt + root.prefill).includes("\u00a0") });
    set("corrector-note", { hidden: !root.corrector });
    const { pool = [], nearest = null } = root.examples ?? {};
    set("examples-note", { hidden: !root.examples });
    set("examples-count", { textContent: `${nearest ? `The nearest ${nearest} of ` : ""}${pool.length}` });
    set("request-note", { hidden: !root.request_fields || !isAtEndpoint(root) });
    set("path-note", { hidden: !root.path.length });
    set("path-length", { textContent: `Forced tokens at the start of the reply: ${root.path.length}.` });
    set("length-note", { textContent: `Max tokens ${form.typed.max_tokens}` });
  };
}
