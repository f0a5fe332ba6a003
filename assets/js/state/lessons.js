// A lesson: a prediction, cards that drive the live controls, and a question.

import { withShippedCases } from "./audit.js";
import { chosen, withQuestions } from "./compare.js";
import { run, stopped } from "./explore.js";
import { isCurrent, queue } from "./jobs.js";
import { homeworkOf, withPlace } from "./progress.js";
import { exampleWorkspace, opened, withInputs, withLook, withTyped } from "./workspaces.js";

/** @import {Card, Handlers, Lesson, State} from "../types.js" */

/** @type {Record<string, {tab: string, jobs: string[]}>} */
const ELSEWHERE = {
  compare: { tab: "compare", jobs: ["compare"] },
  bias: { tab: "lab", jobs: ["measure"] },
  audit: { tab: "audit", jobs: ["audit"] },
  fixes: { tab: "audit", jobs: ["audit"] },
  race: { tab: "lab", jobs: ["measure", "race"] },
};

/** @type {(state: State) => Lesson | undefined} */
export const lessonOf = ({ boot, inputs }) => boot.lessons.find(({ id }) => id === inputs.lesson?.id);

/** @type {(state: State) => Card | undefined} */
export const cardOf = (state) => lessonOf(state)?.cards[(state.inputs.lesson?.page ?? 0) - 1];

/**
 * As lesson_list.html draws them: each unit where its first lesson is, and a teacher's own in units of their own.
 * @type {(lessons: Lesson[]) => Lesson[]}
 */
export function inListOrder(lessons) {
  /** @type {(lesson: Lesson) => number} */
  const unitsPlace = ({ own, unit }) => lessons.findIndex((one) => one.own === own && one.unit === unit);
  return [...lessons].sort((one, other) => unitsPlace(one) - unitsPlace(other));
}

/** @type {(state: State, lesson: Lesson) => Lesson | undefined} */
export function lessonAfter({ boot }, lesson) {
  const listed = inListOrder(boot.lessons);
  return listed[listed.indexOf(lesson) + 1];
}

/**
 * Put what was last typed for the open lesson into the answer box.
 * @type {(state: State) => State}
 */
export function withLessonsAnswer(state) {
  const { lesson, answers } = state.inputs;
  const answer = lesson && (answers[lesson.id] ?? homeworkOf(state).lessons[lesson.id]?.checked?.answer);
  return withTyped(state, { "lesson-answer": answer ?? "" });
}

/**
 * Each lesson keeps its own answer.
 * @type {(state: State) => State}
 */
export function answerTyped(state) {
  const { lesson, answers, typed } = state.inputs;
  return lesson ? withInputs(state, { answers: { ...answers, [lesson.id]: String(typed["lesson-answer"]) } }) : state;
}

/**
 * Start what the open card looks at.
 * @type {(state: State) => State}
 */
export function withCardsJobs(state) {
  const place = ELSEWHERE[cardOf(state)?.look ?? ""];
  if (place?.tab !== state.inputs.tab) return state;
  // An audit takes a minute, and one serves all the cards that look at it.
  const isDone = place.tab === "audit" && isCurrent(state, "audit") && state.jobs.audit.reply?.done;
  return isDone ? state : queue(state, ...place.jobs);
}

/**
 * A question starts from one of the cards, without that card's words or its measurements.
 * @type {(state: State, lesson: Lesson, page: number) => State}
 */
function turnedTo(state, lesson, page) {
  let next = withInputs({ ...stopped(state), queued: [] }, { lesson: { id: lesson.id, page }, tab: "lessons" });
  next = withLook(withLessonsAnswer(withPlace(next, lesson.id, page)), { checked: null, sheet: "" });
  if (!page) return next;

  const isQuestion = page > lesson.cards.length;
  const number = isQuestion ? lesson.questionCard : page;
  const [card, name] = [lesson.cards[number - 1], `lesson/${lesson.id}/${number}`];
  const workspace = {
    ...exampleWorkspace(state, card.scenario),
    explored: state.inputs.workspaces[name]?.explored ?? [],
  };
  const inRounds = ["beams", "round"].includes(card.look);
  next = run(opened(next, name, workspace), card.position || !inRounds ? card.position : undefined);
  next = withLook(next, { stage: card.stage, whole: false, zoom: null, help: "" });
  next = withInputs(next, { tab: ((!isQuestion || card.look === "audit") && ELSEWHERE[card.look]?.tab) || "explore" });
  if (next.inputs.tab === "compare") {
    next = withQuestions(chosen(next, card.comparison ?? ""), state.boot.comparisons[card.comparison ?? ""] ?? {});
  }
  return withCardsJobs(ELSEWHERE[card.look]?.tab === "audit" ? withShippedCases(next, lesson.cases) : next);
}

/** @type {Handlers} */
export const LESSONS = {
  lesson(state, { id, page = 0 }) {
    const lesson = state.boot.lessons.find((one) => one.id === id);
    return lesson ? turnedTo(state, lesson, page) : withInputs(state, { lesson: null });
  },
  turn(state, { by }) {
    const [lesson, page] = [lessonOf(state), (state.inputs.lesson?.page ?? 0) + by];
    if (!lesson || page < 0) return state;
    if (page <= lesson.cards.length + 1) return turnedTo(state, lesson, page);
    const following = lessonAfter(state, lesson);
    return following ? turnedTo(state, following, 0) : withInputs(state, { lesson: null });
  },
};
