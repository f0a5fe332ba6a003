// The tour's card, and the control that its step has just moved.

import { awaited } from "../state/requests.js";
import { tourStep } from "../state/tour.js";
import { $, all, isNarrow, isNew, reveal, set } from "./dom.js";

/** @import {Part} from "./dom.js" */

/** @type {Part} */
export function tourPart() {
  let showsChart = false;

  return (state) => {
    const [number, { tour, lessons }] = [state.inputs.tab === "explore" ? tourStep(state) : 0, state.boot];
    const step = tour[number - 1];
    if (isNew($("tour"), step)) {
      set("tour", { hidden: !step });
      set(all('#example > [value=""]')[0], { textContent: step ? "From the tour" : "From the lesson" });
      for (const element of all(".toured")) element.classList.remove("toured");
      showsChart = Boolean(step);
      if (!step) return;
      const onward = lessons.some((one) => one.number === "1") ? "Lesson 1 ▶" : "Finish";
      set("tour-title", { textContent: step.title });
      set("tour-place", { textContent: `Tour · step ${number} of ${tour.length}` });
      set("tour-text", { textContent: step.text });
      set("tour-back", { disabled: number === 1 });
      set("tour-next", { textContent: number < tour.length ? "Next ▶" : onward });
      $("tour-next").focus({ preventScroll: true });
      const control = $(step.control).closest("li, .editor, label");
      for (const element of [control, $("chart-card")]) element?.classList.add("toured");
      requestAnimationFrame(() => reveal(all(".fields")[0], control, 4));
    }
    if (!showsChart || Object.keys(awaited(state)).length) return;
    showsChart = false;
    // Above its sliders, a phone has room for the chart alone.
    const panel = state.inputs.look.sheet ? "chart-card" : "reply-card";
    const scroll = () => (isNarrow() ? $(panel).scrollIntoView({ block: "start" }) : scrollTo(0, 0));
    requestAnimationFrame(() => requestAnimationFrame(scroll));
  };
}
