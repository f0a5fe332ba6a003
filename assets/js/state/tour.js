// The tour. Each step is a workspace of its own, so the tour ends as soon as another scenario or a link is opened.

import { edited } from "./editing.js";
import { run } from "./explore.js";
import { LESSONS } from "./lessons.js";
import { SWITCHING } from "./switching.js";
import { exampleWorkspace, opened, withInputs, withLook } from "./workspaces.js";

/** @import {Handlers, State} from "../types.js" */

/**
 * From 1, or 0 outside the tour.
 * @type {(state: State) => number}
 */
export function tourStep({ boot, inputs }) {
  const step = Number(/^tour\/(\d+)$/.exec(inputs.open)?.[1] ?? 0);
  return inputs.lesson || step > boot.tour.length ? 0 : step;
}

/** @type {(state: State) => State} */
function left(state) {
  const { beforeTour = "" } = state.inputs.look;
  const workspace = beforeTour in state.inputs.workspaces ? beforeTour : Object.keys(state.boot.examples)[0];
  return withLook(SWITCHING.choose(state, { name: "choose", workspace }), { sheet: "" });
}

/**
 * Text typed over a step makes it the visitor's own. The storm's description makes no sense after another prompt.
 * @type {(before: State, next: State, field: string) => State}
 */
export function afterEditInTour(before, next, field) {
  if (!tourStep(before) || tourStep(next)) return next;
  const own = field === "prompt" ? edited(edited(next, "prefill", ""), "stop", "") : next;
  return { ...own, notice: { text: "This scenario is now your own, so the tour has ended. Press Run to try it." } };
}

/** @type {Handlers} */
export const TOUR = {
  tour(state, { by }) {
    const number = by ? tourStep(state) + by : 1;
    const step = state.boot.tour[number - 1];
    if (!step) {
      const first = state.boot.lessons.find((lesson) => lesson.number === "1");
      return LESSONS.lesson(left(state), { name: "lesson", id: first?.id });
    }
    const next = opened(state, `tour/${number}`, exampleWorkspace(state, step.scenario));
    const sheet = `sampling.${step.control}` in next.inputs.workspaces[next.inputs.open].form.typed ? "sliders" : "";
    const beforeTour = state.inputs.open.startsWith("tour/") ? state.inputs.look.beforeTour : state.inputs.open;
    const look = { beforeTour, sheet, stage: null, whole: false, zoom: null, plain: false };
    return run(withLook(withInputs({ ...next, notice: null }, { tab: "explore", lesson: null }), look), 0);
  },
  leaveTour: left,
  lesson: (state, action) => LESSONS.lesson(tourStep(state) ? left(state) : state, action),
};
