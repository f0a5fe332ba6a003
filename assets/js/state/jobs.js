// Long work that the visitor starts. A job keeps the inputs that it began with, so "out of date" is a comparison.

import { auditInputs } from "./audit_inputs.js";
import { readNumber, readNumbers } from "./numbers.js";
import { statusOf } from "./queries.js";
import { attempt, InputError, memoised, stampOf, union } from "./values.js";
import { neededReply, viewOf, viewWithoutSampling, withInputs, workspaceOf } from "./workspaces.js";

/** @import {Answer, Explored, Handlers, Job, Query, Reply, Request, Scenario, State} from "../types.js" */

/**
 * One kind of job. `inputs` throws if they are invalid. `drawn` is what changes only the picture. `relevant` is the
 * part of the inputs that the result depends on, if not all of them. `after` is the job that must finish first.
 * @typedef {{event: string, inputs: (state: State) => any, drawn?: (state: State) => object,
 *   relevant?: (inputs: any, boot: State["boot"]) => unknown, after?: string}} Kind
 */

/** @type {(state: State, id: string) => string} */
const text = (state, id) => String(state.inputs.typed[id]);
/** @type {(state: State, id: string) => number | string} */
const count = (state, id) => readNumber(text(state, id), true);
/** @type {(state: State, share?: number) => {width: number}} */
const chartWidth = ({ width }, share = 1) => ({ width: Math.max(240, Math.min(4000, Math.round(width * share) - 30)) });

const NARROW = 450; // pixels; up to here the server lays some charts out differently

/** @type {(data: any) => boolean} */
export const isNarrow = (data) => data?.width <= NARROW;

/** @type {(state: State) => Explored} */
function constrainedReply(state) {
  const reply = neededReply(state);
  const advice = state.boot.course ? "Choose an example that has one." : "Add one, and press Run.";
  if (!reply.root.constraint) throw new InputError(`Bias is what a constraint does to the answer. ${advice}`);
  return reply;
}

/**
 * The reply up to the position shown.
 * @type {(state: State, reply: Explored) => number[]}
 */
export function pathHere(state, { root, tokens, position, open_end, round_starts }) {
  const { stepwise, roundsAreTokens } = state.boot.strategies[root.strategy.kind];
  const roundStart = round_starts?.[position] ?? root.path.length + (roundsAreTokens ? position : 0);
  const length = stepwise ? position : roundStart;
  return tokens.slice(0, Math.max(0, Math.min(length, tokens.length - Number(!open_end))));
}

/** @type {(state: State) => Scenario} */
function scenarioHere(state) {
  const reply = constrainedReply(state);
  return { ...viewOf(state, reply).scenario, path: pathHere(state, reply) };
}

/** @type {(state: State) => object} */
const measurement = (state) => ({
  scenario: scenarioHere(state),
  group_by: String(workspaceOf(state).form.typed["group-by"]).trim() || null,
  budget: count(state, "budget"),
  end_token: text(state, "end-token") !== "left out",
});

/** Bias is measured at temperature 1, whatever the chain is. A strategy counts only if it corrects the mask. */
/** @type {Kind["relevant"]} */
const withoutChain = ({ measurement: { scenario, ...options } }, { strategies }) => {
  const strategy = strategies[scenario.strategy.kind]?.correctsMask ? scenario.strategy : null;
  return [{ ...scenario, sampling: null, strategy, max_tokens: null }, options];
};

/** @type {(state: State) => object} */
const experiment = (state) => ({
  variants: state.inputs.compare.variants,
  seeds: count(state, "seeds"),
  questions: text(state, "questions"),
  answer: text(state, "answer").trim(),
});

/** @type {(event: string) => Kind} */
const remedy = (event) => ({ event, inputs: (state) => ({ measurement: measurement(state) }) });

