// The Explore screen: the reply, its buttons, and the panels of the position shown.

import { isAtEnd } from "../state/explore.js";
import { currentResult, statusOf } from "../state/queries.js";
import { currentReply, hidden, positionsOf, shownReply, viewWithoutSampling } from "../state/workspaces.js";
import { $, all, copy, isNew, reveal, set } from "./dom.js";
import { latestReply, mark, showReply, whereItRan } from "./results.js";
import { treeView } from "./tree.js";

/** @import {Reply, State} from "../types.js" */
/** @import {Page, Part} from "./dom.js" */

const PLAY_MILLISECONDS = 700;

/** @type {(text: string) => string} */
const onOneLine = (text) => text.trimEnd().replaceAll("\n", " ⏎ ");

/**
 * While the model loads, a recorded run. The live one takes its place only once it is whole.
 * @type {(state: State) => Reply | undefined}
 */
function recording(state) {
  const reply = state.opening ? state.results.opening?.reply : undefined;
  return reply?.panels.reply ? reply : undefined;
}

/** @type {(state: State) => "current" | "pending" | "outdated"} */
function screenStatus(state) {
  if (state.activity?.fresh) return state.opening ? "current" : "pending";
  const now = statusOf(state, "screen");
  if (!currentReply(state) || now === "failed") return state.results.screen ? "outdated" : "current";
  return now === "pending" && !state.activity ? "pending" : "current";
}

/** @type {(state: State) => void} */
function drawGammas(state) {
  const gammas = latestReply(state, "gammas")?.gammas;
  const known = currentResult(state, "gammas")?.gammas;
  $("chart-card").classList.toggle("with-gamma", Boolean(gammas));
  for (const row of gammas ? all(".chart-row:has(.ban button)") : []) {
    set(all(".gamma", row)[0], { textContent: known ? (known[row.dataset.token ?? ""] ?? "–") : "" });
  }
}

/** @type {(page: Page) => void} */
function watchCopy({ ask, dispatch, state }) {
  $("copy-reply").addEventListener("click", async () => {
    const reply = shownReply(state());
    const answer =
      reply && (currentResult(state(), "text") ?? (await ask("reply_text", viewWithoutSampling(state(), reply))));
    if (!answer) return;
    if ("error" in answer) return dispatch({ name: "problem", problem: answer.error });
    if (await copy(answer.text)) {
      set("copy-reply", { textContent: "Copied" });
      setTimeout(() => set("copy-reply", { textContent: "Copy" }), 1500);
    } else {
      dispatch({ name: "look", change: { plain: true } });
      getSelection()?.selectAllChildren($("plain-reply"));
    }
  });
}

/** @type {Part} */
export function explorePart(page) {
  const { dispatch } = page;
  const [scrubber, drawTree] = [$("scrubber", HTMLInputElement), treeView(page)];
  scrubber.addEventListener("input", () => dispatch({ name: "go", position: Number(scrubber.value) }));
  watchCopy(page);
  const chartHint = $("chart-hint").textContent;
  let [timer, opened] = [0, false];

  return (state, before) => {
    const [reply, recorded, hide] = [shownReply(state), recording(state), hidden(state)];
    const [screen, now] = [recorded ?? state.results.screen?.reply, screenStatus(state)];
    const hadFocus = $("reply").matches(":focus-within");
    const changed = showReply("screen", screen);
    const panels = screen?.panels ?? {};
    const asText = state.inputs.look.plain && hide === "nothing";
    mark("screen", now);
    set("stale", { hidden: now !== "outdated" });
    set("stale-cure", { hidden: statusOf(state, "screen") === "failed" || Boolean(state.refusal) });
    set("token-panels", { hidden: !panels.tree });
    set("funnel-card", { hidden: !panels.funnel });
    set("beam-panels", { hidden: !panels.lattice });
    set("round", { hidden: !panels.round });
    set("watermark-card", { hidden: !panels.watermark || state.inputs.tab !== "explore" });
    set("timing-card", { hidden: !screen?.timeable });
    const ownHint = state.inputs.look.more ? `${chartHint}, ⊘ to ban it` : chartHint;
    set("chart-hint", { hidden: hide === "this", textContent: screen?.hints?.chart ?? ownHint });
    for (const id of ["options-into-prompt", "constraint-into-prompt"]) set(id, { hidden: Boolean(screen?.hints) });
    set("reply", { hidden: asText });
    set("reply-text", { hidden: asText });
    set("plain-reply", { hidden: !asText, textContent: latestReply(state, "text")?.text ?? "" });
    const source = (!reply?.unmasked && reply?.root.constraint?.source) || "";
    set("shown-prompt", { textContent: onOneLine(reply?.root.prompt ?? "") });
    set("shown-constraint", { textContent: onOneLine(source) });
    set("given-constraint", { hidden: !source });
    $("first-screen").classList.toggle("filled", Boolean(panels.tree) && state.inputs.tab === "explore");
    // A click on a screen that is not of this reply would name the wrong tokens.
    const isForeign = Boolean(recorded) || !reply || statusOf(state, "screen") === "failed";
    for (const id of ["reply", "tried", "caption", "token-panels", "beam-panels", "round"])
      set(id, { inert: isForeign });
    $("explore").dataset.passes = screen?.passes;

    const isBusy = state.playing || Boolean(state.activity);
    for (const id of ["start", "back"]) set(id, { disabled: !reply?.position || Boolean(recorded) });
    set("step", { disabled: isAtEnd(state) || Boolean(recorded) });
    set("play", { disabled: isBusy });
    set("stop", { disabled: !isBusy });
    set("ran", { textContent: whereItRan(state.ran), hidden: !state.ran });
    const unshown = (reply?.branches.length ?? 0) - state.boot.limits.branches;
    set("other-branches", {
      hidden: unshown <= 0 || hide !== "nothing",
      textContent: `Show other branches (${unshown})`,
    });
    set("reveal", { hidden: hide !== "this" });
    for (const id of ["as-text", "copy-reply"]) set(id, { hidden: hide !== "nothing" });
    set(scrubber, { max: String((recorded?.positions ?? (reply ? positionsOf(state, reply) : 1)) - 1) });
    set(scrubber, { value: String(recorded?.position ?? reply?.position ?? 0), disabled: Boolean(recorded) });
    if (isNew($("play"), state.playing)) {
      clearInterval(timer);
      if (state.playing) timer = setInterval(() => dispatch({ name: "tick" }), PLAY_MILLISECONDS);
      $("explore").dataset.running = String(state.playing);
    }

    drawGammas(state);
    if (changed.includes("reply")) {
      const [current] = all("[aria-current]", $("reply"));
      reveal($("reply"), current, 4);
      if (hadFocus) current?.focus({ preventScroll: true });
    }
    if (changed.includes("lattice")) reveal($("lattice"), $("lattice").querySelector(".current"), 0);
    if (changed.includes("round"))
      for (const tree of all("#round .search")) reveal(tree, tree.querySelector(".current"), 8);
    for (const strip of changed.includes("watermark") ? all("#watermark .strip") : [])
      reveal(strip, strip.querySelector("[aria-current]"), 4);
    drawTree(state, changed);
    const { stage } = state.inputs.look;
    if (before && stage !== before.inputs.look.stage)
      opened = Boolean(stage) && state.inputs.lesson === before.inputs.lesson;
    if (opened && changed.includes("stage-text")) {
      opened = false;
      $("funnel-card").scrollIntoView({ block: "nearest" });
    }
    if (state.results.prompt !== before?.results.prompt) $("prompt-report").scrollIntoView({ block: "nearest" });
  };
}
