// A student's progress, and the file that they hand in.

import assert from "node:assert/strict";
import { test } from "node:test";
import { linkOf } from "../../assets/js/state/exchange.js";
import { answersFile, fileNameFor, lookAfterCheck } from "../../assets/js/state/hand_in.js";
import { inListOrder } from "../../assets/js/state/lessons.js";
import { progressIn } from "../../assets/js/state/progress.js";
import { boot, Visitor } from "./visitor.js";

const [lesson] = boot.lessons;
const [{ id }, question] = [lesson, lesson.cards.length + 1];
const atQuestion = () => new Visitor().does("lesson", { id, page: question });
const type = (page, value) => page.does("type", { field: "lesson-answer", value });
const check = (page, answer) => type(page, answer).does("look", { change: lookAfterCheck(page.state) });

test("a lesson is begun at its first card, and a look at the prediction keeps the place", () => {
  const page = new Visitor().does("lesson", { id });
  assert.deepEqual(progressIn(page.state, lesson), { page: 0 });
  page.does("turn", { by: 1 }).does("turn", { by: 1 }).does("lesson", { id }).reload();
  assert.deepEqual(progressIn(page.state, lesson), { page: 2 });
});

test("the file has what was checked last, with the scenario of that moment, whatever follows", () => {
  const page = check(check(atQuestion(), "first").does("edit", { field: "prompt", value: "Mine" }), "my-answer");
  assert.ok(!JSON.stringify(linkOf(page.state)).includes("my-answer"));
  type(check(page.does("edit", { field: "prompt", value: "Later" }), " "), "never checked");
  while (page.state.history.past.length) page.does("undo");
  const { answers } = answersFile(page.reload().state);
  assert.deepEqual(
    [Object.keys(answers), answers[id].answer, answers[id].scenario.prompt],
    [[id], "my-answer", "Mine"],
  );
  assert.equal(page.does("lesson", { id, page: question }).state.inputs.typed["lesson-answer"], "my-answer");
});

test("an answer typed before progress was kept counts as begun", () => {
  const { homework, ...look } = atQuestion().state.inputs.look;
  const page = new Visitor({ inputs: { ...type(atQuestion(), "7").state.inputs, look } });
  assert.deepEqual([progressIn(page.state, lesson), answersFile(page.state).answers], [{ page: question }, {}]);
});

test("the list's order is by unit, with a teacher's own lessons apart", () => {
  const units = ["b", "a", "b", "a", "", "b"];
  const lessons = units.map((unit, number) => ({ unit, number, own: number === 0 }));
  assert.deepEqual(
    inListOrder(lessons).map(({ number }) => number),
    [0, 1, 3, 2, 5, 4],
  );
});

test("a name cannot lead the file's name astray", () => {
  assert.equal(fileNameFor("../Zoë O'Neil"), "answers-Zoë-O-Neil.json");
});
