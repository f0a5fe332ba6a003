// What is stored of a state, in parts: a large file or a result is not written again for each key that is typed.

import { formOf } from "./form.js";
import { JOBS } from "./jobs.js";
import { progressIn } from "./progress.js";
import { isOwn, workspaceOf } from "./workspaces.js";

/** @import {Boot, Explored, Inputs, Job, State, Stored} from "../types.js" */

/** @type {Record<string, string>} The results worth naming in a list. */
const RESULTS = { audit: "an audit", compare: "a comparison", sweep: "a sweep", measure: "a Trap lab result" };

/**
 * A part has changed when its `source` is another object.
 * @type {(state: State) => {name: string, source: unknown, value: unknown}[]}
 */
export function partsOf({ inputs, jobs, earlierJobs }) {
  const { trace, corrector, ...rest } = inputs;
  const others = Object.entries({ trace, corrector, earlierJobs, ...jobs }).map(([name, value]) => ({
    name,
    source: value,
    value,
  }));
  return [{ name: "inputs", source: inputs, value: rest }, ...others];
}

/**
 * Inputs that were stored while a workspace was called a "work".
 * @type {(stored: any) => Inputs}
 */
export function migrated({ works, ...inputs }) {
  if (!works) return inputs;
  /** @type {(old: any) => any} */
  const renamed = (old) => {
    const names = /** @type {Record<string, string>} */ ({
      work: "workspace",
      lent: "exampleLimit",
      errand: "command",
    });
    return old && Object.fromEntries(Object.entries(old).map(([key, value]) => [names[key] ?? key, value]));
  };
  const workspaces = Object.fromEntries(Object.entries(works).map(([name, one]) => [name, renamed(one)]));
  return { ...inputs, workspaces, visiting: renamed(inputs.visiting), tools: renamed(inputs.tools) };
}

/**
 * Stored inputs, with the defaults of any settings that have been added since.
 * @type {(boot: Boot, inputs: Inputs) => Inputs}
 */
export function withNewSettings(boot, inputs) {
  const { typed } = formOf(boot, {});
  /** @type {(reply: Explored) => Explored} */
  const completed = (reply) => {
    const { kind, ...own } = reply.root.strategy;
    const settings = Object.entries(boot.strategies[kind]?.settings ?? {});
    const values = settings.map(([key, spec]) => [key, own[key] ?? spec.default]).filter(([, value]) => value !== null);
    return { ...reply, root: { ...reply.root, strategy: { kind, ...Object.fromEntries(values) } } };
  };
  const workspaces = Object.entries(inputs.workspaces).map(([name, { form, explored, ...rest }]) => [
    name,
    { form: { ...form, typed: { ...typed, ...form.typed } }, explored: explored.map(completed), ...rest },
  ]);
  return { ...inputs, workspaces: Object.fromEntries(workspaces) };
}

/**
 * A job goes on after a reload. In a new tab it waits for its button, as after Stop, and nobody is presenting.
 * @type {(parts: Record<string, any>, isReload: boolean) => Stored | null}
 */
export function storedIn({ inputs, trace = null, corrector = null, earlierJobs, ...rest }, isReload) {
  /** @type {(job: Job) => Job} */
  const resumed = (job) => ({
    ...job,
    running: job.running && isReload,
    error: job.reply?.done || job.error?.kind === "offline" ? null : job.error,
  });
  const jobs = JOBS.filter((slot) => rest[slot]).map((slot) => [slot, resumed(rest[slot])]);
  if (!inputs) return null;
  const look = isReload ? inputs.look : { ...inputs.look, presenting: false };
  return { inputs: migrated({ ...inputs, look, trace, corrector }), jobs: Object.fromEntries(jobs), earlierJobs };
}

/** @type {(count: number, one: string, several: string) => string} */
const counted = (count, one, several) => (count ? `${count} ${count === 1 ? one : several}` : "");

/**
 * What tells one session from another in a list.
 * @type {(state: State) => {prompt: string, holds: string[]}}
 */
export function summaryOf(state) {
  const { workspaces, trace, corrector, answers } = state.inputs;
  const branches = Object.values(workspaces).flatMap(({ explored }) => explored.flatMap((reply) => reply.branches));
  const answered = state.boot.lessons.filter((lesson) => answers[lesson.id] || progressIn(state, lesson).answer);
  const holds = [
    counted(Object.keys(workspaces).filter(isOwn).length, "scenario", "scenarios"),
    counted(new Set(branches).size, "branch", "branches"),
    counted(answered.length, "lesson answer", "lesson answers"),
    trace ? "a trace" : "",
    corrector ? "a corrector" : "",
    ...Object.entries(RESULTS).map(([slot, name]) => (state.jobs[slot]?.reply?.done ? name : "")),
  ];
  return { prompt: String(workspaceOf(state).form.typed.prompt).slice(0, 80), holds: holds.filter(Boolean) };
}
