// Between a scenario and the sidebar's controls as typed.

import { numberOrText, readNumber } from "./numbers.js";
import { same } from "./values.js";

/** @import {Boot, Constraint, Examples, SettingSpec, Form, Root, Sampling, Scenario, Tuning, Typed} from "../types.js" */
/** @typedef {(text: string, whole: boolean) => number | string} NumberReader */

export const BAN = "ban";

/**
 * What is not JSON goes as text, for the server to name.
 * @type {(text: string) => unknown}
 */
function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @type {(spec: SettingSpec, value: unknown) => string | boolean} */
export function written(spec, value) {
  if (spec.kind === "switch") return Boolean(value);
  if (spec.kind === "choice") return JSON.stringify(value);
  if (spec.kind === "json") return value ? JSON.stringify(value) : "";
  return spec.words.find(([named]) => named === value)?.[1] ?? String(value ?? "");
}

/** @type {(spec: SettingSpec, typed: string | boolean | undefined, number?: NumberReader) => unknown} */
export function read(spec, typed, number = numberOrText) {
  if (typed === undefined) return spec.default;
  if (typeof typed === "boolean") return typed;
  if (spec.kind === "choice") return JSON.parse(typed || "null");
  if (spec.kind === "json") return typed.trim() ? jsonOrText(typed) : null;
  if (spec.kind !== "number") return typed || (spec.default === null ? null : "");
  const text = typed.trim().toLowerCase();
  const named = spec.words.find(([, word]) => word === text);
  return named ? named[0] : text.endsWith("off") ? spec.default : number(typed, spec.whole);
}

/** @type {(boot: Boot, field: string) => SettingSpec | undefined} */
export function specOf(boot, field) {
  const [group, key] = field.split(".");
  if (group !== "sampling") return boot.strategies[group]?.settings[key];
  return Object.values(boot.stages).find((settings) => Object.hasOwn(settings, key))?.[key];
}

const ESCAPES = { "\n": "n", "\r": "r", "\t": "t", "\\": "\\" };

/**
 * A marker or a stop text is typed on one line, with \n for a line break.
 * @type {(text: string) => string}
 */
const escaped = (text) => text.replace(/[\n\r\t\\]/g, (found) => `\\${ESCAPES[/** @type {"\n"} */ (found)]}`);

/** @type {(typed: string | boolean | undefined) => string} */
const unescaped = (typed) => String(typed ?? "").replace(/\\[nrt\\]/g, (found) => JSON.parse(`"${found}"`));

/** @type {(field: string, constraint: Constraint | null | undefined, kind: string) => Typed} */
const constraintFields = (field, constraint, kind) => ({
  [field]: String(constraint?.source ?? ""),
  [`${field}.kind`]: String(constraint?.kind ?? kind),
  [`${field}.whitespace`]: String(constraint?.whitespace ?? "bounded"),
  [`${field}.object_keys`]: String(constraint?.object_keys ?? "any"),
  [`${field}.after`]: escaped(constraint?.after ?? ""),
  [`${field}.free_tokens`]: String(constraint?.free_tokens ?? ""),
  [`${field}.fence`]: Boolean(constraint?.fence),
  [`${field}.check_afterwards`]: Boolean(constraint?.check_afterwards),
});

/** @type {(typed: Typed, field: string) => Constraint | null} */
export function constraintOf(typed, field) {
  const parts = ["", ".kind", ".whitespace", ".free_tokens"];
  const [source, kind, whitespace, budget] = parts.map((part) => String(typed[field + part] ?? ""));
  if (!source.trim()) return null;
  const after = unescaped(typed[`${field}.after`]);
  const free = after && { after, ...(budget.trim() && { free_tokens: numberOrText(budget, true) }) };
  if (kind !== "json_schema") return { kind, source, ...free };
  const switches = ["fence", "check_afterwards"].filter((key) => typed[`${field}.${key}`]).map((key) => [key, true]);
  const keys = String(typed[`${field}.object_keys`] ?? "any");
  return {
    kind,
    source,
    whitespace,
    ...(keys !== "any" && { object_keys: keys }),
    ...free,
    ...Object.fromEntries(switches),
  };
}

/**
 * Each is left out while it is empty.
 * @type {(form: Form) => Partial<Root>}
 */
function conversationOf({ typed, turns = [] }) {
  const stop = String(typed.stop ?? "")
    .split("\n")
    .filter(Boolean)
    .map(unescaped);
  const history = [...(typed.system ? [{ role: "system", content: String(typed.system) }] : []), ...turns];
  const switches = jsonOrText(String(typed.chat_template_kwargs ?? "").trim());
  const chat = { ...(history.length && { history }), ...(switches !== "" && { chat_template_kwargs: switches }) };
  return { ...(typed.chat === "chat" && chat), ...(stop.length && { stop }) };
}

/** @type {(boot: Boot, form: Form, sampling: Sampling) => Form} */
export function withSampling(boot, form, sampling) {
  const [typed, biases] = [{ ...form.typed }, /** @type {Record<string, string>} */ ({})];
  for (const [key, spec] of Object.values(boot.stages).flatMap(Object.entries)) {
    const value = Object.hasOwn(sampling, key) ? sampling[key] : spec.default;
    if (spec.kind !== "tokens") typed[`sampling.${key}`] = written(spec, value);
    else for (const [token, bias] of Object.entries(value ?? {})) biases[token] = bias === false ? BAN : String(bias);
  }
  return { ...form, typed, biases, order: sampling.order ?? boot.blank.sampling.order };
}

