// All that the page is waiting for, and what each answer does. An answer to anything else is dropped.

import { activityAnswered, activityQuery, painted, withResult } from "./activity.js";
import { placed, withPreset } from "./chain.js";
import { CHANGE_MODEL } from "./change_model.js";
import { linkOpened, UPLOADS } from "./exchange.js";
import { stopped } from "./explore.js";
import { samplingOf } from "./form.js";
import { IMPORT_COMMANDS } from "./import_request.js";
import { JOBS, jobAnswered, jobQuery } from "./jobs.js";
import { asQuery, needed, SLOTS, statusOf } from "./queries.js";
import { memoised, union } from "./values.js";
import { shownReply, sidebarScenario, workspaceOf } from "./workspaces.js";

/** @import {Action, Answer, Command, Query, State} from "../types.js" */

/** @type {Record<string, Command>} */
const COMMANDS = {
  place: {
    ask: (state, { stage }) => ({ event: "place", data: { order: workspaceOf(state).form.order, stage } }),
    use: placed,
  },
  preset: {
    ask(state, { group, preset }) {
      return {
        event: "preset",
        data: { group, name: preset, sampling: samplingOf(state.boot, workspaceOf(state).form) },
      };
    },
    use: withPreset,
  },
  upload: {
    ask(state, { into, data, tool }) {
      const more = into === "cases" ? { constraint: sidebarScenario(state).constraint } : tool && { tool };
      return { event: UPLOADS[into].event, data: more ? { file: data, ...more } : data };
    },
    use: (state, command, reply) => UPLOADS[command.into].use(state, command, reply),
  },
  changeModel: CHANGE_MODEL,
  ...IMPORT_COMMANDS,
  link: {
    ask: (_, { link }) => ({ event: "open_link", data: { view: link.view, variants: link.compare.variants } }),
    use: linkOpened,
  },
};

/** @type {(state: State, slot: string) => boolean} */
function isAwaited(state, slot) {
  if (slot === "screen" && state.activity) return false; // the activity's answer is the screen
  const isUnfinished = needed(state)[slot]?.polls && !state.results[slot]?.reply?.done;
  return statusOf(state, slot) === "pending" || (statusOf(state, slot) === "current" && Boolean(isUnfinished));
}

/** @type {(state: State) => Record<string, Query>} */
export const awaited = memoised((state) => {
  const [command] = state.commands;
  const isLeaving = ["link", "pasteReply", "changeModel"].includes(command?.name); // the screen is about to be replaced
  const queries = [
    ["command", command && asQuery(() => COMMANDS[command.name].ask(state, command))],
    ...SLOTS.map((slot) => [slot, !isLeaving && isAwaited(state, slot) && needed(state)[slot]]),
    ["activity", !isLeaving && activityQuery(state)],
    ...JOBS.map((slot) => [slot, jobQuery(state, slot)]),
  ];
  return Object.fromEntries(queries.filter(([, query]) => query));
});

/**
 * Why the server has put off the request that a slot is waiting for, such as its place in line.
 * @type {(state: State, slot: string) => string | undefined}
 */
export function busyMessage(state, slot) {
  const busy = state.busy[slot];
  return busy && awaited(state)[slot]?.stamp === busy.stamp ? busy.message : undefined;
}

/** @type {(state: State, answer: Answer) => State} */
function commandAnswered(state, answer) {
  const [command, ...commands] = state.commands;
  if (!("error" in answer)) return COMMANDS[command.name].use({ ...state, commands }, command, answer);
  const { message, kind } = answer.error;
  const problem = {
    upload: { kind, message: `${command.file}: ${message}`, field: UPLOADS[command.into]?.field },
    pasteReply: { kind, message: `The pasted reply cannot be shown: ${message}` },
    link: { kind, message: `This link cannot be opened: ${message}` },
  }[command.name];
  const left = command.name === "changeModel" ? stopped(state) : state; // a run was waiting for the other model
  return { ...left, commands, problem: problem ?? answer.error };
}

/** @type {(state: State, action: Action) => State} */
export function answered(before, { slot, stamp, answer }) {
  const query = awaited(before)[slot];
  if (query?.stamp !== stamp) return before;
  // "Busy" changes nothing, so the same is asked again and a job keeps its progress.
  const { [slot]: _, ...busy } = before.busy;
  if (answer.error?.kind === "busy")
    return { ...before, busy: { ...busy, [slot]: { stamp, message: answer.error.message } } };
  const refusal = answer.refused && {
    text: `No GPU was granted, so the Space's CPU does the work. ${answer.refused}`,
  };
  const state = { ...before, busy, notice: refusal || (answer.ran?.includes("gpu") ? null : before.notice) };
  // A card's figures come from the rows of its run, which then finds them cached.
  if (slot === "lessonText" && state.activity)
    state.activity = { ...state.activity, ran: union(state.activity.ran, answer.ran) };
  if (answer.error?.kind === "offline" && ["command", "activity"].includes(slot)) {
    const { activity, playing, queued, commands, interrupted } = state;
    const cutOff =
      slot === "command"
        ? { commands: [...(interrupted?.commands ?? []), commands[0]] }
        : { activity, playing, queued };
    state.interrupted = { ...interrupted, ...cutOff };
  }
  if (slot === "command") return commandAnswered(state, answer);
  if (slot === "activity") return activityAnswered(state, answer);
  if (JOBS.includes(slot)) return jobAnswered(state, slot, answer);
  if (answer.error) return withResult(state, slot, { ...state.results[slot], failed: { stamp, error: answer.error } });
  const reply = slot === "screen" && shownReply(state);
  return reply ? painted(state, reply, answer) : withResult(state, slot, { stamp, data: query.data, reply: answer });
}
