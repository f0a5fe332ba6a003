// The sidebar's sampler chain: its stages, their order, presets, and the tokens that are biased.

import { BAN, hasChangedSetting, isAtDefault, read } from "../state/form.js";
import { currentResult, failureOf } from "../state/queries.js";
import { same, stampOf } from "../state/values.js";
import { typedRoot, workspaceOf } from "../state/workspaces.js";
import { $, all, around, button, isNew, make, reveal, set } from "./dom.js";
import { latestReply, showReply } from "./results.js";

/** @import {State} from "../types.js" */
/** @import {Page, Part} from "./dom.js" */

const rows = () => all("#chain > li");
/** @type {(row: HTMLElement | null) => string} */
const nameOf = (row) => row?.dataset.stage ?? "";
/** @type {(name: string) => HTMLElement | undefined} */
const rowOf = (name) => all("#chain > li, #spare-stages > li").find((row) => nameOf(row) === name);

/** @type {(name: string) => HTMLElement} */
function absentRow(name) {
  const row = make("li");
  row.dataset.stage = name;
  const text = make("div", { className: "bad", textContent: `${name}: not on this server` });
  row.append(make("span"), text, button("✕", { name: "removeStage", stage: name }, "drop", `Remove ${name}`));
  return row;
}

/**
 * A row that is being dragged, or has the focus, stays put while the others move around it.
 * @type {(order: string[]) => void}
 */
function arrange(order) {
  const wanted = order.map((name) => rowOf(name) ?? absentRow(name));
  const leaving = rows().filter((row) => !wanted.includes(row));
  if (leaving.some((row) => row.matches(":focus-within"))) $("add-stage").focus({ preventScroll: true });
  $("spare-stages").append(...leaving);
  const fixed = wanted.findIndex((row) => row.matches("#chain > :focus-within"));
  $("chain").prepend(...wanted.slice(0, Math.max(0, fixed)));
  $("chain").append(...wanted.slice(fixed + 1));
  for (const choice of $("add-stage", HTMLSelectElement).options) choice.disabled = order.includes(choice.value);
}

/** @type {(text: string) => void} */
function help(text) {
  const line = $("stage-help");
  if (line.textContent === text) return;
  // It never shrinks, or the sidebar would scroll between the press and the release of a click.
  line.style.minHeight = `${line.offsetHeight}px`;
  line.textContent = text;
}

/** @type {(page: Page) => void} */
function watchOrder({ dispatch, state }) {
  /** @type {(name: string, place: number) => void} */
  const move = (name, place) => {
    const { order } = workspaceOf(state()).form;
    const moved = order.filter((other) => other !== name).toSpliced(Math.max(0, place), 0, name);
    if (!same(moved, order)) dispatch({ name: "reorder", order: moved });
  };
  // Pointer events, since a touch screen sends no drag events.
  /** @type {HTMLElement | null} */
  let dragged = null;
  $("chain").addEventListener("pointerdown", (event) => {
    const grip = around(event, ".grip:enabled");
    if (!grip) return;
    grip.focus({ preventScroll: true });
    grip.setPointerCapture(event.pointerId);
    dragged = around(event, "#chain > li");
    dragged?.classList.add("dragged");
  });
  $("chain").addEventListener("lostpointercapture", () => {
    dragged?.classList.remove("dragged");
    dragged = null;
  });
  $("chain").addEventListener("pointermove", ({ clientY }) => {
    if (!dragged) return;
    const others = rows().filter((row) => row !== dragged);
    const boxes = others.map((row) => row.getBoundingClientRect());
    move(nameOf(dragged), boxes.filter(({ top, height }) => top + height / 2 < clientY).length);
    reveal(all(".fields")[0], dragged, 8);
  });
  $("chain").addEventListener("keydown", (event) => {
    const [by, row] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], around(event, "#chain > li")];
    if (!by || !row || !around(event, ".grip")) return;
    event.preventDefault();
    move(nameOf(row), rows().indexOf(row) + by);
  });
}

