// Put each result into its panels, and mark the ones that were made from other inputs than those on the page.

import { promptStamp } from "../state/activity.js";
import { drawnReply, inputsNow, isCurrent, JOBS } from "../state/jobs.js";
import { failureOf, statusOf } from "../state/queries.js";
import { busyMessage } from "../state/requests.js";
import { InputError } from "../state/values.js";
import { $, all, isNew, make, set } from "./dom.js";
import { show } from "./markup.js";
import { plot } from "./plots.js";

/** @import {Reply, State} from "../types.js" */
/** @import {Part} from "./dom.js" */

const PLAIN_SLOTS = [
  "map",
  "parse",
  "jump",
  "detect",
  "call",
  "promptTokens",
  "validate",
  "tryText",
  "differences",
  "verdict",
  "cases",
  "questions",
];
/** @type {Record<string, string>} Where a failure is said in place of the result. */
const OWN_ERRORS = {
  tryText: "try-result",
  detect: "detected",
  differences: "compare-differences",
  call: "call",
  promptTokens: "prompt-tokens",
  map: "map",
  cases: "cases-table",
  questions: "questions-table",
};
const DEVICES = { gpu: "the GPU", cpu: "the Space's CPU" };
const SLOW = 400; // milliseconds
const OUT_OF_DATE = "Out of date: this was made before your last change.";

/** @type {Map<string, Reply | null | undefined>} */
const shown = new Map();

/**
 * What the slot's last reply filled and this one does not is emptied. Returns the panels that changed.
 * @type {(slot: string, reply: Reply | null | undefined) => string[]}
 */
export function showReply(slot, reply) {
  const before = shown.get(slot);
  if (before === reply) return [];
  shown.set(slot, reply);
  for (const id of Object.keys({ ...before?.figures, ...reply?.figures })) plot(id, reply?.figures[id]);
  return Object.keys({ ...before?.panels, ...reply?.panels }).filter((id) => show(id, reply?.panels[id] ?? ""));
}

/**
 * The slot's last reply. It stays while the next is on its way, so that nothing flickers.
 * @type {(state: State, slot: string) => Reply | undefined}
 */
export const latestReply = (state, slot) =>
  ["current", "pending"].includes(statusOf(state, slot)) ? state.results[slot]?.reply : undefined;

/** @type {(state: State, slot: string) => Reply | undefined} */
function failureAsReply(state, slot) {
  const failure = slot in OWN_ERRORS && failureOf(state, slot);
  if (!failure) return undefined;
  const markup = make("span", { className: "warn", textContent: failure.message }).outerHTML;
  return { panels: { [OWN_ERRORS[slot]]: markup }, figures: {}, done: true, progress: "" };
}

/** @type {Map<string, {status: string, timer: number}>} */
const marked = new Map();

/** @type {(slot: string, status: "current" | "pending" | "outdated") => void} */
export function mark(slot, status) {
  if (marked.get(slot)?.status === status) return;
  clearTimeout(marked.get(slot)?.timer);
  const apply = () => {
    for (const panel of all(`[data-from="${slot}"]:not([data-status=${status}])`)) panel.dataset.status = status;
  };
  marked.set(slot, { status, timer: status === "pending" ? setTimeout(apply, SLOW) : 0 });
  if (status !== "pending") apply();
}

/** @type {(devices: string[] | undefined) => string} */
export function whereItRan(devices) {
  const places = Object.entries(DEVICES).filter(([device]) => devices?.includes(device));
  if (places.length) return `Ran on ${places.map(([, words]) => words).join(" and ")}.`;
  return devices ? "From the server's cache." : "";
}

/** @type {(state: State, slot: string) => {text: string, style: string, running: boolean}} */
function jobLine(state, slot) {
  const [job, current] = [state.jobs[slot], isCurrent(state, slot)];
  const error = state.refused.includes(slot) && inputsNow(state)(slot);
  if (error instanceof InputError) return { text: error.message, style: "error", running: Boolean(job?.running) };
  if (state.queued.includes(slot)) return { text: "Starting…", style: "hint", running: true };
  if (job?.running) {
    const progress = busyMessage(state, slot) ?? `${job.reply?.progress || "Starting"}…`;
    const text = current ? progress : `${progress} It began before your last change.`;
    return { text, style: current ? "hint" : "warn", running: true };
  }
  if (job?.error && current)
    return { text: job.error.message.replace(/^\w+\.(?=\w)/, ""), style: "error", running: false };
  const hasPanels = Object.keys(job?.reply?.panels ?? {}).length > 0;
  if (!current) return { text: hasPanels ? OUT_OF_DATE : "", style: "warn", running: false };
  return { text: job.reply?.done ? whereItRan(job.ran) : "Stopped.", style: "hint", running: false };
}

/** @type {Part} */
export const resultsPart = () => (state, before) => {
  for (const slot of [...PLAIN_SLOTS, "explain"])
    mark(slot, statusOf(state, slot) === "pending" ? "pending" : "current");
  for (const slot of PLAIN_SLOTS) showReply(slot, failureAsReply(state, slot) ?? latestReply(state, slot));
  const { prompt } = state.results;
  showReply("prompt", prompt && prompt.stamp === promptStamp(state) ? prompt.reply : null);

  // In Explore, only the timing's panel is on screen.
  const areUnseen = state.inputs.tab === "explore" && state.jobs === before?.jobs && state.queued === before.queued;
  for (const slot of areUnseen ? ["timing"] : JOBS) {
    const [line, { text, style, running }] = [$(`${slot}-job`), jobLine(state, slot)];
    showReply(slot, drawnReply(state, slot));
    mark(slot, !state.jobs[slot] || isCurrent(state, slot) ? "current" : "outdated");
    set(all("span", line)[0], { textContent: text, className: style });
    set(line, { hidden: !text });
    if (isNew(line, running)) line.dataset.running = String(running);
  }
};
