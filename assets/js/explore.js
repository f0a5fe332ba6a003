// The Explore screen. The browser holds the view; the server only turns it into panels.

import { $, addActions, latestOnly, pause, reveal, same, show, startsWith } from "./dom.js";
import { readScenario, writeScenario } from "./form.js";
import { showReply, widthOf } from "./jobs.js";
import { plot } from "./plots.js";
import { ask, boot, clearErrors, showError } from "./server.js";
import { essence } from "./stages.js";

const PLAY_MILLISECONDS = 700;

let view = null; // what is on screen
let screen = { positions: 0, done: false };
let activity = 0; // a loop stops once this moves on
let looping = false;
let stale = false; // the prompt, constraint or model was edited after the view was made
let queue = Promise.resolve();
const listeners = [];

export const currentView = () => view;
export const isStale = () => stale;
export const onPainted = (listener) => listeners.push(listener);

// A strategy that is not stepwise works in rounds, and has no tree to branch in.
const inRounds = (scenario) => !boot.strategies[scenario.strategy.kind].stepwise;

function freshView() {
  const scenario = readScenario();
  return {
    scenario,
    tokens: scenario.path,
    forced: scenario.path.map((_, index) => index),
    unmasked: Boolean(scenario.constraint) && !$("mask-on").checked,
    stage: view?.stage ?? null,
    follow: $("follow").value,
    branches: view && !stale ? remembered(view) : [],
  };
}

// The view's branches, with its reply among them.
function remembered({ branches, tokens, forced, unmasked, scenario }) {
  if (inRounds(scenario) || !tokens.length) return branches;
  if (branches.some((branch) => startsWith(branch.tokens, tokens))) return branches;
  const others = branches.filter((branch) => branch.unmasked !== unmasked || !startsWith(tokens, branch.tokens));
  return [...others, { tokens, forced, unmasked }].slice(-boot.limits.branches);
}

// Ask for a changed view. Requests go one at a time, each built on the answer to the one before.
function request(change, generate = "none", { fresh = false, wanted = () => true } = {}) {
  const send = async () => {
    if (!wanted() || !(view || fresh)) return false;
    const next = fresh ? { ...freshView(), ...change } : { ...view, ...(typeof change === "function" ? change(view) : change) };
    const form = readScenario();
    if (!fresh) next.scenario = { ...next.scenario, sampling: form.sampling, seed: form.seed, max_tokens: form.max_tokens };
    if (next.scenario.model !== view?.scenario.model) $("model-status").textContent = "Loading the model (its first use downloads it)…";

    const reply = await ask("paint", { view: next, generate, chart_width: widthOf("chart"), full_width: next.stage ? widthOf("stage-chart") : undefined });
    $("model-status").textContent = reply.model ?? screen.model ?? "";
    clearErrors();
    if (reply.error) showError(reply.error);
    else {
      if (fresh) stale = !same(form, readScenario()) && stale;
      await paint(reply, fresh);
    }
    return !reply.error;
  };
  return (queue = queue.then(send, send));
}

async function paint(reply, fresh) {
  const positionBefore = view?.position;
  screen = reply;
  view = reply.view;
  recorded &&= stale || (looping && !reply.done && $("example").selectedIndex === 0);
  if (recorded) return;
  $("sampling-panels").hidden = inRounds(view.scenario);
  $("beam-panels").hidden = !reply.panels.lattice;
  $("round").hidden = !reply.panels.round;
  $("timing-card").hidden = !reply.timeable;
  for (const id of ["stage-chart", "memory-chart"]) $(id).hidden = !reply.figures[id];
  const changed = Object.entries(reply.panels).filter(([id, markup]) => show(id, markup)).map(([id]) => id);
  if (changed.includes("reply")) reveal($("reply"), $("reply").querySelector("[aria-current]"), 4);
  if (changed.includes("lattice")) reveal($("lattice"), $("lattice").querySelector(".current"), 0);
  if (changed.includes("tree") && (view.selected || view.position !== positionBefore)) revealInTree();
  if (fresh) show("prompt-report", "");
  $("status").textContent = reply.status;
  $("scrubber").max = reply.positions - 1;
  if (!$("scrubber").matches(":active")) $("scrubber").value = view.position;
  $("mask-on").checked = !view.unmasked;
  if (fresh) $("follow").value = view.follow;
  $("explore").dataset.passes = reply.passes;
  updateButtons();
  for (const listener of listeners) listener(view, { done: reply.done, looping });
  await Promise.all(Object.entries(reply.figures).map(([id, figure]) => plot(id, figure)));
}

