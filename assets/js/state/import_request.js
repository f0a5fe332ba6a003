// A pasted request and its reply, and the buttons that fix a schema's run.

import { withCommand } from "./commands.js";
import { edited } from "./editing.js";
import { run, started, stopped } from "./explore.js";
import { constraintOf } from "./form.js";
import { same } from "./values.js";
import {
  currentReply,
  freshReply,
  inRounds,
  isUnmasked,
  PASTED,
  servedIn,
  shownReply,
  viewOf,
  withInputs,
  withLook,
  withPlainStrategy,
  withReply,
  withWorkspace,
  workspaceOf,
} from "./workspaces.js";

/** @import {Action, Command, Handlers, Reply, State} from "../types.js" */

/** @type {(state: State, command: Action, names: string[]) => State} */
export const withTools = (state, command, names) =>
  withLook(withInputs(state, { tools: { command, names, workspace: "" } }), { pasting: false });

/**
 * Once its scenario is in the sidebar.
 * @type {(state: State, command: Action, notes: string[]) => State}
 */
export function requestOpened(state, command, notes) {
  const dropped = command.dropped?.length ? [`Dropped in your browser: ${command.dropped.join(", ")}.`] : [];
  const { tools, open } = state.inputs;
  const picked = command.tool && tools ? { ...tools, command, workspace: open } : null;
  const own = notes.length ? { exampleLimit: null, ownLimit: true } : {};
  const next = withInputs(withWorkspace(state, { notes: [...notes, ...dropped], ...own }), { tools: picked });
  return command.reply
    ? withCommand(next, { name: "pasteReply", text: command.reply })
    : withLook(next, { pasting: false });
}

/**
 * The reply has its own model's figures, so the note on a stand-in for that model no longer holds.
 * @type {(state: State, model: string) => State}
 */
function withOwnModel(state, model) {
  const { form, notes = [] } = workspaceOf(state);
  const kept = notes.filter((note) => !note.includes(String(form.typed.model)));
  return withWorkspace(edited(state, "model", model), { notes: kept });
}

/** @type {(state: State, command: Action, reply: Reply) => State} */
function replyPasted(
  state,
  { text },
  { tokens, position, open_end, length, remark, unmasked, reordered, served, model },
) {
  let next = withPlainStrategy(withInputs(state, { tab: "explore", trace: null }));
  if (model) next = withOwnModel(next, model);
  if (Number(workspaceOf(next).form.typed.max_tokens) < length) next = edited(next, "max_tokens", String(length));
  const reply = {
    ...freshReply(next),
    ...servedIn(freshReply(next), { served }),
    unmasked: unmasked || isUnmasked(next),
    tokens,
    forced: [],
    borrowed: tokens.length,
    lender: PASTED,
    position,
    open_end,
  };
  next = withWorkspace(withReply(stopped(next), reply), {
    remark: { tokens, markup: remark, ...(reordered && { text, reordered }) },
  });
  return withLook({ ...next, refusal: null }, { pasting: false });
}

/**
 * For as long as the reply that it is about is on screen.
 * @type {(state: State) => string}
 */
export function pastedRemark(state) {
  const [{ remark }, reply] = [workspaceOf(state), shownReply(state)];
  return remark && reply?.lender === PASTED && same(reply.tokens, remark.tokens) ? remark.markup : "";
}

/** @type {Record<string, Command>} */
export const IMPORT_COMMANDS = {
  pasteReply: {
    ask(state, { text }) {
      const { scenario } = viewOf(state, freshReply(withPlainStrategy(state)));
      return { event: "read_reply", data: { view: { scenario, unmasked: isUnmasked(state) }, text } };
    },
    use: replyPasted,
  },
  forbidExtraKeys: {
    ask: (state) => ({ event: "forbid_extra_keys", data: constraintOf(workspaceOf(state).form.typed, "constraint") }),
    use: (state, _, { text }) => run(edited(state, "constraint", text)),
  },
};

/** @type {Handlers} */
export const IMPORT = {
  pasteReply: withCommand,
  forbidExtraKeys: withCommand,
  /** The schema takes the pasted reply's order of keys, and that reply is shown again under its mask. */
  reorderKeys(state) {
    const { text, reordered } = workspaceOf(state).remark ?? {};
    if (!reordered || state.commands.length) return state;
    const next = edited(state, "constraint", reordered);
    const isByRequired = workspaceOf(next).form.typed["constraint.object_keys"] === "required_first";
    return withCommand(isByRequired ? edited(next, "constraint.object_keys", "named") : next, {
      name: "pasteReply",
      text,
    });
  },
  pickTool(state, { tool }) {
    const { tools } = state.inputs;
    return tools ? withCommand(state, { ...tools.command, tool }) : state;
  },
  closeNotes: (state) => withInputs(withWorkspace(state, { notes: [] }), { tools: null }),
  checkAfterwards: (state) => run(edited(state, "constraint.check_afterwards", true)),
  /** Twice the tokens. A search in rounds starts again by itself. */
  goOn(state) {
    const reply = currentReply(state);
    if (!reply || state.activity) return state;
    const { blank, limits } = state.boot;
    const limit = Math.min(
      limits.tokens,
      Math.max(2 * reply.tokens.length, reply.tokens.length + Number(blank.max_tokens)),
    );
    const next = edited(state, "max_tokens", String(limit));
    return inRounds(next, reply.root) ? next : started(next, { mode: "run" });
  },
};
