// The Audit tab's state.

import assert from "node:assert/strict";
import { test } from "node:test";
import { editedTemplate } from "../../assets/js/state/case_prompt.js";
import { isCurrent } from "../../assets/js/state/jobs.js";
import { Visitor } from "./visitor.js";

const MINE = "input,tag\nMy own case,sunny";

class Auditing extends Visitor {
  serve(event, data) {
    const openings = {
      0: {
        template: 0,
        inputs: { input: "first case" },
        prompt: "The first case",
        seed: 7,
        tokens: [1, 2, 3],
        position: 1,
        round: null,
      },
    };
    return { ...super.serve(event, data), ...(event === "audit" && { templates: [data.scenario], openings }) };
  }
}

const audited = () =>
  new Auditing()
    .does("tab", { tab: "audit" })
    .does("type", { field: "cases", value: MINE })
    .does("job", { slot: "audit" });

test("the example sets the visitor's cases aside, and they come back after a reload", () => {
  const page = audited().does("auditExample");
  assert.match(page.state.inputs.typed.cases, /^input,team/);
  assert.ok(isCurrent(page.state, "audit"));
  assert.equal(page.reload().does("myCases", { index: 0 }).state.inputs.typed.cases, MINE);
});

test("a filter draws the same audit again, and an edited case makes it out of date", () => {
  const page = audited();
  const { job } = page.state.jobs.audit.reply.madeFrom;
  const { madeFrom } = page.does("type", { field: "audit-filter", value: "own" }).state.jobs.audit.reply;
  assert.deepEqual([madeFrom.job, madeFrom.filter, madeFrom.advance], [job, "own", false]);
  assert.ok(isCurrent(page.state, "audit"));
  assert.ok(!isCurrent(page.does("type", { field: "cases", value: `${MINE}\nAnother,cloudy` }).state, "audit"));
});

test("looking at a case leaves the audit current, and changing it there does not", () => {
  const page = audited().does("exploreCase", { index: 0 });
  assert.deepEqual([page.state.inputs.tab, page.typed.prompt, page.reply.position], ["explore", "The first case", 1]);
  assert.ok(isCurrent(page.does("tab", { tab: "audit" }).state, "audit"));
  assert.deepEqual(Object.keys(page.state.inputs.workspaces), Object.keys(audited().state.inputs.workspaces));
  page.does("exploreCase", { index: 0 }).does("edit", { field: "prompt", value: "Changed" });
  assert.ok(!isCurrent(page.does("tab", { tab: "audit" }).state, "audit"));
  assert.equal(page.typed.prompt, "Changed");
});

test("an edit made while a case is open applies to the scenario that was audited, placeholder and all", () => {
  const page = audited().does("edit", { field: "prompt", value: "The {input}" }).does("job", { slot: "audit" });
  page.does("exploreCase", { index: 0 }).does("edit", { field: "constraint", value: 'start: "x"' });
  page.does("tab", { tab: "audit" });
  assert.deepEqual([page.typed.prompt, page.typed.constraint, page.typed.seed], ["The {input}", 'start: "x"', "0"]);
  page.does("exploreCase", { index: 0 }).does("edit", { field: "prompt", value: "Route the first case, please" });
  assert.equal(page.does("tab", { tab: "audit" }).typed.prompt, "Route the {input}, please");
});

test("each placeholder goes back to its own place, whatever its input says", () => {
  const template = "Is {a} a name? {b}. Give a name";
  for (const [a, b] of [
    ["", "x"],
    ["name", "x"],
    ["same", "same"],
  ]) {
    const filled = `Is ${a} a name? ${b}. Give a name`;
    assert.equal(editedTemplate(template, { a, b }, filled, `${filled}!`), `${template}!`);
    assert.equal(editedTemplate(template, { a, b }, filled, `So: ${filled}`), `So: ${template}`);
    assert.equal(editedTemplate(template, { a, b }, `Example\n\n${filled}`, `Example\n\n${filled}!`), `${template}!`);
  }
});

test("the columns that were chosen stay with their table", () => {
  const page = audited().does("chooseColumn", { key: "tag", column: "" });
  assert.ok(page.does("type", { field: "cases", value: `${MINE}\nmore` }).state.inputs.typed["audit-columns"]);
  assert.ok(!page.does("type", { field: "cases", value: "text,tag" }).state.inputs.typed["audit-columns"]);
});

test("the settings reach the audit, outlast a reload, and come back with an earlier result", () => {
  const page = audited();
  assert.equal(page.state.jobs.audit.data.options, undefined);
  page.does("chooseColumn", { key: "tag", column: "truth" }).does("type", { field: "audit-try", value: "lookahead" });
  const prompt = `${page.does("keepVariant").does("keepVariant").typed.prompt}\n\n{input}`;
  page.does("placeInput", { keepsPrompt: true }).does("edit", { field: "prompt", value: "So {input}" });
  const { options, scenario } = page.reload().does("job", { slot: "audit" }).state.jobs.audit.data;
  assert.deepEqual([options.columns, options.fixes], [{ tag: "truth" }, ["lookahead"]]);
  assert.deepEqual(
    Object.values(options.variants).map((one) => one.prompt),
    [prompt],
  );
  assert.equal(scenario.prompt, "So {input}");
  assert.equal(page.does("swapVariant", { variant: "Variant 1" }).typed.prompt, prompt);
  assert.ok(isCurrent(page.does("openEarlier", { index: 0 }).state, "audit"));
  assert.equal(page.state.inputs.typed["audit-variants"], "");
});
