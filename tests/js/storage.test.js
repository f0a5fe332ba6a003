// Branches, results, answers and biases stay the visitor's own, whatever happens around them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fragmentOf, readLink } from "../../assets/js/net/links.js";
import { exportedScenario, linkOf } from "../../assets/js/state/exchange.js";
import { drawnReply, isCurrent } from "../../assets/js/state/jobs.js";
import { initialState } from "../../assets/js/state/reducer.js";
import { awaited } from "../../assets/js/state/requests.js";
import { storedIn } from "../../assets/js/state/stored.js";
import { currentReply, hidden, sidebarScenario, workspaceOf } from "../../assets/js/state/workspaces.js";
import { boot, Visitor } from "./visitor.js";

const OFFLINE = { kind: "offline", message: "" };
const open = (workspace, page = new Visitor()) => page.does("choose", { workspace });
const edit = (page, field, value) => page.does("edit", { field, value });
const only = (page, slot) => page.send().sent.findIndex((query) => query.slot === slot);
const byLink = async (page) =>
  new Visitor().does("link", { link: await readLink(await fragmentOf(linkOf(page.state))) });

test("every branch is kept and can be reached, past the number that a screen draws", async () => {
  const [page, count] = [open("flat"), boot.limits.branches + 20];
  for (let token = 10; token < 10 + count; token++) page.does("take", { at: 0, tail: [token] });
  const drawn = () => page.state.results.screen.data.view.branches.map(({ tokens }) => tokens[0]);
  const newest = drawn();
  assert.equal(newest.length, boot.limits.branches);
  page.does("otherBranches");
  assert.equal(new Set([...newest, ...drawn()]).size, count);
  assert.equal((await byLink(page)).reply.branches.length, count);
  assert.equal(page.does("restore", { branch: drawn().indexOf(10), position: 0 }).reply.tokens[0], 10);
});

test("a second click on a row does not stop its branch", () => {
  const page = open("flat").act("take", { at: 0, tail: [9] });
  assert.deepEqual(page.does("take", { at: 0, tail: [9] }).reply.tokens.length, 6);
});

test("Try again goes on with a run, a branch or a request that an outage cut off", () => {
  for (const [name, details] of [["run"], ["take", { at: 0, tail: [9] }]]) {
    const page = open("flat").act(name, details);
    page.answer(only(page, "activity")).answer(only(page, "activity"), OFFLINE).settle();
    assert.ok(page.reply.tokens.length < 6);
    assert.equal(page.does("retry").reply.tokens.length, 6);
  }
  const page = open("flat").act("addStage", { stage: "xtc" });
  page.answer(only(page, "command"), OFFLINE).does("retry");
  assert.ok(workspaceOf(page.state).form.order.includes("xtc"));
});

test("two edits with a step between them are two steps of Undo", () => {
  const page = edit(open("flat").does("go", { position: 0 }), "sampling.top_k", "3").does("step");
  edit(page, "sampling.top_k", "5").does("undo");
  assert.deepEqual([page.typed["sampling.top_k"], page.reply.position], ["3", 1]);
});

test("changing strategy leaves the grammar's switch as it is", () => {
  const page = open("seam");
  const strategy = (value) => page.act("edit", { field: "strategy", value }).does("commit");
  const switches = () => [workspaceOf(page.state).form.unmasked, page.reply.unmasked];
  strategy("beam").does("mask", { on: false });
  assert.deepEqual([strategy("sample").reply.root.strategy.kind, ...switches()], ["sample", true, true]);
  page.does("mask", { on: true });
  assert.deepEqual([strategy("beam").reply.root.strategy.kind, ...switches()], ["beam", false, false]);
});

/** Its two models share one token, which is 1 in the first and 7 in the other. */
class TwoModels extends Visitor {
  serve(event, data) {
    if (event !== "match_tokens") return super.serve(event, data);
    const [from, to] = data.other === "other" ? [1, 7] : [7, 1];
    const unmatched = data.ids.filter((id) => id !== from).map((id) => [id, `“word ${id}”`]);
    return { matches: data.ids.includes(from) ? { [from]: to } : {}, unmatched: Object.fromEntries(unmatched) };
  }
}

