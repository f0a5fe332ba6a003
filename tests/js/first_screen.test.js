// The tour, and the draft model that speculation starts with.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tourStep } from "../../assets/js/state/tour.js";
import { boot, Visitor } from "./visitor.js";

test("speculation starts with a smaller model of the same family as its draft", () => {
  const [small, large] = boot.families[0];
  for (const [model, target, draft] of [
    [small, large, small],
    [large, large, small],
    ["openai-community/gpt2", "openai-community/gpt2", "distilbert/distilgpt2"],
    ["distilbert/distilgpt2", "openai-community/gpt2", "distilbert/distilgpt2"],
  ]) {
    const visitor = new Visitor().settle().does("edit", { field: "model", value: model });
    visitor.does("edit", { field: "strategy", value: "speculative" });
    assert.deepEqual([visitor.typed.model, visitor.typed["speculative.draft_model"]], [target, draft]);
    assert.equal(Boolean(visitor.state.notice), model !== target);
    assert.equal(visitor.does("edit", { field: "strategy", value: "sample" }).typed.model, model);
    assert.equal(visitor.state.notice, null);
  }
});

test("the tour leaves the visitor's work as it was, and an edit ends it", () => {
  const visitor = new Visitor().settle().does("choose", { workspace: "flat" });
  visitor.does("edit", { field: "sampling.top_p", value: "0.5" });
  const before = visitor.state.inputs.workspaces[visitor.state.inputs.open];
  visitor.does("tour").does("tour", { by: 1 }).does("tour", { by: 1 }).does("tour", { by: -1 });
  assert.equal(tourStep(visitor.reload().settle().state), 2);
  visitor.does("leaveTour");
  assert.deepEqual(visitor.state.inputs.workspaces[visitor.state.inputs.open], before);
  assert.equal(tourStep(visitor.does("tour").does("edit", { field: "prompt", value: "Mine" }).state), 0);
  assert.equal(visitor.typed.prefill, "");
  assert.equal(tourStep(visitor.does("tour").does("lesson", { id: boot.lessons[0].id }).does("lesson").state), 0);
});
