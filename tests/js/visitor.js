// A page with no browser, and a stand-in server whose every answer says which request it was made from.

import { readFileSync } from "node:fs";
import { initialState, reduce } from "../../assets/js/state/reducer.js";
import { awaited } from "../../assets/js/state/requests.js";
import { partsOf, storedIn } from "../../assets/js/state/stored.js";
import { shownReply, workspaceOf } from "../../assets/js/state/workspaces.js";

export const boot = JSON.parse(readFileSync(process.env.BOOT, "utf8"));
const LENGTH = 6;

export function seeded(seed) {
  let value = seed * 7919 + 1;
  const below = (end) => {
    value = (value * 48271) % 2147483647;
    return Math.floor((value / 2147483647) * end);
  };
  below(1);
  return { below, pick: (list) => list[below(list.length)] };
}

function frozen(value) {
  if (value && typeof value === "object" && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

function paint({ view, generate }) {
  const { scenario } = view;
  const [most, by] = [Math.min(LENGTH, scenario.max_tokens), { step: 1, run: 3, fill: 3 }[generate] ?? 0];
  const next = (place) => (place + scenario.seed + scenario.prompt.length) % 5;
  const stepwise = boot.strategies[scenario.strategy.kind].stepwise;
  const tokens = stepwise ? view.tokens.slice(0, scenario.max_tokens) : [];
  const length = Math.min(most, stepwise ? tokens.length + by : Math.max(1, view.rounds + by));
  const keep = tokens.length;
  while (tokens.length < length) tokens.push(next(tokens.length));
  const open_end = !tokens.length;
  const position =
    by && generate !== "fill" ? tokens.length - 1 : Math.min(view.position, tokens.length + open_end - 1);
  const screen = { keep, add: tokens.slice(keep), position, open_end, rounds: stepwise ? 0 : length };
  return { ...screen, done: tokens.length >= most, shows: { scenario, tokens, position } };
}

export class Visitor {
  sent = [];
  #slices = new Map();

  constructor(stored = null) {
    this.visits = 0;
    this.load(stored);
  }

  load(stored) {
    this.state = frozen(initialState(boot, `visit${this.visits++}`, stored));
  }

  reload() {
    this.sent = [];
    const parts = Object.fromEntries(partsOf(this.state).map(({ name, value }) => [name, value]));
    this.load(storedIn(structuredClone(parts), true));
    return this;
  }

  get typed() {
    return workspaceOf(this.state).form.typed;
  }

  get reply() {
    return shownReply(this.state);
  }

  act(name, details) {
    this.state = frozen(reduce(this.state, { name, ...details }));
    return this;
  }

  /** Act, and wait for all that follows. */
  does(name, details) {
    return this.act(name, details).settle();
  }

  send() {
    for (const [slot, query] of Object.entries(awaited(this.state))) {
      if (!this.sent.some((one) => one.slot === slot && one.stamp === query.stamp)) this.sent.push({ slot, ...query });
    }
    return this;
  }

  answer(index, error) {
    const [{ slot, stamp, event, data, problem }] = this.sent.splice(index, 1);
    const answer = problem || error ? { error: problem ?? error } : this.serve(event, data);
    return this.act("answered", { slot, stamp, answer });
  }

  settle() {
    for (let turn = 0; this.send().sent.length; turn++) {
      if (turn > 500) throw new Error(`The page never stops asking for ${this.sent.map(({ slot }) => slot)}.`);
      this.answer(0);
    }
    return this;
  }

  serve(event, data) {
    const reply = { panels: { panel: "" }, figures: {}, done: true, progress: "", madeFrom: data };
    if (event === "paint") return { ...reply, ...paint(data) };
    if (event === "grow") return { ...reply, tails: [[data.grown.length]] };
    if (event === "place") return { ...reply, order: [...new Set([...data.order, data.stage])] };
    if (event === "match_tokens")
      return { ...reply, matches: Object.fromEntries(data.ids.map((id) => [id, id])), unmatched: {} };
    if (event === "preset") return { ...reply, sampling: { ...boot.blank.sampling, top_k: 40 } };
    if (event === "read_reply")
      return { ...reply, tokens: [4, 4, 4], position: 1, open_end: false, length: 3, remark: data.text };
    if (event === "open_file") {
      const { tools, ...scenario } = JSON.parse(atob(data.file ?? data));
      if (tools && !data.tool) return { ...reply, tools };
      return { ...reply, view: { scenario: { ...boot.blank, ...scenario } }, notes: [data.tool ?? "A note."] };
    }
    if (event === "open_link") return { ...reply, view: data.view, variants: data.variants };
    if (!data?.job) return reply;
    const slices = (this.#slices.get(data.job) ?? 0) + data.advance;
    this.#slices.set(data.job, slices);
    return { ...reply, slices, done: slices >= 3 };
  }
}