test("a ban follows its token to another model, and one with no match waits for its own", () => {
  const page = open("flat", new TwoModels()).does("ban", { token: 1 }).does("ban", { token: 2 });
  const [{ model }, sent] = [page.typed, () => page.state.results.screen.data.view.scenario];
  edit(page, "model", "other");
  assert.deepEqual([sent().model, sent().sampling.logit_bias], [model, { 1: false, 2: false }]);
  assert.match(page.does("ban", { token: 3 }).state.problem.message, /Press Run/);
  page.does("run");
  assert.deepEqual([sent().model, sent().sampling.logit_bias], ["other", { 7: false }]);
  assert.match(workspaceOf(page.state).notes[0], /no single token for “word 2”/);
  edit(page, "model", model);
  assert.deepEqual([sent().sampling.logit_bias, workspaceOf(page.state).notes], [{ 1: false, 2: false }, []]);
});

test("a link opens with the next token still hidden, or on the whole reply", async () => {
  const page = open("flat").does("look", { change: { whole: true } });
  assert.ok((await byLink(page)).state.results.map.reply);
  page.does("look", { change: { presenting: true } }).does("type", { field: "guess", value: true });
  const other = new Visitor().act("link", { link: linkOf(page.state) });
  other.answer(only(other, "command"));
  assert.equal(awaited(other.state).screen.data.view.hide, "this");
  assert.equal(hidden((await byLink(page.does("reveal"))).state), "later");
});

test("each lesson keeps its answer", () => {
  const [page, [one, two]] = [new Visitor(), boot.lessons];
  page.does("lesson", { id: one.id }).does("type", { field: "lesson-answer", value: "mine" });
  assert.equal(page.does("lesson", { id: two.id }).state.inputs.typed["lesson-answer"], "");
  assert.equal(page.reload().does("lesson", { id: one.id }).state.inputs.typed["lesson-answer"], "mine");
});

test("a lesson's card does not measure again after a reload", () => {
  const lesson = boot.lessons.find(({ cards }) => cards.some(({ look }) => look === "race"));
  const by = 1 + lesson.cards.findIndex(({ look }) => look === "race");
  const page = new Visitor().does("lesson", { id: lesson.id }).does("turn", { by });
  const { jobs } = page.state;
  assert.deepEqual(page.reload().settle().state.jobs, jobs);
  assert.ok(jobs.race.reply.done && isCurrent(page.state, "race"));
});

test("a result that has its drawings asks for no other", () => {
  const page = open("seam").act("tab", { tab: "lab" });
  const drawings = [330, 890].map((width) => ({ look: { width }, panels: {}, figures: {} }));
  const { stamp } = awaited(page.state).measure;
  page.act("answered", { slot: "measure", stamp, answer: { panels: {}, figures: {}, done: true, drawings } });
  for (const [width, drawing] of [360, 1400].map((one, index) => [one, drawings[index]])) {
    const { state } = page.act("resized", { width });
    assert.deepEqual([awaited(state).measure, drawnReply(state, "measure")], [undefined, drawing]);
  }
});

test("an audit that the example replaced comes back with its scenario and cases", () => {
  const page = open("seam").does("tab", { tab: "audit" }).does("type", { field: "cases", value: "mine" });
  const { audit } = page.does("job", { slot: "audit" }).state.jobs;
  assert.notEqual(page.does("auditExample").state.jobs.audit.name, audit.name);
  open("seam", page.reload()).does("myCases", { index: 0 });
  assert.deepEqual(page.state.jobs.audit, audit);
});

const audited = (page, cases) => page.does("type", { field: "cases", value: cases }).does("job", { slot: "audit" });

