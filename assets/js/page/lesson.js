// The lesson's card, which stays above the other tabs, and the panel that it points at.

import { lookAfterCheck } from "../state/hand_in.js";
import { cardOf, lessonAfter, lessonOf } from "../state/lessons.js";
import { currentResult, failureOf } from "../state/queries.js";
import { awaited } from "../state/requests.js";
import { workspaceOf } from "../state/workspaces.js";
import { $, all, isNew, isShown, make, set } from "./dom.js";
import { lessonListPart } from "./lesson_list.js";
import { show } from "./markup.js";

/** @import {Paper} from "../types.js" */
/** @import {Part} from "./dom.js" */

/** @type {Record<string, string>} By a card's `look`, where that is not the panel's id. */
const PANELS = {
  beams: "lattice",
  bias: "bias-bars",
  compare: "compare-table",
  audit: "audit-summary",
  fixes: "audit-fixes",
};

const PROMPT_CHARACTERS = 38; // that fit a line of a phone

/** @type {(target?: Element) => void} */
function point(target) {
  for (const element of all(".pointed")) element.classList.remove("pointed");
  const panel = target && (target.closest(".card") ?? target);
  if (!panel || !isShown(panel)) return;
  panel.classList.add("pointed");
  // Once the card above has its height, and the page has measured it, which it does after a frame's callbacks.
  // A panel that is too tall for the room left shows its start.
  const scroll = () => {
    const fits = panel.getBoundingClientRect().height + 20 < innerHeight - $("pinned").offsetHeight;
    panel.scrollIntoView({ block: fits ? "nearest" : "start" });
  };
  requestAnimationFrame(() => requestAnimationFrame(scroll));
}

/** @type {(name: string) => HTMLElement[]} */
const headings = (name) => all(".main .card h2").filter((heading) => heading.textContent === name);

/** A panel that the text names in quotes may be off the screen, so its name leads to it. */
function linkPanels() {
  for (const node of [...$("lesson-text").childNodes].filter((one) => one instanceof Text)) {
    const parts = (node.textContent ?? "").split(/("[^"]+")/).map((text) => {
      const name = text.slice(1, -1);
      if (!headings(name).length) return text;
      return make("button", { type: "button", textContent: text, onclick: () => point(headings(name).find(isShown)) });
    });
    node.replaceWith(...parts);
  }
}

/**
 * One line names them, and opens to their titles.
 * @type {(papers: Paper[]) => void}
 */
function drawPapers(papers) {
  const items = papers.map(({ authors, title, year }) => {
    const item = make("li", { textContent: `${authors} (${year}). ` });
    item.append(make("cite", { textContent: title }));
    return item;
  });
  const names = papers.map(({ authors, year }) => `${authors} (${year})`).join("; ");
  set("lesson-papers", { open: false });
  set("lesson-papers-names", { textContent: names });
  $("lesson-papers-list").replaceChildren(...items);
}

/** @type {Part} */
export function lessonPart(page) {
  const { dispatch, state } = page;
  const drawList = lessonListPart(page);
  $("lesson-form").addEventListener("submit", (event) => {
    event.preventDefault();
    dispatch({ name: "look", change: lookAfterCheck(state(), Date.now()) });
  });
  let pointing = false;

  return (state, before) => {
    drawList(state, before);
    const [lesson, card, page] = [lessonOf(state), cardOf(state), state.inputs.lesson?.page ?? 0];
    set("lesson", { hidden: !lesson });
    if (isNew($("lesson"), state.inputs.lesson)) {
      point();
      pointing = page > 0;
      if (lesson) scrollTo(0, 0);
    }
    if (!lesson) return;
    const isQuestion = page > lesson.cards.length;
    const place = card
      ? `${card.control ? "control · " : ""}card ${page} of ${lesson.cards.length}`
      : isQuestion
        ? "question"
        : "prediction";
    const onward = lessonAfter(state, lesson) ? "Next lesson ▶" : "Finish";
    // The title is the claim, so it waits until the class has made its prediction.
    set("lesson-title", { textContent: page ? lesson.title : "Predict first" });
    set("lesson-place", { textContent: `Lesson ${lesson.number} · ${place}` });
    set("lesson-back", { disabled: !page });
    set("lesson-next", { textContent: isQuestion ? onward : page ? "Next ▶" : "Reveal ▶" });
    const prompt = [...String(workspaceOf(state).form.typed.prompt).replaceAll("\n", "⏎")];
    const cut = prompt.length > PROMPT_CHARACTERS ? "…" : "";
    set("lesson-prompt-text", { textContent: cut + prompt.slice(-PROMPT_CHARACTERS).join("") });
    set("lesson-prompt", { hidden: !card });
    set("lesson-guess", { hidden: page > 0 });
    set("lesson-form", { hidden: !isQuestion });
    set("lesson-papers", { hidden: !isQuestion || !lesson.papers.length });
    if (isNew($("lesson-papers"), lesson)) drawPapers(lesson.papers);
    const failure = failureOf(state, "lessonText") ?? failureOf(state, "verdict");
    set("lesson-error", { textContent: failure?.message ?? "" });
    const waiting = state.boot.course ? "Loading…" : "Running the model…";
    const text = currentResult(state, "lessonText")?.panels["lesson-text"] ?? (failure ? "" : waiting);
    show("lesson-text", card ? text : isQuestion ? lesson.question : lesson.predict);
    if (pointing && !Object.keys(awaited(state)).length && !state.queued.length) {
      pointing = false;
      linkPanels();
      if (card) point($(PANELS[card.look] ?? card.look));
    }
  };
}