/** @type {Record<string, Kind>} */
const KINDS = {
  measure: {
    event: "measure",
    inputs: (state) => ({ measurement: measurement(state) }),
    relevant: withoutChain,
    drawn: (state) => chartWidth(state, state.width > 800 ? 0.5 : 1),
  },
  race: {
    event: "race",
    after: "measure",
    inputs(state) {
      const fits = state.results.gammas?.reply?.gammas && state.inputs.corrector;
      const race = { methods: state.boot.methods, samples: count(state, "race-samples") };
      return { measurement: { ...measurement(state), ...race, corrector: fits ? fits.corrector : null } };
    },
    relevant: withoutChain,
    drawn: (state) => ({ ...chartWidth(state), watch: text(state, "watch") }),
  },
  "remedy-fixes": remedy("try_fixes"),
  "remedy-search": remedy("try_beam"),
  audit: {
    event: "audit",
    inputs: auditInputs,
    drawn: (state) => ({
      field: text(state, "audit-of"),
      fix: text(state, "audit-fix"),
      show: text(state, "audit-show"),
      filter: text(state, "audit-filter"),
    }),
  },
  scan: {
    event: "scan",
    inputs: (state) => ({ view: { ...viewWithoutSampling(state, constrainedReply(state)), unmasked: false } }),
  },
  train: {
    event: "train",
    inputs: (state) => ({
      training: {
        scenario: { ...scenarioHere(state), ...(text(state, "train-from") === "start" && { path: [] }) },
        variant: text(state, "variant"),
        labels: text(state, "labels"),
        samples: count(state, "train-samples"),
      },
      prompts: text(state, "train-prompts"),
    }),
  },
  compare: { event: "compare", inputs: (state) => ({ experiment: experiment(state) }) },
  sweep: {
    event: "compare",
    inputs(state) {
      const setting = text(state, "sweep-setting");
      const values = readNumbers(text(state, "sweep-values"), Boolean(state.boot.sweeps[setting]?.whole));
      const variants = state.inputs.compare.variants.slice(0, 1);
      return { experiment: { ...experiment(state), variants, sweep: { setting, values } } };
    },
    drawn: (state) => ({ ...chartWidth(state), metric: text(state, "sweep-metric") }),
  },
  surprisal: {
    event: "surprisal",
    inputs(state) {
      const { model, seed } = workspaceOf(state).form.typed;
      const scenario = { model, seed: readNumber(String(seed), true), prompt: "" };
      return { scenario, opening: text(state, "opening"), passage: text(state, "passage") };
    },
    drawn: chartWidth,
  },
  precision: { event: "precision", inputs: (state) => ({ view: viewWithoutSampling(state, neededReply(state)) }) },
  timing: {
    event: "time_speculation",
    inputs(state) {
      const { scenario, unmasked } = viewOf(state, neededReply(state));
      return { view: { scenario, unmasked } };
    },
  },
};

export const JOBS = Object.keys(KINDS);

/**
 * What each job would be given if it began now. Each is worked out only if it is asked for.
 * @type {(state: State) => (slot: string) => {data: any, stamp: string} | InputError}
 */
export const inputsNow = memoised((state) => {
  const known = new Map();
  return (slot) => {
    const { inputs, relevant = (data) => data } = KINDS[slot];
    if (!known.has(slot)) {
      const data = attempt(() => inputs(state));
      known.set(slot, data instanceof InputError ? data : { data, stamp: stampOf(relevant(data, state.boot)) });
    }
    return known.get(slot);
  };
});

/** @type {(state: State, slot: string) => boolean} */
export function isCurrent(state, slot) {
  const now = state.jobs[slot] && inputsNow(state)(slot);
  return Boolean(now) && !(now instanceof InputError) && now.stamp === state.jobs[slot].stamp;
}

/** @type {(state: State, slot: string, change: Partial<Job>) => State} */
const withJob = (state, slot, change) => ({
  ...state,
  jobs: { ...state.jobs, [slot]: { ...state.jobs[slot], ...change } },
});

/** @type {(state: State, ...slots: string[]) => State} */
export const queue = (state, ...slots) => ({
  ...state,
  playing: false,
  queued: [...new Set([...state.queued, ...slots])],
});

