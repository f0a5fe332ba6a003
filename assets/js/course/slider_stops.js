// The sliders that a course recorded, and their stops.

import { run } from "../state/explore.js";
import { formOf } from "../state/form.js";
import { numberOrText } from "../state/numbers.js";
import { reduce } from "../state/reducer.js";
import { memoised, same } from "../state/values.js";
import { inRounds, shownReply, withWorkspace, workspaceOf } from "../state/workspaces.js";

/** @import {Action, Boot, Form, State} from "../types.js" */
/**
 * An example or a card with sliders. Their stops are recorded only with its `stage` open.
 * @typedef {{name: string, form: Form, stage: string | null, sliders: Record<string, number[]>}} SliderSet
 */

/** @type {(boot: Boot) => SliderSet[]} */
const sliderSetsIn = memoised((boot) =>
  Object.entries(boot.course?.sliders ?? {}).map(([name, sliders]) => {
    const [, lesson, number] = /^lesson\/(.*)\/(\d+)$/.exec(name) ?? [];
    const card = boot.lessons.find(({ id }) => id === lesson)?.cards[Number(number) - 1];
    const { scenario } = card ?? boot.examples[name];
    return { name, form: formOf(boot, scenario), stage: card?.stage ?? null, sliders };
  }),
);

/**
 * The example or card that the sidebar holds, apart from its sliders' values. A link opens it under another name.
 * @type {(state: State) => SliderSet | undefined}
 */
export const sliderSetOf = memoised((state) => {
  const [{ open, lesson }, { form }] = [state.inputs, workspaceOf(state)];
  const held = sliderSetsIn(state.boot).filter(
    (home) =>
      Object.entries(home.form.typed).every(([field, text]) => field in home.sliders || text === form.typed[field]) &&
      same([home.form.order, home.form.path], [form.order, form.path]),
  );
  const names = [open, `lesson/${lesson?.id}/${lesson?.page}`];
  const inLesson = held.find(({ name }) => name.startsWith(`lesson/${lesson?.id}/`));
  return held.find(({ name }) => names.includes(name)) ?? inLesson ?? held[0];
});

/** @type {(state: State) => SliderSet["sliders"]} */
export const slidersOf = (state) => sliderSetOf(state)?.sliders ?? {};

/**
 * A slider goes to its nearest stop, the others go back, and the reply is the one that this setting wrote.
 * @type {(state: State, action: Action) => State}
 */
export function snappedToStop(state, action) {
  const [home, field, wanted] = [sliderSetOf(state), action.field, numberOrText(String(action.value), false)];
  if (!home?.sliders[field]) return reduce(state, action);
  if (typeof wanted !== "number") return state;
  const [stop] = home.sliders[field].toSorted((one, other) => Math.abs(one - wanted) - Math.abs(other - wanted));
  const [edited, reply] = [reduce(state, { ...action, value: String(stop) }), shownReply(state)];
  const text = workspaceOf(edited).form.typed[field];
  if (text === workspaceOf(state).form.typed[field]) return state;
  const next = withWorkspace(edited, {
    form: { ...home.form, typed: { ...home.form.typed, [field]: text } },
    explored: [],
  });
  return run(next, reply && !inRounds(state, reply.root) ? reply.position : state.activity?.rest);
}
