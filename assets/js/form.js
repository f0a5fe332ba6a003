// The sidebar: read a scenario from its controls, and write one into them.

import { $, all } from "./dom.js";
import { readSampling, watchStages, writeSampling } from "./stages.js";
import { number } from "./typed.js";

let path = [];

const strategyKind = () => $("form").elements.strategy.value;
const strategyOptions = (kind) => all(`[data-strategy=${kind}] [data-option]`);

export function readConstraint() {
  if (!$("source").value.trim()) return null;
  const constraint = { kind: $("kind").value, source: $("source").value };
  return constraint.kind === "json_schema" ? { ...constraint, whitespace: $("whitespace").value } : constraint;
}

// A strategy's own constraint is a text area, with a menu for its kind.
const kindMenu = (input) => $(`${input.id}-kind`);

function readOption(input) {
  if (input.matches("textarea")) return Boolean(input.value.trim()) && { kind: kindMenu(input).value, source: input.value };
  return input.type === "checkbox" ? input.checked : input.type === "number" ? number(input.value) : input.value;
}

export function readScenario() {
  const options = strategyOptions(strategyKind()).map((input) => [input.dataset.option, readOption(input)]);
  return {
    version: 1,
    model: $("model").value,
    prompt: $("prompt").value,
    chat: $("chat").value === "chat",
    prefill: $("prefill").value,
    path,
    constraint: readConstraint(),
    sampling: readSampling(),
    strategy: { kind: strategyKind(), ...Object.fromEntries(options.filter(([, value]) => value !== false)) },
    max_tokens: number($("max_tokens").value),
    seed: number($("seed").value),
  };
}

export function writeScenario(scenario) {
  for (const id of ["model", "prompt", "prefill", "max_tokens", "seed"]) $(id).value = scenario[id];
  $("chat").value = scenario.chat ? "chat" : "";
  $("prefill-box").open = Boolean(scenario.prefill);
  $("source").value = scenario.constraint?.source ?? "";
  $("kind").value = scenario.constraint?.kind ?? "lark";
  $("whitespace").value = scenario.constraint?.whitespace ?? "bounded";
  for (const input of all("textarea[data-option]")) {
    input.value = scenario.strategy[input.dataset.option]?.source ?? "";
    kindMenu(input).value = scenario.strategy[input.dataset.option]?.kind ?? "regex";
  }
  $("form").elements.strategy.value = scenario.strategy.kind;
  for (const input of strategyOptions(scenario.strategy.kind)) {
    const value = scenario.strategy[input.dataset.option];
    if (input.type === "checkbox") input.checked = Boolean(value);
    else if (!input.matches("textarea")) input.value = value ?? "";
  }
  path = scenario.path;
  $("stage-help").textContent = "";
  writeSampling(scenario.sampling);
  refresh();
}

const PLACEHOLDERS = {
  lark: 'Empty: no constraint. Try\nstart: " blue" | " grey"',
  json_schema: 'Empty: no constraint. Try\n{"enum": ["blue", "grey"]}',
  regex: "Empty: no constraint. Try\n (blue|grey)",
  choices: "Empty: no constraint.\nWrite one choice on each line.",
  gbnf: 'Empty: no constraint. Try\nroot ::= " blue" | " grey"',
};

// Everything in the sidebar that follows from its own values.
function refresh() {
  for (const panel of all("[data-strategy]")) panel.hidden = panel.dataset.strategy !== strategyKind();
  $("whitespace-row").hidden = $("kind").value !== "json_schema";
  $("source").placeholder = PLACEHOLDERS[$("kind").value];
  $("try-box").hidden = $("mask-on").disabled = !readConstraint();
  const ending = $("prefill").value || ($("chat").value ? "" : $("prompt").value);
  $("prompt-space").hidden = !ending.endsWith(" ");
  $("prompt-nbsp").hidden = !($("prompt").value + $("prefill").value).includes("\u00a0");
  $("path-note").hidden = !path.length;
  $("path-note").firstChild.textContent = `The reply starts with ${path.length} forced token${path.length > 1 ? "s" : ""}.`;
}

// `on.edited`: the reply no longer belongs. `on.tuned`: it can be re-filtered. `on.restrategised`: run again.
export function watchForm(on) {
  const tell = (what) => {
    refresh();
    on[what]();
  };
  const edited = () => {
    path = [];
    tell("edited");
  };
  for (const id of ["prompt", "prefill", "source", "chat", "kind", "whitespace", "model"]) $(id).addEventListener("input", edited);
  for (const id of ["seed", "max_tokens"]) $(id).addEventListener("change", () => tell("tuned"));
  for (const input of all("[name=strategy], [data-strategy] :is(input, select, textarea)")) input.addEventListener("change", () => tell("restrategised"));
  $("clear-path").onclick = edited;
  watchStages(() => tell("tuned"));
  $("form").addEventListener("submit", (event) => {
    event.preventDefault();
    on.submitted();
  });
  $("form").addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      on.submitted();
    } else if (event.target.matches("input")) {
      event.preventDefault(); // Enter in a number box commits that number; it does not start a run
      event.target.blur();
    }
  });
}