function revealInTree() {
  const selected = $("tree").querySelector(".selected");
  if (!selected) return $("tree").scrollTo(0, 0);
  const firstChild = selected.nextElementSibling;
  if (firstChild && firstChild.getBBox().x > selected.getBBox().x) reveal($("tree"), firstChild);
  reveal($("tree"), selected);
}

function updateButtons() {
  const atEnd = view && !stale && screen.done && view.position === screen.positions - 1;
  $("start").disabled = $("back").disabled = !view?.position;
  $("step").disabled = Boolean(atEnd);
  $("play").disabled = looping;
  $("stop").disabled = !looping;
  $("stale").hidden = !stale || !view;
  $("explore").dataset.running = looping;
  // A click on the recording would only cancel the live run that is about to replace it.
  $("reply").parentElement.inert = $("sampling-panels").inert = recorded && looping;
}

export function stop() {
  activity += 1;
  looping = false;
  updateButtons();
}

// Repeat `work` until it returns false or something else takes over.
async function loop(work) {
  stop();
  const mine = activity;
  const wanted = () => activity === mine;
  looping = true;
  updateButtons();
  for (let first = true; wanted() && (await work(first, wanted)); first = false);
  if (!wanted()) return;
  stop();
  if (view) for (const listener of listeners) listener(view, { done: screen.done, looping });
}

function generate(change, mode, options = {}) {
  return loop(async (first, wanted) => (await request(first ? change : {}, mode, { wanted, ...(first && options) })) && !screen.done);
}

export const run = (change = {}) => generate(change, "run", { fresh: true });

const moveTo = (position) => ({ position, selected: null });

async function stepOnce(wanted) {
  await queue;
  if (stale || !view) return request({}, "step", { fresh: true, wanted });
  if (view.position < screen.positions - 1) return request(moveTo(view.position + 1), "none", { wanted });
  return !screen.done && request({ selected: null }, "step", { wanted });
}

let steps = Promise.resolve();
export function step() {
  stop();
  steps = steps.then(() => stepOnce(() => true));
}

export function play() {
  return loop(async (first, wanted) => {
    const rewind = first && !stale && screen.done && view?.position === screen.positions - 1;
    const [moved] = await Promise.all([rewind ? request(moveTo(0)) : stepOnce(wanted), pause(PLAY_MILLISECONDS)]);
    return moved;
  });
}

export function go(position) {
  stop();
  return request((view) => moveTo(Math.max(0, typeof position === "function" ? position(view.position) : position)));
}

export const back = () => go((position) => position - 1);

function take({ path, unmasked }) {
  if (stale) return showError({ message: "This reply is from before your edit. Press Run to start a new one." });
  const change = (view) => {
    const free = Boolean(unmasked || view.unmasked);
    let fork = path.findIndex((token, index) => token !== view.tokens[index]);
    if (fork < 0) return moveTo(path.length - 1);
    const tried = view.branches.findLast((branch) => branch.unmasked === free && startsWith(branch.tokens, path));
    const forced = [...view.forced.filter((index) => index < fork), ...path.map((_, index) => index).slice(fork)];
    return { tokens: path, forced, unmasked: free, ...tried, branches: remembered(view), open_end: false, ...moveTo(fork) };
  };
  return generate(change, "fill");
}

function expand(view, path) {
  const ancestors = path.map((_, index) => path.slice(0, index + 1)).slice(view.position);
  const wanted = ancestors.length ? ancestors.filter((node) => node.length === path.length || !startsWith(view.tokens, node) || node.length > view.position + 2) : [path];
  const others = view.expanded.filter((known) => !wanted.some((node) => same(node, known)));
  return [...others, ...wanted].slice(-boot.limits.expansions);
}

