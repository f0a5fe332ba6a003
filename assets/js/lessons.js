// A lesson: a prediction, cards that drive the live controls, and a question. It stays above the other tabs.

import { $, all, show } from "./dom.js";
import { go, inspect } from "./explore.js";
import { measure, race } from "./lab.js";
import { ask, boot } from "./server.js";
import { openTab } from "./tabs.js";

const PANELS = { reply: "reply", caption: "caption", tree: "tree", chart: "chart", funnel: "funnel", beams: "lattice", round: "round", bias: "bias-bars", race: "race", compare: "compare-table" };
let current = null; // {lesson, page}; page 0 is the prediction and the last is the question
let openScenario;

export const lessonState = () => current;

function point(id) {
  for (const element of all(".pointed")) element.classList.remove("pointed");
  const panel = id && ($(id).closest(".card") ?? $(id));
  if (!panel) return;
  panel.classList.add("pointed");
  panel.style.scrollMarginTop = `${$("lesson").offsetHeight + 20}px`;
  scrollTo(0, 0);
  panel.scrollIntoView({ block: "nearest" });
}

// A question starts from one of the cards, without that card's words or its pointing.
async function playCard(mine, index, asking) {
  const card = boot.lessons[mine.lesson].cards[index];
  const reply = await ask("lesson_card", { lesson: mine.lesson, card: index });
  if (current !== mine) return;
  if (reply.error) return ($("lesson-error").textContent = reply.error.message);
  if (!asking) show("lesson-text", reply.html);
  openTab("explore");
  await openScenario(reply.scenario);
  if (current !== mine) return;
  const inRounds = ["beams", "round"].includes(card.look);
  if (card.position || !inRounds) await go(card.position);
  await inspect({ stage: card.stage });
  if (asking) return scrollTo(0, 0);
  if (card.look === "compare") {
    openTab("compare");
    $("comparison").value = card.comparison ?? "";
    $("comparison").dispatchEvent(new Event("change"));
    $("run-compare").click();
  } else if (card.look === "bias" || card.look === "race") {
    const measured = measure();
    openTab("lab");
    await measured;
    if (card.look === "race" && current === mine) await race();
  }
  if (current === mine) point(PANELS[card.look]);
}

export async function openLesson(state) {
  const lesson = boot.lessons[state?.lesson];
  const mine = (current = lesson ? state : null);
  $("lesson").hidden = !lesson;
  point(null);
  if (!lesson) return;
  const card = lesson.cards[state.page - 1];
  const asking = state.page > lesson.cards.length;
  // The title is the claim, so it waits until the class has made its prediction.
  $("lesson-title").textContent = state.page ? lesson.title : "Predict first";
  $("lesson-place").textContent = `Lesson ${state.lesson + 1} · ${card ? `${card.control ? "control · " : ""}card ${state.page} of ${lesson.cards.length}` : asking ? "question" : "prediction"}`;
  $("lesson-back").disabled = !state.page;
  $("lesson-next").textContent = asking ? (boot.lessons[state.lesson + 1] ? "Next lesson ▶" : "Finish") : state.page ? "Next ▶" : "Reveal ▶";
  $("lesson-form").hidden = !asking;
  $("lesson-answer").value = $("lesson-error").textContent = "";
  show("lesson-verdict", "");
  show("lesson-text", card ? "Running the model…" : asking ? lesson.question : lesson.predict);
  if (!state.page) openTab("lessons");
  if (!state.page) return scrollTo(0, 0);
  $("lesson").dataset.running = true;
  await playCard(mine, (asking ? lesson.questionCard : state.page) - 1, asking);
  if (current === mine) $("lesson").dataset.running = false;
}

export function startLessons(open) {
  openScenario = open;
  $("lesson-list").append(
    ...boot.lessons.map(({ title }, lesson) => {
      const item = document.createElement("li");
      item.append(Object.assign(document.createElement("button"), { type: "button", textContent: title, onclick: () => openLesson({ lesson, page: 0 }) }));
      return item;
    }),
  );
  const turn = (state) => {
    $("lesson").dataset.running = false;
    openLesson(state);
  };
  $("lesson-close").onclick = () => turn(null);
  $("lesson-back").onclick = () => turn({ ...current, page: current.page - 1 });
  $("lesson-next").onclick = () => {
    const finished = current.page > boot.lessons[current.lesson].cards.length;
    turn(finished ? { lesson: current.lesson + 1, page: 0 } : { ...current, page: current.page + 1 });
  };
  $("lesson-form").onsubmit = async (event) => {
    event.preventDefault();
    const reply = await ask("lesson_answer", { lesson: current.lesson, answer: $("lesson-answer").value });
    $("lesson-error").textContent = reply.error?.message ?? "";
    show("lesson-verdict", reply.html ?? "");
  };
}
