// What all tabs share: the header, the errors, the keys, and how much room there is.

import { JOBS } from "../state/jobs.js";
import { failureOf, showsTrace } from "../state/queries.js";
import { busyMessage } from "../state/requests.js";
import { hidden, isAtEndpoint, workspaceOf } from "../state/workspaces.js";
import { $, all, around, isNew, isShown, set } from "./dom.js";
import { submitFormsByScript } from "./iframe.js";

/** @import {Problem, State} from "../types.js" */
/** @import {Page, Part} from "./dom.js" */

const WIDTH_STEP = 40; // the server lays a chart out again only when the column has changed by this much

/** @type {(state: State) => Problem[]} */
function problemsOf(state) {
  const refusal = state.refusal?.form === workspaceOf(state).form ? state.refusal.error : undefined;
  const invalid = failureOf(state, "validate");
  const all = [state.problem, invalid && { ...invalid, field: "constraint" }, refusal, failureOf(state, "screen")];
  return all.filter((problem) => !!problem);
}

/**
 * An error stands beside the control at fault. Where there is none, or it is folded away, it stands at the top.
 * @type {(state: State, places: HTMLElement[]) => void}
 */
function drawProblems(state, places) {
  /** @type {Map<HTMLElement, Problem>} */
  const placed = new Map();
  for (const problem of problemsOf(state).reverse()) {
    const name = problem.field?.split(".").find((part) => part !== "view" && part !== "scenario") ?? "";
    const beside = problem.kind === "input" && places.find((place) => place.dataset.error?.split(" ").includes(name));
    placed.set(beside && isShown(beside.parentElement ?? beside) ? beside : $("page-error"), problem);
  }
  const top = placed.get($("page-error"));
  set("banner", { hidden: !top });
  set("retry", { hidden: top?.kind !== "offline" || (top === state.problem && !state.interrupted) });
  for (const place of [$("page-error"), ...places]) {
    const text = placed.get(place)?.message.replace(/^(view\.)?(scenario\.)?(sampling\.|strategy\.)?/, "") ?? "";
    if (place.textContent === text) continue;
    place.textContent = text;
    if (text && place.previousElementSibling?.matches("details")) place.previousElementSibling.setAttribute("open", "");
    if (text && place.dataset.error && !$("source").matches(":focus")) place.scrollIntoView({ block: "nearest" });
  }
}

/** @type {(page: Page) => void} */
function watchKeys({ dispatch, state }) {
  document.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (key === "escape") return dispatch({ name: "deselect" });
    if (event.altKey || around(event, "textarea, input[type=text]")) return;
    const isBusy = state().playing || state().activity;
    // A slider or a panel that scrolls needs the arrows. A menu needs letters too, unless a token is hidden.
    const isTaken = key?.startsWith("arrow")
      ? around(event, "select, input:not([type=checkbox]), .scroll:not(#viewport)")
      : around(event, "select") && hidden(state()) === "nothing";
    const name =
      event.ctrlKey || event.metaKey
        ? { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key]
        : isShown($("reply-card")) &&
          !isTaken &&
          { arrowright: "step", arrowleft: "back", p: isBusy ? "stop" : "play", r: "reveal" }[key];
    if (!name) return;
    event.preventDefault();
    dispatch({ name });
  });
}

/** @type {(page: Page) => void} */
function watchSize({ dispatch, state }) {
  const measure = () => {
    const width = Math.round($("explore").clientWidth / WIDTH_STEP) * WIDTH_STEP;
    const pinned = $("pinned").offsetHeight;
    const top = $("explore").getBoundingClientRect().top - $("dp").getBoundingClientRect().top;
    $("dp").style.setProperty("--top", `${top}px`);
    $("dp").style.setProperty("--pinned", `${pinned && pinned + 8}px`);
    if (width && width !== state().width) requestAnimationFrame(() => dispatch({ name: "resized", width }));
  };
  const observer = new ResizeObserver(measure);
  for (const element of [$("pinned"), ...all("header")]) observer.observe(element);
  new ResizeObserver(measure).observe(all(".main")[0]);
}

/**
 * What the page is waiting for, if anything.
 * @type {(state: State) => string}
 */
function modelStatus(state) {
  const { data } = state.results.screen ?? {};
  const busy = Object.keys(state.busy).find((slot) => !JOBS.includes(slot) && busyMessage(state, slot));
  if (busy) return state.busy[busy].message;
  const isLoading =
    state.activity && !showsTrace(state) && workspaceOf(state).form.typed.model !== data?.view.scenario.model;
  if (isLoading && state.boot.course) return "Loading…";
  if (isLoading && isAtEndpoint(workspaceOf(state).form.typed)) return "Asking the server…";
  return isLoading ? "Loading the model (its first use downloads it)…" : "";
}

/** @type {Part} */
export function framePart(page) {
  watchKeys(page);
  submitFormsByScript();
  watchSize(page);
  const places = all("[data-error]");
  let auditScroll = 0;
  return (state, before) => {
    const { tab, look, trace } = state.inputs;
    if (isNew($("tabs"), tab)) {
      if (before?.inputs.tab === "audit") auditScroll = scrollY;
      if (tab === "audit" && before?.inputs.visiting) requestAnimationFrame(() => scrollTo(0, auditScroll));
      for (const part of all("[data-tab]"))
        part.classList.toggle("elsewhere", !part.dataset.tab?.split(" ").includes(tab));
      for (const button of all("#tabs button"))
        button.ariaCurrent = button.getAttribute("value") === tab ? "page" : "false";
      if ($("dp").getBoundingClientRect().top < 0) scrollTo(0, 0);
    }
    const hasSidebar = tab !== "lessons" && (!look.presenting || look.controls);
    const styles = [
      look.presenting ? "presenting" : !look.more && "folded",
      !hasSidebar && "no-sidebar",
      look.sheet && `sheet-${look.sheet}`,
    ];
    set("dp", { className: styles.filter(Boolean).join(" ") });
    set("undo", { disabled: !state.history.past.length });
    set("redo", { disabled: !state.history.future.length });
    const status = modelStatus(state);
    set("model-status", { textContent: status || (state.results.screen?.reply?.model ?? "") });
    $("model-status").classList.toggle("busy", Boolean(status));
    set("notice", { hidden: !state.notice });
    set("notice-text", { textContent: state.notice?.text ?? "" });
    set("replay", { hidden: !showsTrace(state) });
    if (isNew($("replay-frame"), trace?.replay)) {
      const frame = $("replay-frame", HTMLIFrameElement);
      frame.getBoundingClientRect(); // Chromium leaves a sandboxed frame blank if it was last laid out as hidden
      frame.srcdoc = trace?.replay ?? "";
    }
    drawProblems(state, places);
  };
}