/** @type {(state: State) => State} */
export function measureIfShown(state) {
  const isMeasured = isCurrent(state, "measure") && !state.activity;
  return state.inputs.tab === "lab" && !isMeasured ? queue(state, "measure") : state;
}

/** @type {Record<string, string>} The jobs that can take minutes, each with its tab. No other run replaces one. */
const LONG_JOBS = { audit: "audit", compare: "compare", sweep: "compare" };

/**
 * Drop the earlier result of the same inputs as the slot's job.
 * @type {(state: State, slot: string) => State}
 */
function withoutEarlierRun(state, slot) {
  const index = state.earlierJobs.findIndex((one) => one.slot === slot && one.job.stamp === state.jobs[slot].stamp);
  return index < 0 ? state : { ...state, earlierJobs: state.earlierJobs.toSpliced(index, 1) };
}

/** @type {(state: State, slot: string) => State} */
function setAside(state, slot) {
  const job = state.jobs[slot];
  if (!(slot in LONG_JOBS) || !job?.reply?.done) return state;
  return { ...state, earlierJobs: [...withoutEarlierRun(state, slot).earlierJobs, { slot, job }] };
}

/**
 * A result that was set aside comes back with its inputs, or when a second run of them is stopped or fails.
 * @type {(state: State) => State}
 */
export function withEarlierResults(state) {
  const found = state.earlierJobs.find(({ slot, job }) => {
    const shown = state.jobs[slot];
    if (LONG_JOBS[slot] !== state.inputs.tab || shown?.running) return false;
    if (shown?.reply?.done && isCurrent(state, slot)) return false;
    const now = inputsNow(state)(slot);
    return !(now instanceof InputError) && now.stamp === job.stamp;
  });
  if (!found) return state;
  const next = setAside({ ...state, earlierJobs: state.earlierJobs.filter((one) => one !== found) }, found.slot);
  const error = isCurrent(state, found.slot) ? state.jobs[found.slot].error : null;
  return withEarlierResults({ ...next, jobs: { ...next.jobs, [found.slot]: { ...found.job, error } } });
}

/**
 * A job that was stopped or cut off goes on from where it was, if its inputs are the same.
 * @type {(state: State, slot: string) => State}
 */
function begin(state, slot) {
  const [now, job] = [inputsNow(state)(slot), state.jobs[slot]];
  const refused = state.refused.filter((other) => other !== slot);
  if (now instanceof InputError) return { ...state, refused: [...refused, slot] };
  if (job?.stamp === now.stamp && !job.reply?.done)
    return withJob({ ...state, refused }, slot, { running: true, error: null });
  const name = `${state.visit}-${state.started}`;
  const next = { ...setAside(state, slot), refused, started: state.started + 1 };
  return withJob(next, slot, { ...now, name, running: true, drawn: "", reply: null, error: null, ran: undefined });
}

/**
 * Begin the queued jobs, once the reply that they start from is whole.
 * @type {(state: State) => State}
 */
export function beginQueued(state) {
  if (!state.queued.length || state.activity || statusOf(state, "screen") === "pending") return state;
  let next = state;
  for (const slot of state.queued) {
    const { after } = KINDS[slot];
    if (after && (next.jobs[after]?.running || statusOf(next, "gammas") === "pending")) continue;
    next = begin({ ...next, queued: next.queued.filter((other) => other !== slot) }, slot);
  }
  return next;
}

/**
 * What the queued jobs will ask, if only the screen is still to come.
 * @type {(state: State) => Record<string, Request>}
 */
export function queuedRequests(state) {
  const requests = (state.activity ? [] : state.queued).flatMap((slot) => {
    const [now, { event, drawn }] = [inputsNow(state)(slot), KINDS[slot]];
    return now instanceof InputError ? [] : [[slot, { event, data: { ...now.data, ...drawn?.(state) } }]];
  });
  return Object.fromEntries(requests);
}

