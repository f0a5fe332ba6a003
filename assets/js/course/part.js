// Show what a course recorded and what it did not, and keep its links to the live server current.

import { fragmentOf } from "../net/links.js";
import { $, all, around, button, isNew, isShown, set } from "../page/dom.js";
import { linkOf } from "../state/exchange.js";
import { formOf, read, specOf } from "../state/form.js";
import { lessonOf } from "../state/lessons.js";
import { awaited } from "../state/requests.js";
import { InputError, same, stampOf } from "../state/values.js";
import { shownReply, workspaceOf } from "../state/workspaces.js";
import { recordedOutcome } from "./recorded_reducer.js";
import { slidersOf } from "./slider_stops.js";

/** @import {Action, Look, State} from "../types.js" */
/** @import {Page, Part} from "../page/dom.js" */
/** @import {Recorded} from "./recorded_reducer.js" */

const LIVE_INPUTS = "#lesson-answer, #audit-show, #sweep-metric, [name=watch]";
const NEED_A_SERVER = `[data-picks], [data-saves], #open, #add-stage, #presets, #sweep-setting, #add-turn, #turns *,
  #cases-columns *, #fix-choices *, #keep-variant, #biases *, #export button:not([value=scenario], [value=tree]), .variant button`;
const MARKING_PAUSE = 60;

/** @type {() => HTMLInputElement[]} */
const fields = () => /** @type {HTMLInputElement[]} */ (all("[data-field]"));

/** @type {(control: HTMLElement, off: boolean) => void} */
const turnOff = (control, off) => set(control, control.matches("textarea") ? { readOnly: off } : { disabled: off });

/** @type {(state: State, field: string) => number} */
function numberIn(state, field) {
  const spec = specOf(state.boot, field);
  return Number(spec && read(spec, workspaceOf(state).form.typed[field]));
}

/** @type {(state: State) => void} */
function drawSliders(state) {
  for (const control of fields()) {
    const stops = slidersOf(state)[control.dataset.field ?? ""];
    turnOff(control, !stops);
    control.title = stops ? `Recorded at ${stops.join(", ")}.` : "";
    control.classList.toggle("recorded", Boolean(stops));
    if (stops) control.closest("details")?.setAttribute("open", "");
    const share = (/** @type {number} */ stop) => (stop - +control.min) / (+control.max - +control.min);
    const ticks = (control.type === "range" && stops ? stops : []).map(
      (stop) =>
        `linear-gradient(var(--kept), var(--kept)) calc(8px + ${share(stop)} * (100% - 18px)) / 2px 13px no-repeat`,
    );
    control.style.setProperty("--stops", ticks.join(","));
  }
}

/** @type {(page: Page) => void} */
function watchSliders({ dispatch, state }) {
  for (const control of fields()) {
    const field = control.dataset.field ?? "";
    // The state may not have moved, and then nothing else would put the control back.
    control.addEventListener("change", () => {
      if (!slidersOf(state())[field]) return;
      control.value = String(
        control.type === "range" ? numberIn(state(), field) : workspaceOf(state()).form.typed[field],
      );
    });
    /** @type {(event: KeyboardEvent) => void} */
    const toNextStop = (event) => {
      const sideways = control.type === "range" ? { ArrowRight: 1, ArrowLeft: -1 }[event.key] : 0;
      const [by, now] = [{ ArrowUp: 1, ArrowDown: -1 }[event.key] ?? sideways, numberIn(state(), field)];
      const stops = slidersOf(state())[field];
      if (!by || !stops) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      const stop = by > 0 ? stops.find((one) => one > now) : stops.findLast((one) => one < now);
      if (stop !== undefined) dispatch({ name: "edit", field, value: String(stop) });
    };
    control.addEventListener("keydown", toNextStop, { capture: true });
  }
}

/** @type {(state: State, element: HTMLElement) => Action} */
function actionOf(state, { dataset: { action, toggles, opens } }) {
  const name = /** @type {keyof Look} */ (toggles ?? opens);
  return action ? JSON.parse(action) : { name: "look", change: { [name]: !state.inputs.look[name] } };
}

/**
 * Grey out the controls that lead to nothing recorded. The reducer is pure, so each can be tried without effect.
 * @type {(recorded: Recorded, state: State) => void}
 */
function markUnrecorded(recorded, state) {
  const isOff = (/** @type {Action} */ action) => !recordedOutcome(recorded, state, action);
  for (const element of all("[data-action]:not(#tabs *), [data-toggles], [data-opens]").filter(isShown)) {
    element.classList.toggle("unrecorded", isOff(actionOf(state, element)));
  }
  const { unmasked } = workspaceOf(state).form;
  set("mask-on", { disabled: !shownReply(state)?.root.constraint || isOff({ name: "mask", on: unmasked }) });
  if (state.inputs.tab !== "compare") return;
  for (const choice of $("comparison", HTMLSelectElement).options) {
    choice.disabled = !choice.selected && isOff({ name: "comparison", source: choice.value });
  }
}

/** @type {(state: State) => void} */
function drawForks(state) {
  /** @type {number[]} */
  const forks = state.results.screen?.reply?.forks ?? [];
  const isHere = forks.includes(shownReply(state)?.position ?? -1);
  if (!isNew($("chart-hint"), stampOf([forks, isHere]))) return;
  const places = forks.map((position) => button(String(position + 1), { name: "go", position }));
  const elsewhere = forks.length ? ["branches were recorded at token", ...places] : [];
  $("chart-hint").replaceChildren(...(isHere ? ["click an underlined token to take it"] : elsewhere));
}

/** @type {(id: string, state: State | undefined) => Promise<void>} */
async function linkToLive(id, state) {
  const live = state?.boot.course?.live;
  if (!state || !live || !isNew($(id), state.inputs)) return;
  const link = async () => fragmentOf(linkOf(state));
  const fragment = await link().catch((error) => (error instanceof InputError ? "" : Promise.reject(error)));
  set(id, { href: live + fragment });
}

/** @type {(recorded: Recorded) => Part} */
export const coursePart = (recorded) => (page) => {
  watchSliders(page);
  for (const control of all(`[data-input]:not(${LIVE_INPUTS})`)) turnOff(control, true);
  for (const grip of all(".grip")) set(grip, { disabled: true });
  // A disabled control gets no click, and a finger shows no tooltip.
  $("dp").addEventListener("pointerup", (event) => {
    if (
      around(event, `.side :is(:disabled, [readonly]), :is(${NEED_A_SERVER}, [data-input]):is(:disabled, [readonly])`)
    )
      page.dispatch({ name: "notRecorded" });
  });
  let marking = 0;

  return (state) => {
    if (isNew($("recorded"), stampOf(slidersOf(state)))) drawSliders(state);
    for (const control of all(NEED_A_SERVER).filter((one) => "disabled" in one)) turnOff(control, true);
    drawForks(state);
    const asked = state.boot.course?.questions[lessonOf(state)?.id ?? ""];
    set("set-up", { hidden: !asked || same(formOf(state.boot, asked.scenario), workspaceOf(state).form) });
    linkToLive("view-live", state);
    linkToLive("wanted-live", state.notice?.wanted);

    clearTimeout(marking);
    const isSettled = !state.playing && !Object.keys(awaited(state)).length;
    $("recorded").dataset.running = String(isSettled);
    if (!isSettled) return;
    marking = setTimeout(() => {
      markUnrecorded(recorded, state);
      $("recorded").dataset.running = "false";
    }, MARKING_PAUSE);
  };
};
