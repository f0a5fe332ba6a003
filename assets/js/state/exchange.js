// What leaves the page as a link or a scenario, and what files and links do when they come in.

import { withCases } from "./audit.js";
import { withCommand } from "./commands.js";
import { followSidebar, withCompare, withOwn, withQuestions } from "./compare.js";
import { edited } from "./editing.js";
import { run } from "./explore.js";
import { formOf, scenarioOf, specOf } from "./form.js";
import { requestOpened, withTools } from "./import_request.js";
import { withCardsJobs, withLessonsAnswer } from "./lessons.js";
import { failureOf } from "./queries.js";
import { afterSwitch, openedAsOwn, openedVariant } from "./switching.js";
import { InputError, upTo } from "./values.js";
import {
  currentReply,
  freshReply,
  hidden,
  inRounds,
  isAtEndpoint,
  isOwn,
  viewOf,
  withInputs,
  withLook,
  withTyped,
  workspaceOf,
} from "./workspaces.js";

/** @import {Action, Form, Handlers, Reply, Scenario, State, Typed, View} from "../types.js" */

/**
 * What a link of version 2 holds. `fields` are the controls outside the scenario that differ from their defaults,
 * and what was typed for the strategies that are not in use. A link with no `look` opens on the tree, hiding nothing.
 * @typedef {{view: View, tab: string, fields: Typed, compare: {source: string, variants: Scenario[]},
 *   lesson: {id: string, page: number} | null, look?: {hide?: string, whole?: boolean, plain?: boolean}}} Link
 */

export const TABS = ["explore", "compare", "lab", "audit", "lessons"];
const PROSE = ["opening", "passage", "train-prompts", "try-text", "cases", "audit-variants"]; // kept, unless a link has its own
const PRIVATE = ["lesson-answer", "bias-query", "guess", "follow"];
/** @type {Record<string, string>} */
const KINDS = {
  lark: "lark",
  gbnf: "gbnf",
  json: "json_schema",
  yaml: "json_schema",
  yml: "json_schema",
  regex: "regex",
};

/**
 * The sidebar's scenario. It forces the tokens that were picked, and keeps a constraint that is off.
 * @type {(state: State) => Scenario}
 */
export function exportedScenario(state) {
  const [scenario, reply] = [scenarioOf(state.boot, workspaceOf(state).form), currentReply(state) ?? freshReply(state)];
  if (reply.unmasked && !workspaceOf(state).form.unmasked) return scenario; // the mask would not write that pasted reply
  const given = Math.max(reply.borrowed, ...reply.forced.map((place) => place + 1));
  const path = inRounds(state, reply.root) || isAtEndpoint(scenario) ? scenario.path : reply.tokens.slice(0, given);
  const off = reply.unmasked && scenario.constraint && { constraint: null, constraint_off: scenario.constraint };
  return { ...scenario, path, ...off };
}

/**
 * Text in the sidebar's form that is no part of its scenario.
 * @type {(state: State, form: Form, field: string) => boolean}
 */
function isSpare({ boot }, { typed }, field) {
  const [group] = field.split(".");
  const isUnused = Object.hasOwn(boot.strategies, group) && group !== typed.strategy && Object.hasOwn(typed, field);
  return field === "group-by" || (isUnused && ["constraint", "number"].includes(specOf(boot, field)?.kind ?? ""));
}

/** @type {(state: State) => Link} */
export function linkOf(state) {
  const { tab, typed, compare, lesson, look } = state.inputs;
  const failure =
    failureOf(state, "screen") ?? (state.refusal?.form === workspaceOf(state).form && state.refusal.error);
  if (failure && failure.kind === "input") throw new InputError(`A link to this would not open. ${failure.message}`);
  const reply = currentReply(state) ?? freshReply(state);
  const changed = Object.entries(typed).filter(
    ([id, value]) => value !== state.boot.inputs[id] && !PRIVATE.includes(id),
  );
  const [{ form }, blank] = [workspaceOf(state), formOf(state.boot, {}).typed];
  const spare = Object.entries(form.typed).filter(
    ([field, text]) => text !== blank[field] && isSpare(state, form, field),
  );
  return {
    view: { ...viewOf(state, reply), branches: reply.branches, stage: look.stage, follow: String(typed.follow) },
    tab,
    fields: { ...Object.fromEntries(changed), ...Object.fromEntries(spare) },
    compare: { source: isOwn(compare.source) ? "own" : compare.source, variants: compare.variants },
    lesson,
    look: { hide: hidden(state), whole: look.whole, plain: look.plain },
  };
}

/**
 * A token is hidden only while presenting, so a link that hides one opens that way.
 * @type {(state: State, look: Link["look"]) => State}
 */
function withLinksLook(state, look) {
  const guess = look?.hide === "this" || look?.hide === "later";
  return withLook(withTyped(state, { guess }), {
    presenting: guess || state.inputs.look.presenting,
    revealed: look?.hide === "later",
    whole: look?.whole === true,
    plain: look?.plain === true,
  });
}

