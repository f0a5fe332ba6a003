// The sidebar: read a scenario from its controls, and write one into them.

import { $, all } from "./dom.js";
import { boot } from "./server.js";

let path = [];

const settings = () => all("[data-setting]").map((row) => row.dataset.setting);
const strategyKind = () => $("form").elements.strategy.value;
const strategyOptions = (kind) => all(`[data-strategy=${kind}] [data-option]`);

// What is not a number goes to the server as typed, so that its message can quote it.
export const number = (text) => (text.trim() !== "" && Number.isFinite(Number(text)) ? Number(text) : text);

function readSetting(name) {
  const text = $(`${name}-value`).value.trim().toLowerCase();
  return text.endsWith("off") ? boot.off[name] : text === "greedy" ? 0 : number(text.replace(",", "."));
}

function writeSetting(name, value) {
  const word = name === "temperature" ? { 0: "greedy", 1: "1: off" }[value] : value === boot.off[name] ? "off" : null;
  $(`${name}-value`).value = word ?? value;
  $(name).value = value;
}

export function readConstraint() {
  if (!$("source").value.trim()) return null;
  const constraint = { kind: $("kind").value, source: $("source").value };
  return constraint.kind === "json_schema" ? { ...constraint, whitespace: $("whitespace").value } : constraint;
}

function readOption(input) {
  return input.type === "checkbox" ? input.checked : input.type === "number" ? number(input.value) : input.value;
}

export function readScenario() {
  const options = strategyOptions(strategyKind()).map((input) => [input.dataset.option, readOption(input)]);
  if (strategyKind() === "best_of_n" && $("validator").value.trim()) {
    options.push(["validator", { kind: $("validator-kind").value, source: $("validator").value }]);
  }
  return {
    version: 1,
    model: $("model").value,
    prompt: $("prompt").value,
    chat: $("chat").value === "chat",
    prefill: $("prefill").value,
    path,
    constraint: readConstraint(),
    sampling: {
      ...Object.fromEntries(settings().map((name) => [name, readSetting(name)])),
      order: all("#chain > li").map((row) => row.dataset.stage),
    },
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
  $("validator").value = scenario.strategy.validator?.source ?? "";
  $("validator-kind").value = scenario.strategy.validator?.kind ?? "regex";
  $("form").elements.strategy.value = scenario.strategy.kind;
  for (const input of strategyOptions(scenario.strategy.kind)) {
    const value = scenario.strategy[input.dataset.option];
    if (input.type === "checkbox") input.checked = Boolean(value);
    else input.value = value ?? "";
  }
  path = scenario.path;
  $("stage-help").textContent = "";
  writeSampling(scenario.sampling);
}

export function writeSampling(sampling) {
  for (const name of settings()) writeSetting(name, sampling[name]);
  $("chain").append(...sampling.order.map((stage) => all(`[data-stage=${stage}]`)[0]));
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
  const isOff = (name) => readSetting(name) === boot.off[name];
  for (const row of all("[data-setting]")) row.classList.toggle("off", isOff(row.dataset.setting));
  $("penalties-state").textContent = settings().filter((name) => name.endsWith("penalty")).every(isOff) ? "off" : "on";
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

function makeChainSortable(changed) {
  let dragged = null;
  $("chain").addEventListener("dragstart", (event) => (dragged = event.target.closest("li")));
  $("chain").addEventListener("dragover", (event) => {
    const row = event.target.closest("li");
    if (!dragged || !row) return;
    event.preventDefault();
    if (row !== dragged) row[row.compareDocumentPosition(dragged) & Node.DOCUMENT_POSITION_PRECEDING ? "after" : "before"](dragged);
  });
  $("chain").addEventListener("dragend", () => {
    dragged = null;
    changed();
  });
  $("chain").addEventListener("keydown", (event) => {
    const row = event.target.closest("li");
    if (!event.target.matches(".grip") || !["ArrowUp", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "ArrowUp") row.previousElementSibling?.before(row);
    else row.nextElementSibling?.after(row);
    event.target.focus();
    changed();
  });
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
  for (const name of settings()) {
    $(name).addEventListener("input", () => {
      writeSetting(name, Number($(name).value));
      tell("tuned");
    });
    $(`${name}-value`).addEventListener("focus", (event) => event.target.select());
    $(`${name}-value`).addEventListener("change", () => {
      if (typeof readSetting(name) === "number") writeSetting(name, readSetting(name));
      tell("tuned");
    });
  }
  for (const input of all("[name=strategy], [data-option], #validator, #validator-kind")) input.addEventListener("change", () => tell("restrategised"));
  $("clear-path").onclick = edited;
  makeChainSortable(() => tell("tuned"));
  for (const type of ["focusin", "input"]) {
    $("chain").addEventListener(type, (event) => ($("stage-help").textContent = event.target.closest("li").title));
  }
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
