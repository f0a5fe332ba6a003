// Seeded sequences of edits, runs, failures and reloads, with answers that come late and out of order.

import assert from "node:assert/strict";
import { test } from "node:test";
import { isCurrent } from "../../assets/js/state/jobs.js";
import { currentResult } from "../../assets/js/state/queries.js";
import { currentReply } from "../../assets/js/state/workspaces.js";
import { boot, seeded, Visitor } from "./visitor.js";

const TEXTS = ["prompt", "constraint", "best_of_n.validator"];

/** What the visitor typed last into each box, by the workspace that it was typed into. */
class Typist extends Visitor {
  texts = new Map();
  questions = new Set();
  seen = new Map();

  type(field, value) {
    this.act("edit", { field, value });
    this.texts.set(`${this.state.inputs.open} ${field}`, value);
  }
}

function movesOf(page, { below, pick }) {
  const position = () => below(6);
  const marker = () => `typed ${below(1e9)}`;
  return [
    () => page.type(pick(TEXTS), marker()),
    () => {
      const before = page.typed.prompt;
      page.type("prompt", `${before}x`);
      page.type("prompt", before);
    },
    () => page.act("edit", { field: "sampling.top_k", value: pick(["0", "3", "1,000", "1.000"]) }),
    () => page.act("edit", { field: pick(["seed", "max_tokens"]), value: String(1 + below(8)) }),
    () => page.act("edit", { field: "strategy", value: pick(Object.keys(boot.strategies)) }).act("commit"),
    () =>
      page.act("choose", {
        workspace: pick([...Object.keys(page.state.inputs.workspaces), "flat", "best-of", "seam"]),
      }),
    () => page.act(pick(["run", "step", "back", "stop", "play", "tick", "resample", "grow", "reset", "retry"])),
    () => page.act(pick(["run", "step"])),
    () => page.act("go", { position: position() }),
    () => page.act("take", { at: page.reply?.position ?? 0, tail: [5 + below(3)], unmasked: !below(5) }),
    () => page.act("restore", { branch: below(3), position: position() }),
    () => page.act("mask", { on: !below(2) }),
    () => page.act("adopt", { tokens: [7, 7, below(3)] }),
    () => page.act(pick(["ban", "addStage", "preset"]), { token: 1, stage: "xtc", group: "engines", preset: "vLLM" }),
    () => page.act("tab", { tab: pick(["explore", "compare", "lab", "lessons"]) }),
    () => {
      page.questions.delete(page.state.inputs.typed.questions);
      page.act("type", { field: "questions", value: marker() });
      page.questions.add(page.state.inputs.typed.questions);
    },
    () => page.act("type", { field: pick(["seeds", "budget"]), value: String(1 + below(3)) }),
    () => page.act("comparison", { source: pick(["", "own-0", ...Object.keys(boot.comparisons)]) }),
    () => page.act(pick(["readyQuestions", "myQuestions", "setVariant", "editVariant"]), { index: below(2) }),
    () =>
      page.act(pick(["job", "job", "stopJob"]), { slot: pick(["measure", "race", "compare", "sweep", "precision"]) }),
    () => page.act("lesson", { id: pick(boot.lessons).id }).act("turn", { by: 1 + below(3) }),
    () => {
      const { inputs, history } = page.state;
      if (!history.past.length) return;
      page.act("undo").act("redo");
      assert.deepEqual({ ...page.state.inputs, look: null }, { ...inputs, look: null });
    },
    () => page.reload(),
    () => page.settle(),
    () => page.settle(),
  ];
}

function nothingIsLost({ state, texts, questions, seen, reply }) {
  const { workspaces, typed, compare } = state.inputs;
  for (const [place, text] of texts) {
    const [workspace, field] = place.split(" ");
    assert.equal(workspaces[workspace].form.typed[field], text);
  }
  for (const text of questions) assert.ok([typed, ...compare.kept].some((one) => one.questions === text));

  if (reply && boot.strategies[reply.root.strategy.kind].stepwise) {
    const root = JSON.stringify(reply.root);
    seen.set(root, new Set(seen.get(root)).add(reply.tokens.map((token) => `${token},`).join("")));
  }
  const held = Object.values(workspaces).flatMap((workspace) => workspace.explored);
  const roots = held.map((one) => JSON.stringify(one.root));
  for (const [root, replies] of seen) {
    const paths = held.filter((_, index) => roots[index] === root).flatMap((one) => [one, ...one.branches]);
    for (const tokens of replies)
      assert.ok(
        paths.some((path) => `${path.tokens},`.startsWith(tokens)),
        `lost ${tokens}`,
      );
  }
}

/** Against the boxes as typed, and not against the stamps that the page itself compares. */
function currentResultsAreTrue({ state, typed, reply }, checked) {
  const holds = ({ prompt, constraint }) => prompt === typed.prompt && (constraint?.source ?? "") === typed.constraint;
  const screen = currentReply(state) && currentResult(state, "screen");
  if (screen) {
    const { scenario, tokens, position } = screen.shows;
    assert.ok(holds(scenario));
    assert.deepEqual([tokens, position], [reply.tokens, reply.position]);
    assert.deepEqual([scenario.strategy.kind, String(scenario.seed)], [typed.strategy, typed.seed]);
    assert.equal(String(scenario.sampling.top_k || "off"), typed["sampling.top_k"]);
    checked.screen += 1;
  }
  for (const [slot, job] of Object.entries(state.jobs)) {
    if (!job.reply || !isCurrent(state, slot)) continue;
    const { measurement, experiment, view } = job.reply.madeFrom;
    const { budget, seeds, questions } = state.inputs.typed;
    if (measurement) assert.ok(holds(measurement.scenario) && String(measurement.budget) === budget);
    if (view) assert.ok(holds(view.scenario) && String(view.tokens) === String(reply.tokens));
    if (experiment) {
      assert.deepEqual([String(experiment.seeds), experiment.questions], [seeds, questions]);
      assert.deepEqual(experiment.variants[0], state.inputs.compare.variants[0]);
    }
    checked.job += 1;
  }
}

test("nothing typed or tried is lost, and no result is current under other inputs", () => {
  const checked = { screen: 0, job: 0 };
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 70); seed++) {
    const [page, random] = [new Typist(), seeded(seed)];
    const moves = movesOf(page, random);
    for (let turn = 0; turn < 250; turn++) {
      try {
        if (page.send().sent.length && random.below(2)) {
          const kind = random.pick([null, null, null, null, null, "offline", "busy", "input"]);
          page.answer(random.below(page.sent.length), kind && { kind, message: kind });
        } else random.pick(moves)();
        nothingIsLost(page);
        currentResultsAreTrue(page, checked);
      } catch (error) {
        throw new Error(`Seed ${seed}, turn ${turn}: ${error.stack}`);
      }
    }
    page.settle();
  }
  assert.ok(checked.screen > 1000 && checked.job > 1000, JSON.stringify(checked));
});