/**
 * The next slice of a running job, or the same job drawn again without going on.
 * @type {(state: State, slot: string) => Query | null}
 */
export function jobQuery(state, slot) {
  const [job, { event, drawn }] = [state.jobs[slot], KINDS[slot]];
  if (!job) return null;
  const picture = drawn?.(state);
  const needsRedraw = picture && job.reply && !job.reply.drawings && !job.error && job.drawn !== stampOf(picture);
  if (!job.running && !needsRedraw) return null;
  return { event, data: jobData(state, slot), stamp: stampOf([job.name, picture, job.running]) };
}

/**
 * A job that has ended or been stopped is kept in the browser, since the server may forget it: as every drawing of it
 * or, where those are too many, as a `saved` result that any server can draw.
 * @type {(state: State, slot: string) => object}
 */
export function jobData(state, slot) {
  const { data, name, running, reply } = state.jobs[slot];
  const kept = running ? { keep: "when done" } : reply?.saved ? { saved: reply.saved } : { keep: "now" };
  return { ...data, ...KINDS[slot].drawn?.(state), job: name, advance: running, ...kept };
}

/**
 * The job's result, as the controls and the page's width now have it.
 * @type {(state: State, slot: string) => Reply | null | undefined}
 */
export function drawnReply(state, slot) {
  const reply = state.jobs[slot]?.reply;
  /** @type {Record<string, unknown>} */
  const picture = { ...KINDS[slot].drawn?.(state) };
  /** @type {(Reply & {look: Record<string, unknown>})[]} */
  const drawings = reply?.drawings ?? [];
  const chosen = drawings.filter(({ look }) =>
    Object.keys(look).every((key) => key === "width" || look[key] === picture[key]),
  );
  return chosen.find(({ look }) => isNarrow(look) === isNarrow(picture)) ?? chosen[0] ?? reply;
}

/** @type {(state: State, slot: string, answer: Answer) => State} */
export function jobAnswered(state, slot, answer) {
  if ("error" in answer) return withJob(state, slot, { running: false, error: answer.error });
  const job = state.jobs[slot];
  // A finished job that was too large to keep, and that the server has lost, is run again.
  const running = !answer.done && (job.running || Boolean(job.reply?.done));
  const drawn = stampOf(KINDS[slot].drawn?.(state));
  const reply = !job.running && job.reply?.saved ? { ...answer, saved: job.reply.saved } : answer;
  const next = withJob(answer.done ? withoutEarlierRun(state, slot) : state, slot, {
    reply,
    running,
    drawn,
    ran: union(job.ran, answer.ran),
  });
  if (!answer.corrector || !answer.done) return next;
  return withInputs(next, { corrector: { corrector: answer.corrector, about: answer.about } });
}

/**
 * A finished result that could not be drawn again is still there, so that is asked for once more.
 * @type {(state: State) => State}
 */
export const withRedrawsRetried = (state) =>
  JOBS.filter((slot) => state.jobs[slot]?.error && state.jobs[slot].reply?.done).reduce(
    (next, slot) => withJob(next, slot, { error: null }),
    state,
  );

/** @type {(state: State) => State} */
export const withCutOffJobsResumed = (state) =>
  JOBS.filter((slot) => state.jobs[slot]?.error?.kind === "offline").reduce(
    (next, slot) => withJob(next, slot, { running: true, error: null }),
    state,
  );

/** @type {Handlers} */
export const JOB_ACTIONS = {
  job(state, { slot }) {
    // The race is scored against the truth that is shown above it, so that must be up to date.
    const { after } = KINDS[slot];
    return after && !isCurrent(state, after) ? queue(state, after, slot) : queue(state, slot);
  },
  stopJob(state, { slot }) {
    const next = { ...state, queued: state.queued.filter((other) => other !== slot && KINDS[other].after !== slot) };
    // The slice under way will be dropped, so the job is drawn once more as it then stands.
    return state.jobs[slot]?.running ? withJob(next, slot, { running: false, drawn: "" }) : next;
  },
};
