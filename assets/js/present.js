// Presenting: large type, the next token hidden until the class has guessed, and the lecturer's keys.

import { $, all } from "./dom.js";
import { back, onPainted, play, step, stop } from "./explore.js";

let revealedAt = null;
let place = null;

function cover() {
  const guessing = $("guess").checked && $("dp").classList.contains("presenting");
  const covered = guessing && revealedAt !== place;
  $("dp").classList.toggle("guessing", guessing);
  $("dp").classList.toggle("covered", covered);
  $("reveal").hidden = !covered;
  // The tokens still to come give the game away too, in a tooltip as well.
  const tokens = all("#reply button");
  const current = tokens.findIndex((token) => token.hasAttribute("aria-current"));
  tokens.forEach((token, index) => token.classList.toggle("unseen", guessing && index >= current + !covered));
}

function reveal() {
  revealedAt = place;
  cover();
}

export function startPresenting() {
  const toggle = (id, name) => {
    $(id).onclick = () => $(id).setAttribute("aria-pressed", $("dp").classList.toggle(name));
  };
  toggle("present", "presenting");
  toggle("show-controls", "with-controls");
  $("present").addEventListener("click", cover);
  $("guess").onchange = cover;
  $("reveal").onclick = reveal;
  onPainted((view) => {
    place = JSON.stringify([view.scenario.prompt, view.tokens.slice(0, view.position)]);
    $("shown-prompt").textContent = view.scenario.prompt.trimEnd();
    $("shown-constraint").textContent = (!view.unmasked && view.scenario.constraint?.source.trimEnd()) || "none";
    cover();
  });
  const keys = { ArrowRight: step, ArrowLeft: back, p: () => ($("stop").disabled ? play() : stop()), r: reveal };
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=checkbox]), .scroll");
    const action = keys[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || typing || event.ctrlKey || event.metaKey || event.altKey || !$("reply").getClientRects().length) return;
    event.preventDefault();
    action();
  });
}