test("a second run of the same audit replaces the first only once it has finished", () => {
  const page = audited(open("seam").does("tab", { tab: "audit" }), "mine");
  const { reply, name } = page.state.jobs.audit;
  page.act("job", { slot: "audit" }).answer(only(page, "audit"), OFFLINE);
  assert.deepEqual([page.state.jobs.audit.reply, page.state.jobs.audit.error], [reply, OFFLINE]);
  page.act("job", { slot: "audit" }).reload().does("stopJob", { slot: "audit" });
  assert.deepEqual([page.state.jobs.audit.name, page.state.jobs.audit.error], [name, null]);
  const { jobs, earlierJobs } = page.does("job", { slot: "audit" }).state;
  assert.ok(jobs.audit.name !== name && jobs.audit.reply.done && !earlierJobs.length);
});

test("an earlier audit, comparison or sweep is opened from its menu, with its inputs", () => {
  for (const [slot, tab] of [
    ["audit", "audit"],
    ["compare", "compare"],
    ["sweep", "compare"],
  ]) {
    const page = open("seam").does("tab", { tab }).does("type", { field: "cases", value: "mine" });
    const first = page.does("job", { slot }).state.jobs[slot];
    open("flat", page).does("type", { field: "cases", value: "other" }).does("type", { field: "seeds", value: "3" });
    const second = page.does("type", { field: "sweep-values", value: "1; 2" }).does("job", { slot }).state.jobs[slot];
    for (const job of [first, second]) {
      assert.deepEqual(page.reload().does("openEarlier", { index: 0 }).state.jobs[slot], job);
      assert.ok(isCurrent(page.state, slot) && page.state.earlierJobs.length === 1);
    }
  }
});

test("a pasted reply that is shown without the mask leaves the grammar on", () => {
  const page = open("seam").act("pasteReply", { text: "out of order" });
  const [serve, { constraint }] = [page.serve.bind(page), sidebarScenario(page.state)];
  page.serve = (event, data) => ({ ...serve(event, data), ...(event === "read_reply" && { unmasked: true }) });
  assert.ok(constraint && page.settle().reply.unmasked);
  for (const scenario of [sidebarScenario(page.state), exportedScenario(page.state)])
    assert.deepEqual([scenario.constraint, scenario.path], [constraint, []]);
  assert.equal(page.does("run").reply.unmasked, false);
});

test("under lookahead, bias is measured from the token at which the round on screen begins", () => {
  const page = open("seam");
  const serve = page.serve.bind(page);
  page.serve = (event, data) => ({
    ...serve(event, data),
    ...(event === "paint" && { round_starts: [0, 3, 4, 5, 5, 5] }),
  });
  edit(page, "strategy", "lookahead").does("run").does("go", { position: 1 }).does("job", { slot: "measure" });
  assert.equal(page.state.jobs.measure.data.measurement.scenario.path.length, 3);
});

test("presenting outlasts a reload, but a new tab starts with My work in view", () => {
  const { inputs } = open("flat").does("look", { change: { presenting: true } }).state;
  const presents = (isReload) => new Visitor(storedIn({ inputs }, isReload)).state.inputs.look.presenting;
  assert.deepEqual([presents(true), presents(false)], [true, false]);
});

test("bans that were set under a model that the server lacks are not called a missing token", () => {
  const page = open("flat").does("ban", { token: 1 });
  const serve = page.serve.bind(page);
  page.serve = (event, data) =>
    event === "match_tokens" ? { matches: {}, unmatched: { 1: "#1" }, lacks_model: true } : serve(event, data);
  assert.match(workspaceOf(edit(page, "model", "other").state).notes[0], /^This server lacks/);
});

test("a reply that was stored before its strategy gained a setting is still the current one", () => {
  const { inputs } = edit(open("flat"), "strategy", "beam").does("run").state;
  const added = /"(beam\.)?(groups|diversity_penalty)":[^,}]+,?/g;
  const older = JSON.parse(JSON.stringify(inputs).replace(added, "").replaceAll(",}", "}"));
  assert.equal(older.workspaces.flat.explored.at(-1).root.strategy.groups, undefined);
  const state = initialState(boot, "again", { inputs: older });
  assert.equal(currentReply(state), workspaceOf(state).explored.at(-1));
  assert.equal(workspaceOf(state).form.typed["beam.groups"], "1");
});
