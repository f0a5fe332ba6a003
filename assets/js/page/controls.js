// The controls that the markup itself describes: clicks, fields, switches and file pickers.

import { read, specOf } from "../state/form.js";
import { numberOrText } from "../state/numbers.js";
import { uploadOf } from "../state/scrubbing.js";
import { workspaceOf } from "../state/workspaces.js";
import { withApiKeysChecked } from "./api_keys.js";
import { $, all, around, isNew, make, set } from "./dom.js";

/** @import {Look, State} from "../types.js" */
/** @import {Page, Part} from "./dom.js" */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

/** @type {(selector: string) => Control[]} */
const controls = (selector) => /** @type {Control[]} */ (all(selector));

/** @type {(control: Control) => string | boolean} */
const typedIn = (control) =>
  control instanceof HTMLInputElement && control.type === "checkbox" ? control.checked : control.value;

/**
 * A control is written only when its part of the state has changed, so a number half typed is left alone.
 * @type {(control: Control, value: string | boolean) => void}
 */
function write(control, value) {
  if (!isNew(control, value)) return;
  if (control.type === "checkbox") set(control, { checked: Boolean(value) });
  else if (control.type === "radio") set(control, { checked: control.value === value });
  else set(control, { value: String(value) });
  if (control instanceof HTMLSelectElement && control.value !== value) {
    control.append(
      make("option", {
        value: String(value),
        textContent: `${String(value).replace(/^endpoint:/, "")} (not on this server)`,
        hidden: true,
      }),
    );
    control.value = String(value);
  }
  if (control.type !== "textarea" || control.matches(":focus, [data-one-of-many]")) return;
  control.closest("details:not([data-opens])")?.toggleAttribute("open", Boolean(value));
}

/** @type {(page: Page, control: Control) => void} */
function watchField({ dispatch, state }, control) {
  const field = control.dataset.field ?? "";
  const isNumber = ["numeric", "decimal"].includes(control.inputMode);
  control.addEventListener(isNumber ? "change" : "input", () => {
    const value = typedIn(control);
    isNew(control, control.type === "range" || control.type === "radio" ? null : value);
    if (value !== workspaceOf(state()).form.typed[field]) dispatch({ name: "edit", field, value });
    if (isNumber) write(control, workspaceOf(state()).form.typed[field]); // as it was read
  });
  if ("runs" in control.dataset) control.addEventListener("change", () => dispatch({ name: "commit" }));
  if (!isNumber || !(control instanceof HTMLInputElement)) return;
  control.addEventListener("focus", () => control.select());
  control.addEventListener("keydown", (event) => {
    const [by, number] = [{ ArrowUp: 1, ArrowDown: -1 }[event.key], numberOrText(control.value, true)];
    if (!by || control.inputMode !== "numeric" || typeof number !== "number") return;
    event.preventDefault();
    control.value = String(Math.max(0, number + by));
    control.dispatchEvent(new Event("change"));
  });
}

/** @type {(page: Page, input: HTMLInputElement) => void} */
function watchPicker({ dispatch, state }, input) {
  input.addEventListener("change", (event) => {
    event.stopPropagation();
    const [file, most] = [input.files?.[0], state().boot.limits.file];
    if (!file) return;
    if (file.size > most) {
      const message = `${file.name}: The file is over the limit of ${most / 2 ** 20} MB.`;
      dispatch({ name: "problem", problem: { kind: "input", message } });
    } else {
      const reader = new FileReader();
      reader.onloadend = () => {
        const data = String(reader.result ?? "").split(",")[1] ?? "";
        withApiKeysChecked(uploadOf(state().boot.usedFields, String(input.dataset.into), file.name, data)).then(
          dispatch,
        );
      };
      reader.readAsDataURL(file);
    }
    input.value = "";
  });
}

/** @type {(state: State, name?: string) => boolean} */
const isOn = (state, name) => Boolean(state.inputs.look[/** @type {keyof Look} */ (name)]);

/** @type {Part} */
export function controlsPart(page) {
  const { dispatch, state } = page;
  /** @type {(name: string | undefined, on: boolean) => void} */
  const turn = (name, on) =>
    dispatch({ name: "look", change: { [String(name)]: on, ...(name === "whole" && { zoom: null }) } });
  const act = (/** @type {Event} */ event) => {
    const { action, toggles, picks } = around(event, "[data-action], [data-toggles], [data-picks]")?.dataset ?? {};
    if (action) dispatch(JSON.parse(action));
    if (toggles) turn(toggles, !isOn(state(), toggles));
    if (picks) $(picks).click();
  };
  // A click redraws the server's panels, so the second of a double click would land on something else.
  let wasInPanel = false;
  $("dp").addEventListener("click", (event) => {
    if (event.detail > 1 && wasInPanel) return;
    wasInPanel = Boolean(around(event, "[data-from], #selection") && !around(event, "#tree-tools"));
    act(event);
  });
  $("dp").addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || !around(event, "[role=button]")) return;
    event.preventDefault();
    act(event);
  });

  const [fields, inputs] = [controls("[data-field]"), controls("[data-input]")];
  const [toggles, sections] = [all("[data-toggles]"), all("[data-opens]")];
  for (const control of fields) watchField(page, control);
  for (const control of inputs) {
    control.addEventListener("input", () =>
      dispatch({ name: "type", field: control.id || control.name, value: typedIn(control) }),
    );
  }
  for (const input of all("[data-into]")) watchPicker(page, $(input.id, HTMLInputElement));
  for (const section of sections) {
    section.addEventListener("toggle", () => {
      const open = section.hasAttribute("open");
      if (open !== isOn(state(), section.dataset.opens)) turn(section.dataset.opens, open);
    });
  }

  const named = fields.map((control) => /** @type {const} */ ([control, control.dataset.field ?? ""]));

  return (state, before) => {
    const [{ typed }, earlier] = [workspaceOf(state).form, before && workspaceOf(before).form.typed];
    for (const [control, field] of named.filter(([, field]) => typed[field] !== earlier?.[field])) {
      const spec = specOf(state.boot, field);
      const value = spec && read(spec, typed[field]);
      if (control.type !== "range") write(control, typed[field] ?? "");
      else if (typeof value !== "string") write(control, String(value ?? 0));
    }
    if (state.inputs.typed !== before?.inputs.typed) {
      for (const control of inputs) write(control, state.inputs.typed[control.id || control.name]);
    }
    for (const toggle of toggles) set(toggle, { ariaPressed: String(isOn(state, toggle.dataset.toggles)) });
    for (const section of sections) {
      const open = isOn(state, section.dataset.opens);
      if (isNew(section, open)) set(section, { open });
    }
  };
}
