// What Check keeps, and the file that a student hands in. playground/teaching/homework/answers.py reads it.

import { exportedScenario } from "./exchange.js";
import { homeworkOf, homeworkWith } from "./progress.js";
import { attempt, InputError } from "./values.js";

/** @import {Look, State} from "../types.js" */

/**
 * An empty box replaces no answer, and a sidebar with a mistake in it does not keep one from being given.
 * @type {(state: State, at: number) => Partial<Look>}
 */
export function lookAfterCheck(state, at) {
  const [{ lesson }, answer] = [state.inputs, String(state.inputs.typed["lesson-answer"])];
  if (!lesson || !answer.trim()) return { checked: answer };
  const scenario = attempt(() => exportedScenario(state));
  const checked = { answer, scenario: scenario instanceof InputError ? null : scenario };
  return { checked: answer, homework: homeworkWith(state, lesson.id, { page: lesson.page, at, checked }) };
}

/** @type {(state: State) => {version: 1, name: string, model: string, answers: object}} */
export function answersFile(state) {
  const { name, lessons } = homeworkOf(state);
  const answers = state.boot.lessons.map(({ id }) => [id, lessons[id]?.checked]).filter(([, checked]) => checked);
  return { version: 1, name: name.trim(), model: state.boot.blank.model, answers: Object.fromEntries(answers) };
}

/** @type {(name: string) => string} */
export const fileNameFor = (name) => `${["answers", ...(name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [])].join("-")}.json`;
