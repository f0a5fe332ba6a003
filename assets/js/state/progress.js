// How far a student has got in each lesson. It is kept in the look, so that Undo never takes back an answer.

import { withLook } from "./workspaces.js";

/** @import {Homework, Lesson, Progress, State} from "../types.js" */

/** @type {Homework} */
const NONE = { name: "", lessons: {} };

/** @type {(state: State) => Homework} */
export const homeworkOf = (state) => state.inputs.look.homework ?? NONE;

/** @type {(state: State, id: string, change: Progress) => Homework} */
export function homeworkWith(state, id, change) {
  const { lessons, ...rest } = homeworkOf(state);
  return { ...rest, lessons: { ...lessons, [id]: { ...lessons[id], ...change } } };
}

/**
 * With what other tabs have done since the same Start afresh. Of two answers, the later counts.
 * @type {(own: Homework, other: Homework) => Homework}
 */
export function merged(own, other) {
  if (own.since !== other.since) return own;
  const newer = Object.entries(other.lessons).filter(
    ([id, { at = 0 }]) => !own.lessons[id] || at > (own.lessons[id].at ?? 0),
  );
  return { ...own, name: own.name || other.name, lessons: { ...own.lessons, ...Object.fromEntries(newer) } };
}

/**
 * A look at the prediction does not begin a lesson, nor lose the place in it.
 * @type {(state: State, id: string, page: number) => State}
 */
export const withPlace = (state, id, page) =>
  page ? withLook(state, { homework: homeworkWith(state, id, { page }) }) : state;

/**
 * `page` is where to go on from: 0 if the lesson is not begun.
 * @type {(state: State, lesson: Lesson) => {page: number, answer?: string}}
 */
export function progressIn(state, { id, cards }) {
  const question = cards.length + 1;
  const { page, checked } = homeworkOf(state).lessons[id] ?? {};
  if (checked) return { page: question, answer: checked.answer };
  // Work from an earlier release has only what was typed, and a lesson may have lost cards since.
  return { page: Math.min(question, page ?? (state.inputs.answers[id] ? question : 0)) };
}
