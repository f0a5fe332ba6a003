// The constraint editor: errors as you type, the lit rule, the parse, and the "would this be accepted?" box.

import { $, all, debounced, latestOnly, reveal, same, show } from "./dom.js";
import { currentView, isStale, onPainted } from "./explore.js";
import { readConstraint } from "./form.js";
import { ask, onFilePicked, showError, upload } from "./server.js";

const KINDS = { lark: "lark", gbnf: "gbnf", json: "json_schema", regex: "regex" };
const errorPlace = () => all("[data-error=constraint]")[0];

function markError({ line, column }) {
  const lines = $("source").value.split("\n");
  if (!line || line > lines.length) return;
  const characters = [...lines[line - 1]];
  const mark = Object.assign(document.createElement("mark"), { className: "fault", textContent: characters[column - 1] ?? " " });
  const before = [...lines.slice(0, line - 1), characters.slice(0, column - 1).join("")].join("\n");
  const after = [characters.slice(column).join(""), ...lines.slice(line), ""].join("\n");
  $("lit").replaceChildren(before, mark, after);
  followScroll();
}

const followScroll = () => ($("lit").scrollTop = $("source").scrollTop);

export const vet = latestOnly(async () => {
  const constraint = readConstraint();
  const reply = constraint ? await ask("vet", constraint) : {};
  if (!same(constraint, readConstraint())) return;
  errorPlace().textContent = reply.error?.message ?? "";
  $("source").setAttribute("aria-invalid", Boolean(reply.error));
  show("remarks", reply.html ?? "");
  if (reply.error) markError(reply.error);
  await tryText();
});

const tryText = latestOnly(async () => {
  const constraint = readConstraint();
  const wanted = constraint && $("try-box").open;
  const reply = wanted ? await ask("try_text", { constraint, text: $("try-text").value, model: $("model").value }) : {};
  show("try-result", reply.html ?? "");
  if (reply.error) $("try-result").textContent = reply.error.message;
});

// Ask `event` about the view whenever what `keyOf` picks from it has changed.
function follow(event, keyOf, use) {
  let known;
  return latestOnly(async () => {
    const view = currentView();
    const { model, prompt, prefill, constraint } = view.scenario;
    const key = [model, prompt, prefill, constraint, view.unmasked, isStale(), keyOf(view)];
    if (same(key, known)) return;
    const reply = constraint && !view.unmasked ? await ask(event, view) : {};
    known = reply.error ? null : key;
    use(reply);
  });
}

const explain = follow("explain", (view) => view.tokens.slice(0, view.position), ({ html, lit }) => {
  $("parser").hidden = !html;
  show("expects", html ?? "");
  if (isStale()) return;
  $("lit").innerHTML = lit ?? "";
  if (document.activeElement !== $("source")) {
    reveal($("lit"), $("lit").querySelector("mark.open"), 4);
    $("source").scrollTop = $("lit").scrollTop;
  }
});

const parse = follow("parse", (view) => view.tokens, ({ html }) => show("parse", html ?? ""));

let finishedJump = null;
const compareJump = latestOnly(async () => {
  for (let reply = {}; finishedJump && !reply.done && !reply.error; ) {
    reply = await ask("compare_jump", finishedJump);
    show("jump-report", (finishedJump && reply.html) || "");
  }
});

export function startEditor() {
  const vetSoon = debounced(vet, 350);
  for (const id of ["source", "kind", "whitespace"]) {
    $(id).addEventListener("input", () => {
      $("lit").replaceChildren();
      vetSoon();
    });
  }
  $("source").addEventListener("scroll", followScroll);
  $("try-text").addEventListener("input", tryText);
  $("try-box").addEventListener("toggle", tryText);
  onFilePicked("upload", "source-file", async (file) => {
    const reply = await upload("read_text", file);
    if (reply.error) return showError({ ...reply.error, field: "constraint" });
    $("kind").value = KINDS[file.name.split(".").pop().toLowerCase()] ?? $("kind").value;
    $("source").value = reply.text;
    $("source").dispatchEvent(new Event("input"));
  });
  onPainted((view, { done, looping }) => {
    explain();
    if (!looping) parse();
    const jumping = done && view.scenario.strategy.jump_forward && view.scenario.constraint && !view.unmasked;
    if (!jumping) {
      finishedJump = null;
      show("jump-report", "");
    } else if (!same(view.tokens, finishedJump?.tokens)) {
      finishedJump = view;
      compareJump();
    }
  });
}
