// @ts-check
// The sidebar's sampler chain: its stages, adding, removing and reordering them, and presets.

import { readBiases, writeBiases } from "./biases.js";
import { addActions, reveal, same } from "./dom.js";
import { ask, boot, showError } from "./server.js";
import { isAtDefault, readSetting, watchSetting, writeSetting } from "./settings.js";
import { each, one } from "./typed.js";

/** @typedef {import("./settings.js").Facts} Facts */
/** @typedef {{order: string[], [key: string]: unknown}} Sampling */

const described =
  /** @type {{stages: Record<string, Record<string, Facts>>, presets: Record<string, Record<string, string>>}} */ (
    boot
  );

/** Settings of samplers that this server lacks. They are kept, so that its error can name them. */
let foreign = {};

const chain = () => one("#chain", HTMLElement);
const spare = () => one("#spare-stages", HTMLElement);
const rows = (list = chain()) => each(":scope > li", list);
/** @param {HTMLElement} row */
const nameOf = (row) => row.dataset.stage ?? "";
/** @param {string} name */
const rowOf = (name) => [...rows(), ...rows(spare())].find((row) => nameOf(row) === name);
/** @param {EventTarget | null} target */
const rowAround = (target) => rows().find((row) => target instanceof Node && row.contains(target));

/**
 * @param {HTMLElement} row
 * @returns {{key: string, control: HTMLElement, facts: Facts}[]}
 */
const settingsOf = (row) =>
  each("[data-setting]", row).map((control) => {
    const key = control.dataset.setting ?? "";
    return { key, control, facts: described.stages[nameOf(row)][key] };
  });

/** @returns {Sampling} */
export function readSampling() {
  const values = rows()
    .flatMap(settingsOf)
    .map(({ key, control, facts }) => [key, readSetting(control, facts)])
    .filter(([, value]) => value !== null); // not set, and so not listed
  return { ...Object.fromEntries(values), ...foreign, order: rows().map(nameOf) };
}

/** @param {Sampling} sampling */
export function writeSampling({ order, ...values }) {
  const settings = [...rows(), ...rows(spare())].flatMap(settingsOf);
  for (const { key, control, facts } of settings)
    writeSetting(control, facts, key in values ? values[key] : facts.default);
  foreign = Object.fromEntries(Object.entries(values).filter(([key]) => !settings.some((known) => known.key === key)));
  const before = rows();
  arrange(order);
  for (const row of rows().filter((shown) => !before.includes(shown))) unfold(row);
}

/** @param {HTMLElement} row */
function unfold(row) {
  for (const details of row.querySelectorAll("details")) details.open = true;
}

/**
 * What in a scenario's sampling matters to these stages, in a form that can be compared.
 * @param {Sampling} sampling
 * @param {string[]} stages
 */
export function essence(sampling, stages) {
  const order = sampling.order.filter((name) => stages.includes(name));
  const settings = order.flatMap((name) => Object.entries(described.stages[name]));
  return [order, settings.map(([key, facts]) => (key in sampling ? sampling[key] : facts.default))];
}

/** @param {string[]} order */
function arrange(order) {
  const wanted = order.map((name) => rowOf(name) ?? absentRow(name));
  spare().append(...rows().filter((row) => !wanted.includes(row)));
  if (!same(rows().map(nameOf), order)) chain().append(...wanted);
  refresh();
}

/** @param {string} name */
function absentRow(name) {
  const row = document.createElement("li");
  row.dataset.stage = name;
  const text = Object.assign(document.createElement("div"), {
    className: "bad",
    textContent: `${name}: not on this server`,
  });
  const drop = Object.assign(document.createElement("button"), { type: "button", className: "drop", textContent: "✕" });
  drop.title = drop.ariaLabel = `Remove ${name}`;
  row.append(document.createElement("span"), text, drop);
  return row;
}

function refresh() {
  for (const row of rows()) {
    const settings = settingsOf(row);
    const on = settings.some(({ control, facts }) => facts.switches && !isAtDefault(control, facts));
    for (const { control, facts } of settings) {
      control.classList.toggle("off", !on || (facts.switches && isAtDefault(control, facts)));
    }
    for (const state of each(".state", row)) state.textContent = on ? "on" : "off";
  }
  for (const choice of one("#add-stage", HTMLSelectElement).options) {
    choice.disabled = rows().some((row) => nameOf(row) === choice.value);
  }
}

/** @param {string} text */
function help(text) {
  const line = one("#stage-help", HTMLElement);
  // It never shrinks, or the sidebar would scroll between the press and the release of a click.
  line.style.minHeight = `${line.offsetHeight}px`;
  line.textContent = text;
}