let promptBefore = null;

async function setPrompt(prompt) {
  $("prompt").value = prompt;
  await request((view) => ({ scenario: { ...view.scenario, prompt } }));
}

addActions({
  go: ({ position }) => go(position),
  take,
  select: ({ path }) => request((view) => ({ selected: path, expanded: expand(view, path) })),
  expand: ({ path }) => request((view) => ({ expanded: expand(view, path) })),
  fold: ({ path }) => request((view) => ({ selected: null, expanded: view.expanded.filter((known) => !startsWith(known, path)) })),
  restore({ branch, position }) {
    stop();
    request((view) => ({ ...view.branches[branch], branches: remembered(view), open_end: false, ...moveTo(position) }));
  },
  resample() {
    const cut = (view) => ({
      tokens: view.tokens.slice(0, view.position),
      forced: view.forced.filter((index) => index < view.position),
      branches: remembered(view),
      open_end: true,
    });
    generate(cut, "fill");
  },
  mask: () => setMask(true),
  adopt({ tokens }) {
    const scenario = { ...view.scenario, strategy: { kind: "sample" } };
    if (stale) $("form").elements.strategy.value = "sample";
    else writeScenario(scenario);
    stop();
    request({ scenario, tokens, forced: tokens.map((_, index) => index), position: Math.min(view.position, tokens.length - 1) });
  },
  async intoPrompt({ what }) {
    if (stale) return showError({ message: "Press Run first, so that the reply matches what you typed." });
    const reply = await ask("into_prompt", { view, what });
    if (reply.error) return showError(reply.error);
    promptBefore = view.scenario.prompt;
    await setPrompt(reply.prompt);
    show("prompt-report", reply.html);
    $("prompt-report").scrollIntoView({ block: "nearest" });
  },
  async undoPrompt() {
    show("prompt-report", "");
    await setPrompt(promptBefore);
  },
});

function setMask(on) {
  $("mask-on").checked = on;
  if (!view || stale || inRounds(view.scenario)) return run();
  stop();
  return request((view) => ({ unmasked: !on, branches: remembered(view), selected: null }));
}

export function markStale() {
  stop();
  stale = true;
  show("prompt-report", "");
  updateButtons();
}

// What shapes a strategy's rounds. When it changes, they start again.
function shapesRounds({ sampling, max_tokens, seed, strategy }) {
  return [max_tokens, seed, essence(sampling, boot.strategies[strategy.kind].uses)];
}

export const refilter = latestOnly(async () => {
  const form = view && { ...readScenario(), strategy: view.scenario.strategy };
  if (view && inRounds(view.scenario) && !same(shapesRounds(view.scenario), shapesRounds(form))) {
    stop();
    await request({ rounds: 0, position: 0 }, "step");
  } else await request({});
});

export const inspect = (change) => request(change);

// While the model loads, show a recorded run. The live one takes its place only once it is whole.
let recorded = false;
export async function showRecorded() {
  const reply = await ask("opening", { chart_width: widthOf("chart") });
  recorded = Boolean(reply.panels);
  if (recorded) Object.assign($("scrubber"), { max: reply.positions - 1, value: reply.position });
  showReply(reply);
}

export function load(scenario, shown = null) {
  writeScenario(scenario);
  $("mask-on").checked = true;
  markStale();
  $("stale").hidden = true;
  return shown ? request(shown, "none", { fresh: true }) : run();
}

export function startExplore() {
  $("start").onclick = () => go(0);
  $("back").onclick = back;
  $("step").onclick = step;
  $("play").onclick = play;
  $("stop").onclick = stop;
  $("mask-on").onchange = () => setMask($("mask-on").checked);
  $("scrubber").oninput = latestOnly(() => go(Number($("scrubber").value)));
  $("reply").addEventListener("keydown", async (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    event.stopPropagation();
    await go((position) => position + move);
    $("reply").querySelector("[aria-current]")?.focus();
  });
  let width = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (view && contentRect.width && Math.abs(contentRect.width - width) > 1) refilter();
    width = contentRect.width || width;
  }).observe($("chart").parentElement);
}