/**
 * These have no controls.
 * @type {(holder: {corrector?: object, examples?: Examples, request_fields?: object}) => object}
 */
const fittedParts = ({ corrector, examples, request_fields }) =>
  Object.fromEntries(Object.entries({ corrector, examples, request_fields }).filter(([, part]) => part));

/** @type {(boot: Boot, given: Partial<Scenario>) => Form} */
export function formOf(boot, given) {
  const scenario = { ...boot.blank, ...given };
  const { model, prompt, prefill, strategy, history = [], chat_template_kwargs: switches } = scenario;
  const system = history[0]?.role === "system" ? history[0].content : "";
  /** @type {Typed} */
  const typed = {
    model,
    prompt,
    prefill,
    token_healing: Boolean(scenario.token_healing),
    chat: scenario.chat ? "chat" : "",
    system,
    chat_template_kwargs: Object.keys(switches ?? {}).length ? JSON.stringify(switches) : "",
    stop: (scenario.stop ?? []).map(escaped).join("\n"),
    strategy: strategy.kind,
    max_tokens: String(scenario.max_tokens),
    seed: String(scenario.seed),
    "group-by": "",
    ...constraintFields("constraint", scenario.constraint ?? scenario.constraint_off, "lark"),
  };
  for (const [kind, { settings }] of Object.entries(boot.strategies)) {
    for (const [key, spec] of Object.entries(settings)) {
      const value = kind === strategy.kind && key in strategy ? strategy[key] : spec.default;
      const field = `${kind}.${key}`;
      if (spec.kind !== "constraint") typed[field] = written(spec, value);
      else Object.assign(typed, constraintFields(field, /** @type {Constraint | null} */ (value), "regex"));
    }
  }
  const unmasked = !scenario.constraint && Boolean(scenario.constraint_off);
  const turns = history.slice(system ? 1 : 0);
  const form = { typed, order: [], biases: {}, path: { model, tokens: scenario.path }, unmasked, turns };
  return withSampling(boot, { ...form, ...fittedParts(scenario) }, scenario.sampling);
}

/** @type {(boot: Boot, form: Form, number?: NumberReader) => Root} */
export function rootOf(boot, form, number = numberOrText) {
  const { typed, path } = form;
  const kind = String(typed.strategy);
  const options = Object.entries(boot.strategies[kind].settings).map(([key, spec]) => {
    const field = `${kind}.${key}`;
    return [key, spec.kind === "constraint" ? constraintOf(typed, field) : read(spec, typed[field], number)];
  });
  return {
    model: String(typed.model),
    prompt: String(typed.prompt),
    chat: typed.chat === "chat",
    prefill: String(typed.prefill),
    path: path.model === typed.model ? path.tokens : [],
    constraint: constraintOf(typed, "constraint"),
    strategy: { kind, ...Object.fromEntries(options.filter(([, value]) => value !== null)) },
    ...(typed.token_healing ? { token_healing: true } : {}),
    ...conversationOf(form),
    ...fittedParts(form),
  };
}

/** @type {(form: Form, key: string, spec: SettingSpec, number?: NumberReader) => unknown} */
function settingOf(form, key, spec, number = numberOrText) {
  if (spec.kind !== "tokens") return read(spec, form.typed[`sampling.${key}`], number);
  const bias = (/** @type {string} */ text) => (text.trim().toLowerCase() === BAN ? false : number(text, false));
  return Object.fromEntries(Object.entries(form.biases).map(([token, text]) => [token, bias(text)]));
}

/** @type {(form: Form, key: string, spec: SettingSpec) => boolean} */
export const isAtDefault = (form, key, spec) => same(settingOf(form, key, spec), spec.default);

/** @type {(boot: Boot, form: Form, stage: string) => boolean} */
export const hasChangedSetting = (boot, form, stage) =>
  Object.entries(boot.stages[stage]).some(([key, spec]) => !isAtDefault(form, key, spec));

/**
 * A stage that this server lacks stays in the order, so that the server's error can name it.
 * @type {(boot: Boot, form: Form, number?: NumberReader, order?: string[]) => Sampling}
 */
export function samplingOf(boot, form, number = numberOrText, order = form.order) {
  const settings = order.flatMap((name) => Object.entries(boot.stages[name] ?? {}));
  const values = settings.map(([key, spec]) => [key, settingOf(form, key, spec, number)]);
  return { ...Object.fromEntries(values.filter(([, value]) => value !== null)), order };
}

/** @type {(field: string) => NumberReader} */
const strictly = (field) => (text, whole) => readNumber(text, whole, field);

/** @type {(boot: Boot, form: Form) => Tuning} */
export const tuningOf = (boot, form) => ({
  sampling: samplingOf(boot, form, strictly("sampling")),
  max_tokens: readNumber(String(form.typed.max_tokens), true, "max_tokens"),
  seed: readNumber(String(form.typed.seed), true, "seed"),
});

/** @type {(boot: Boot, form: Form) => Scenario} */
export const scenarioOf = (boot, form) => ({
  version: 1,
  ...rootOf(boot, form, strictly("strategy")),
  ...tuningOf(boot, form),
});