/**
 * Put a stage into the chain at its own place, if it is not there yet. Resolves to whether it is there now.
 * @param {HTMLElement} row
 */
async function add(row) {
  while (!rows().includes(row)) {
    const order = rows().map(nameOf);
    const reply = await ask("place", { order, stage: nameOf(row) });
    if (reply.error) {
      showError(reply.error);
      return false;
    }
    if (same(order, rows().map(nameOf))) arrange(reply.order); // else the chain changed meanwhile, so ask again
  }
  unfold(row);
  return true;
}

/**
 * @param {string} id
 * @param {(value: string) => Promise<void>} act
 */
function onMenu(id, act) {
  const menu = one(id, HTMLSelectElement);
  menu.addEventListener("change", () => {
    act(menu.value);
    menu.value = "";
  });
}

/** @param {() => void} changed */
function watchMenus(changed) {
  onMenu("#add-stage", async (name) => {
    const row = rowOf(name);
    if (!row || !(await add(row))) return;
    // A stage that was removed comes back as it was left.
    const settings = settingsOf(row);
    if (settings.every(({ control, facts }) => isAtDefault(control, facts))) {
      for (const { control, facts } of settings) writeSetting(control, facts, facts.start);
    }
    each("input, select", row)[0]?.focus({ preventScroll: true });
    help(row.title);
    for (const part of [one("#stage-help", HTMLElement), row]) part.scrollIntoView({ block: "nearest" });
    changed();
  });
  onMenu("#presets", async (value) => {
    const [group, name] = value.split(":");
    const reply = await ask("preset", { group, name, sampling: readSampling() });
    if (reply.error) return showError(reply.error);
    writeSampling(reply.sampling);
    help(described.presets[group][name]);
    one("#stage-help", HTMLElement).scrollIntoView({ block: "nearest" });
    changed();
  });
}

/** @param {() => void} changed */
function watchBans(changed) {
  const control = one("[data-kind=tokens]", HTMLElement);
  const row = [...rows(), ...rows(spare())].find((one) => one.contains(control));
  /** @param {{token: number}} action */
  async function ban({ token }) {
    const before = row && rows().includes(row);
    if (row && !before) writeBiases(control, {}); // a ban must not bring back biases that were removed
    if (!row || !(await add(row))) return;
    writeBiases(control, { ...readBiases(control), [token]: false });
    reveal(one(".fields", HTMLElement), row, 4);
    changed();
  }
  addActions({
    ban,
    /** @param {{token: number}} action */
    async bias(action) {
      if (!(action.token in readBiases(control))) await ban(action);
      one(`li[data-token="${action.token}"] input`, HTMLInputElement, control).select();
    },
  });
}

/** @param {() => void} changed */
function makeSortable(changed) {
  /** @type {HTMLElement | undefined} */
  let dragged;
  chain().addEventListener("dragstart", (event) => {
    dragged = rowAround(event.target);
  });
  chain().addEventListener("dragover", (event) => {
    const row = rowAround(event.target);
    if (!dragged || !row) return;
    event.preventDefault();
    if (row !== dragged) row[rows().indexOf(dragged) < rows().indexOf(row) ? "after" : "before"](dragged);
  });
  chain().addEventListener("dragend", () => {
    dragged = undefined;
    changed();
  });
  chain().addEventListener("keydown", (event) => {
    const [grip, row] = [event.target, rowAround(event.target)];
    if (!row || !(grip instanceof HTMLElement) || !grip.matches(".grip")) return;
    if (!["ArrowUp", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "ArrowUp") row.previousElementSibling?.before(row);
    else row.nextElementSibling?.after(row);
    grip.focus();
    changed();
  });
}

/** @param {() => void} tuned */
export function watchStages(tuned) {
  const changed = () => {
    refresh();
    tuned();
  };
  for (const { control, facts } of [...rows(), ...rows(spare())].flatMap(settingsOf))
    watchSetting(control, facts, changed);
  makeSortable(changed);
  watchMenus(changed);
  watchBans(changed);
  chain().addEventListener("click", ({ target }) => {
    const row = rowAround(target);
    if (!row || !(target instanceof HTMLElement) || !target.matches("#chain > li > .drop")) return;
    spare().append(row);
    if (rows().every((left) => nameOf(left) in described.stages)) foreign = {};
    one("#add-stage", HTMLElement).focus();
    help("");
    changed();
  });
  for (const type of ["focusin", "input"]) {
    chain().addEventListener(type, ({ target }) => {
      const row = rowAround(target);
      const setting = row && each("[data-setting]", row).find((one) => target instanceof Node && one.contains(target));
      if (row) help(setting?.title && setting.dataset.kind !== "tokens" ? setting.title : row.title);
    });
  }
}