/** @type {(state: State, view: View, fields?: Typed) => State} */
function openedView(state, { scenario, stage, follow, hide, ...rest }, fields = {}) {
  const { version, ...exploration } = /** @type {typeof rest & {version?: number}} */ (rest);
  const form = formOf(state.boot, scenario);
  const spare = Object.entries(fields).filter(
    ([field, text]) => typeof text === "string" && isSpare(state, form, field),
  );
  const typed = { ...form.typed, ...Object.fromEntries(spare) };
  const unmasked = form.unmasked || Boolean(exploration.unmasked);
  return openedAsOwn(state, { ...form, typed, unmasked }, exploration.tokens ? exploration : undefined);
}

/**
 * The server has checked its view. Of the rest, only what this page knows is taken.
 * @type {(state: State, command: Action, reply: Reply) => State}
 */
export function linkOpened(state, { link }, { view, variants }) {
  const { boot } = state;
  const known = Object.entries(link.fields).filter(([id, value]) => typeof value === "string" && id in boot.inputs);
  const mine = PROSE.map((id) => [id, state.inputs.typed[id]]).filter(([id, text]) => text !== boot.inputs[String(id)]);
  /** @type {Record<string, any>} */
  const { questions, answer, cases, ...fields } = {
    ...boot.inputs,
    ...Object.fromEntries([...mine, ...known]),
    follow: view.follow,
  };
  const cards = boot.lessons.find(({ id }) => id === link.lesson?.id)?.cards;
  const page = link.lesson?.page;
  const lesson = cards && upTo(cards.length + 2).includes(page) ? { id: link.lesson.id, page } : null;

  let next = withQuestions(withTyped(withCases(state, cases), fields), { questions, answer });
  next = withLook(withInputs(next, { tab: TABS.includes(link.tab) ? link.tab : TABS[0], lesson }), {
    stage: view.stage,
  });
  next = withLinksLook(openedView(withLessonsAnswer(next), view, link.fields), link.look);
  const { source } = link.compare;
  if (!variants.length) next = followSidebar(next, true);
  else if (source === "" || Object.hasOwn(boot.comparisons, source)) next = withCompare(next, { source, variants });
  else next = withOwn(next, variants, true);

  const message = [
    link.lesson && !lesson && "This server lacks the link's lesson. The rest of it is open.",
    mine.some(([id, text]) => String(id) in fields && text !== fields[String(id)]) &&
      "The link replaced a text of yours. Undo brings it back.",
  ]
    .filter(Boolean)
    .join(" ");
  return { ...withCardsJobs(next), problem: message ? { message, kind: "input" } : null };
}

/**
 * A trace is drawn from its file. Its scenario and tokens go into the sidebar, so that the other tabs act on them.
 * @type {(state: State, command: Action, reply: Reply) => State}
 */
function fileOpened(state, command, { view, replay, notes, tools }) {
  const { data } = command;
  const shown = withLook(withInputs(state, { tab: "explore" }), { sheet: "" });
  if (tools?.length) return withTools(shown, command, tools);
  const next = requestOpened(followSidebar(openedView(shown, view), true), command, notes ?? []);
  const before = state.inputs.trace?.before ?? state.inputs.open;
  return replay ? withInputs(next, { trace: { file: data, replay, before } }) : next;
}

/** @type {Record<string, {event: string, use: (state: State, command: Action, reply: Reply) => State, field?: string}>} */
export const UPLOADS = {
  scenario: { event: "open_file", use: fileOpened },
  source: {
    event: "read_text",
    field: "constraint",
    use(state, { file }, { text }) {
      const kind = KINDS[file.split(".").pop().toLowerCase()];
      return edited(kind ? edited(state, "constraint.kind", kind) : state, "constraint", text);
    },
  },
  prompts: {
    event: "read_text",
    field: "training",
    use: (state, _, { text }) => withTyped(state, { "train-prompts": text }),
  },
  cases: { event: "read_table", field: "cases", use: (state, _, { text }) => withCases(state, text) },
  questions: {
    event: "read_table",
    use: (state, _, { text }) => withQuestions(state, { questions: text, answer: String(state.inputs.typed.answer) }),
  },
  corrector: {
    event: "read_corrector",
    field: "training",
    use: (state, _, { corrector, about }) => withInputs(state, { corrector: { corrector, about } }),
  },
};

/** @type {Handlers} */
export const EXCHANGE = {
  upload: withCommand,
  link: withCommand,
  traceLive: (state) => run(withInputs(state, { trace: null })),
  closeTrace: (state) =>
    afterSwitch(withInputs(state, { trace: null, open: state.inputs.trace?.before ?? state.inputs.open })),
  editVariant(state, { index }) {
    const variant = state.inputs.compare.variants[index];
    return variant ? openedAsOwn(state, formOf(state.boot, variant)) : state;
  },
  exploreVariant(state, { column, position }) {
    const written = state.jobs.compare?.reply?.replies?.[column];
    if (!written) return state;
    return openedVariant(
      withInputs(state, { tab: "explore" }),
      written.scenario,
      written.tokens,
      position,
      written.served,
    );
  },
};
