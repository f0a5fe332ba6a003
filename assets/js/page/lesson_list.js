// The list of lessons: how far the student has got in each, and the download of their answers.

import { answersFile, fileNameFor } from "../state/hand_in.js";
import { homeworkOf, progressIn } from "../state/progress.js";
import { $, all, download, set } from "./dom.js";

/** @import {Lesson, State} from "../types.js" */
/** @import {Part} from "./dom.js" */

/** @type {(state: State, lesson: Lesson, link: HTMLElement) => void} */
function drawProgress(state, lesson, link) {
  const { page, answer } = progressIn(state, lesson);
  const place = page > lesson.cards.length ? "the question" : `card ${page}`;
  set(link, {
    hidden: !page,
    textContent: answer ? "Answered" : `Go on at ${place}`,
    title: answer ? `Your answer: ${answer}` : "",
    ariaLabel: `Lesson ${lesson.number}: ${answer ? `answered ${answer}` : `go on at ${place}`}`,
  });
  link.classList.toggle("answered", Boolean(answer));
  link.dataset.action = JSON.stringify({ name: "lesson", id: lesson.id, page });
}

/** @type {Part} */
export function lessonListPart({ dispatch, state }) {
  const name = $("student-name", HTMLInputElement);
  name.addEventListener("input", () =>
    dispatch({ name: "look", change: { homework: { ...homeworkOf(state()), name: name.value } } }),
  );
  $("hand-in").addEventListener("submit", (event) => {
    event.preventDefault();
    // The page submits its forms by script, which skips the browser's own check.
    if (!name.reportValidity()) return;
    download(fileNameFor(name.value), JSON.stringify(answersFile(state()), null, 2));
  });
  const links = new Map(all("[data-progress]").map((link) => [link.dataset.progress, link]));

  return (state) => {
    if (state.inputs.tab !== "lessons") return;
    const { lessons } = state.boot;
    for (const lesson of lessons) {
      const link = links.get(lesson.id);
      if (link) drawProgress(state, lesson, link);
    }
    const answered = lessons.filter((lesson) => progressIn(state, lesson).answer).length;
    set(name, { value: homeworkOf(state).name });
    set("answered-count", { textContent: `${answered} of ${lessons.length} answered` });
    set("download-answers", { disabled: !answered });
  };
}