/** @type {(page: Page) => (state: State) => void} */
function biasList({ dispatch }) {
  let entered = false; // Enter was pressed in the search box, so its first match is taken
  let chosen = "";
  $("biases").addEventListener("change", (event) => {
    const input = event.target instanceof HTMLInputElement ? event.target : null;
    dispatch({ name: "setBias", token: input?.parentElement?.dataset.token, value: input?.value });
  });
  $("bias-query").addEventListener("keydown", (event) => {
    entered = event.key === "Enter";
    if (entered) dispatch({ name: "look", change: {} });
  });
  $("found-tokens").addEventListener("click", (event) => {
    chosen = String(JSON.parse(around(event, "button")?.dataset.action ?? "{}").token ?? "");
  });

  /** @type {(token: string) => HTMLElement} */
  function item(token) {
    const [made, title] = [make("li"), `Bias of token ${token}: a number to add to its score, or "${BAN}"`];
    made.dataset.token = token;
    const drop = button("✕", { name: "setBias", token, value: null }, "drop", `Remove the bias of token ${token}`);
    made.append(
      make("span", { title: `token ${token}` }),
      make("input", { type: "text", title, ariaLabel: title }),
      drop,
    );
    return made;
  }

  return (state) => {
    const [{ biases }, names] = [workspaceOf(state).form, currentResult(state, "biasNames")?.names];
    if (isNew($("biases"), stampOf(Object.keys(biases)))) $("biases").replaceChildren(...Object.keys(biases).map(item));
    for (const row of all("li", $("biases"))) {
      const [token, [name, input]] = [
        row.dataset.token ?? "",
        all("span:first-child, input", row).filter((part) => part.parentElement === row),
      ];
      if (isNew(input, biases[token])) set(input, { value: biases[token] });
      const markup = names ? (names[token] ?? `#${token}`) : name.innerHTML || `#${token}`;
      if (isNew(name, markup)) name.innerHTML = markup;
      if (token === chosen && input instanceof HTMLInputElement) input.select();
    }
    chosen = "";
    showReply("biasNames", latestReply(state, "biasNames"));
    if (entered && (names || failureOf(state, "biasNames"))) {
      entered = false;
      if (!$("found-tokens").querySelector(".hint")) queueMicrotask(() => all("button", $("found-tokens"))[0]?.click());
    }
  };
}

/**
 * Whether a stage cuts the tail of a distribution from which greedy then takes the favourite.
 * @type {(state: State) => boolean}
 */
function hasCutUnderGreedy(state) {
  const [{ form }, { stages, strategies }] = [workspaceOf(state), state.boot];
  const { uses } = strategies[typedRoot(state).strategy.kind];
  const isOn = (/** @type {string} */ name) => uses.includes(name) && hasChangedSetting(state.boot, form, name);
  const isGreedy =
    isOn("temperature") && read(stages.temperature.temperature, form.typed["sampling.temperature"]) === 0;
  const cuts = rows().filter((row) => ["tail", "cut"].includes(row.dataset.role ?? "") && isOn(nameOf(row)));
  // One that may remove the favourite does matter, if it runs first.
  const matters = (/** @type {HTMLElement} */ row) =>
    row.dataset.role === "cut" && form.order.indexOf(nameOf(row)) < form.order.indexOf("temperature");
  return isGreedy && cuts.length > 0 && !cuts.some(matters);
}

/** @type {Part} */
export function chainPart(page) {
  const { dispatch } = page;
  const [adder, presets] = ["add-stage", "presets"].map((id) => $(id, HTMLSelectElement));
  let added = "";
  adder.addEventListener("change", () => {
    added = adder.value;
    dispatch({ name: "addStage", stage: added });
    adder.value = "";
  });
  presets.addEventListener("change", () => {
    const [group, preset] = presets.value.split(":");
    dispatch({ name: "preset", group, preset });
    presets.value = "";
  });
  $("mask-on").addEventListener("change", () => dispatch({ name: "mask", on: $("mask-on", HTMLInputElement).checked }));
  for (const type of ["focusin", "input"]) {
    $("chain").addEventListener(type, (event) => help(around(event, ".setting[title], #chain > li")?.title ?? ""));
  }
  watchOrder(page);
  const [drawBiases, [fields]] = [biasList(page), all(".fields")];

  return (state, before) => {
    const { form } = workspaceOf(state);
    if (isNew($("chain"), stampOf(form.order))) arrange(form.order);
    if (isNew($("stage-help"), `${state.inputs.open} ${state.inputs.look.help}`)) {
      help(state.inputs.look.help);
      if (state.inputs.look.help) reveal(fields, $("stage-help"), 4);
    }
    const row = added && form.order.includes(added) && rowOf(added);
    if (row) {
      added = "";
      all("input, select", row)[0]?.focus({ preventScroll: true });
      help(row.title);
      for (const part of [$("stage-help"), row]) reveal(fields, part, 4);
    }
    const { constraint } = typedRoot(state);
    set("mask-on", { checked: !form.unmasked, disabled: !constraint });
    set("mask-switch", { hidden: !constraint });
    for (const id of ["mask-state", "mask-row-state"])
      set(id, { textContent: constraint && !form.unmasked ? "on" : "off" });
    set("greedy-offer", { hidden: !hasCutUnderGreedy(state) });
    drawBiases(state);
    const earlier = before?.inputs.workspaces[state.inputs.open]?.form;
    if (earlier && Object.keys(form.biases).length > Object.keys(earlier.biases).length) reveal(fields, $("biases"), 4);
    if (!isNew($("spare-stages"), form)) return;
    for (const row of rows()) {
      const settings = Object.entries(state.boot.stages[nameOf(row)] ?? {});
      const on = settings.some(([key, spec]) => spec.switches && !isAtDefault(form, key, spec));
      all("[data-setting]", row).forEach((control, index) => {
        const [key, spec] = settings[index];
        control.classList.toggle("off", !on || (spec.switches && isAtDefault(form, key, spec)));
      });
      for (const word of all(".state", row)) set(word, { textContent: on ? "on" : "off" });
    }
  };
}
