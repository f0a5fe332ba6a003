// The Trap lab: measure the bias from the position shown, find traps, try remedies, and race the corrections.

import { currentCorrector, startCorrector } from "./corrector.js";
import { $, addActions, all, same, show } from "./dom.js";
import { currentView, go, isStale, onPainted } from "./explore.js";
import { number } from "./typed.js";
import { JobLine, showReply, widthOf } from "./jobs.js";
import { ask, boot } from "./server.js";
import { currentTab, onTab, openTab } from "./tabs.js";


let measuring, scanning, mending, racing;
let measured = null; // the measurement that the panels describe
let scanned = null;
let raced = null;

// The reply up to the position shown becomes the scenario's path.
export function scenarioHere() {
  const view = currentView();
  const { strategy, path: forced } = view.scenario;
  const { stepwise, roundsAreTokens } = boot.strategies[strategy.kind];
  const position = stepwise ? view.position : forced.length + (roundsAreTokens ? view.position : 0);
  const path = view.tokens.slice(0, Math.min(position, view.tokens.length - !view.open_end));
  return { ...view.scenario, path };
}

const measurementHere = () => ({ scenario: scenarioHere(), group_by: $("group-by").value.trim() || null, budget: number($("budget").value) });
const essence = ({ scenario: { model, prompt, chat, prefill, constraint, path, seed }, ...rest }) => [model, prompt, chat, prefill, constraint, path, seed, rest];

export function notReady() {
  if (!currentView() || isStale()) return "Press Run first, so that the reply matches what you typed.";
  return currentView().scenario.constraint ? null : "Bias is what a constraint does to the answer. Add one, and press Run.";
}

export async function measure() {
  if (notReady()) return measuring.stop(notReady(), true);
  const measurement = (measured = measurementHere());
  for (const line of [mending, racing]) line.stop();
  for (const panel of all("#remedies > div")) show(panel.id, "");
  $("bias-results").hidden = $("race-results").hidden = true;
  const full = $("explore").clientWidth;
  const width = Math.round(Math.max(240, (innerWidth > 1180 ? 0.5 : 1) * full - 36));
  await measuring.run("measure", () => ({ measurement, width }), (reply) => {
    $("bias-results").hidden = !reply.done;
    return showReply(reply);
  });
  describeStart();
}

function describeStart() {
  const moved = measured && currentView() && !same(essence(measured), essence(measurementHere()));
  $("measure").textContent = `Measure from token ${currentView() ? scenarioHere().path.length + 1 : 1}`;
  $("bias-stale").hidden = !moved || $("bias-results").hidden;
  $("bias-stale").textContent = moved ? `These figures were measured from token ${measured.scenario.path.length + 1}, before your last change.` : "";
  if (scanned && !same(scanned, currentView().tokens)) {
    scanning.stop();
    show("findings", "");
    scanned = null;
  }
}

export async function race() {
  const corrector = await currentCorrector();
  raced = { ...measured, methods: boot.methods, samples: number($("race-samples").value), corrector };
  await racing.run("race", raceRequest, (reply) => {
    if (reply.panels) $("race-results").hidden = false;
    return showReply(reply);
  });
}

const raceRequest = () => ({ measurement: raced, width: widthOf("race-results"), watch: all("[name=watch]:checked")[0].value });

export function startLab() {
  [measuring, scanning, mending, racing] = ["measure-job", "scan-job", "remedy-job", "race-job"].map((id) => new JobLine(id));
  startCorrector();
  $("measure").onclick = measure;
  $("group-by").addEventListener("keydown", (event) => event.key === "Enter" && measure());
  $("race").onclick = race;
  $("watch-choice").onchange = async () => {
    if (!racing.job) await showReply(await ask("race", { job: racing.lastJob, ...raceRequest() }));
  };
  $("scan").onclick = () => {
    if (notReady()) return scanning.stop(notReady(), true);
    const view = { ...currentView(), unmasked: false };
    scanned = view.tokens;
    scanning.run("scan", () => ({ view }));
  };
  onPainted(describeStart);
  onTab((name) => name === "lab" && !measuring.job && (!measured || $("bias-results").hidden) && measure());
  addActions({
    measureBias() {
      measured = null;
      openTab("lab");
    },
    async measureAt({ position }) {
      await go(position);
      $("measure").scrollIntoView({ block: "center" });
      if (currentTab() === "lab") measure();
    },
    remedy: ({ remedy }) => mending.run("remedy", () => ({ measurement: measured, remedy })),
    correct() {
      $("race").scrollIntoView({ block: "center" });
      race();
    },
  });
}
