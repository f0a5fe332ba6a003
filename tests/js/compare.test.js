import assert from "node:assert/strict";
import { test } from "node:test";
import { boot, Visitor } from "./visitor.js";

const MINE = "1 + 1 - 1 => 1";
const READY = boot.comparisons.reasoning.questions;

/** @param {Record<string, string>} typed */
function compare(typed = {}) {
  const page = new Visitor().does("tab", { tab: "compare" });
  for (const [field, value] of Object.entries(typed)) page.does("type", { field, value });
  return page;
}

function sent(page) {
  const { questions, answer } = page.does("job", { slot: "compare" }).state.jobs.compare.data.experiment;
  return [questions, answer];
}

const choose = (page, source) => page.does("comparison", { source });

test("the visitor's questions are scored on a ready comparison's field, whichever came first", () => {
  const page = choose(compare({ questions: MINE }), "reasoning");
  assert.deepEqual(sent(page), [MINE, "answer"]);
  assert.deepEqual(sent(choose(page, "loops")), [MINE, ""]);
  assert.deepEqual(sent(choose(compare(), "reasoning").does("type", { field: "questions", value: MINE })), [
    MINE,
    "answer",
  ]);
});

test("an answer that the visitor named stays with their questions", () => {
  assert.deepEqual(sent(choose(compare({ questions: MINE, answer: "/\\d/" }), "reasoning")), [MINE, "/\\d/"]);
});

test("an answer with no questions is set aside, and does not keep a comparison's own from it", () => {
  const page = choose(compare({ answer: "tag" }), "loops");
  assert.deepEqual(sent(page), ["", "tag"]);
  assert.deepEqual(sent(choose(page, "reasoning")), [READY, "answer"]);
  assert.deepEqual(page.state.inputs.compare.kept, [{ questions: "", answer: "tag" }]);
});

test("questions that are put back get the comparison's field, if they have none", () => {
  const page = choose(compare({ questions: MINE }).does("readyQuestions"), "reasoning");
  assert.deepEqual(sent(page.does("myQuestions", { index: 0 })), [MINE, "answer"]);
  assert.deepEqual(page.state.inputs.compare.kept, []);
});
