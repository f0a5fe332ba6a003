// How far a student has got in each lesson. It is kept in the look, so that Undo never takes back an answer.

import { withLook } from "./workspaces.js";

/** @import {Homework, Lesson, Progress, State} from "../types.js" */

/** @type {Homework} */
const NONE = { name: "", lessons: {} };

/** @type {(state: State) => Homework} */
export const homeworkOf = (state) => state.inputs.look.homework ?? NONE;

/** @type {(state: State, id: string, change: Progress) => Homework} */
export function homeworkWith(state, id, change) {
  const { name, lessons } = homeworkOf(state);
  return { name, lessons: { ...lessons, [id]: { ...lessons[id], ...change } } };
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
