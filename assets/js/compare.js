// The Compare tab: variants in columns, a sweep, surprisal, and the determinism check.

import { $, addActions, show } from "./dom.js";
import { currentView, isStale } from "./explore.js";
import { readScenario } from "./form.js";
import { JobLine, showReply, widthOf } from "./jobs.js";
import { ask, boot } from "./server.js";
import { onTab } from "./tabs.js";
import { number } from "./typed.js";

const LETTERS = "ABCD";
let variants = [];
let replies = [];
let comparing;

export let restoreComparison;
export const compareState = () => ({ variants, questions: $("questions").value, answer: $("answer").value });

const smallButton = (text, title, onclick) => Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: text, title, onclick });

function setVariants(list, editInSidebar) {
  variants = list;
  comparing.stop();
  show("compare-table", "");
  $("add-variant").disabled = variants.length === LETTERS.length;
  $("variants").replaceChildren(
    ...variants.map((variant, index) => {
      const letter = LETTERS[index];
      const group = Object.assign(document.createElement("span"), { className: "variant" });
      const remove = smallButton("✕", `Remove ${letter}`, () => setVariants(variants.toSpliced(index, 1), editInSidebar));
      remove.disabled = variants.length <= 2;
      group.append(
        Object.assign(document.createElement("b"), { textContent: letter }),
        smallButton("Edit", `Load ${letter} into the sidebar`, () => editInSidebar(variant)),
        smallButton("Set", `Set ${letter} from the sidebar`, () => setVariants(variants.with(index, readScenario()), editInSidebar)),
        remove,
      );
      return group;
    }),
  );
  ask("differences", variants).then((reply) => variants === list && !comparing.job && showReply(reply));
}

const experiment = () => ({ variants, seeds: number($("seeds").value), questions: $("questions").value, answer: $("answer").value.trim() });

// `open(scenario, view, stay)` loads a scenario into the sidebar and Explore.
export function startCompare(open) {
  const [sweeping, scoring, checking] = ["sweep-job", "surprisal-job", "precision-job"].map((id) => new JobLine(id));
  comparing = new JobLine("compare-job");
  const edit = (scenario) => open(scenario, null, true);

  function use({ variants, questions = "", answer = "" }) {
    $("questions").value = questions;
    $("questions-box").open = Boolean(questions);
    $("answer").value = answer;
    setVariants(variants, edit);
  }

  function chooseComparison() {
    const own = readScenario();
    const other = { ...own, sampling: { ...own.sampling, temperature: own.sampling.temperature === 0 ? 1 : 0 } };
    use(boot.comparisons[$("comparison").value] ?? { ...compareState(), variants: [own, other] });
  }

  restoreComparison = (state) => state?.variants?.length && use(state);
  onTab((name) => name === "compare" && !variants.length && chooseComparison());
  $("comparison").onchange = chooseComparison;
  $("add-variant").onclick = () => setVariants([...variants, readScenario()], edit);
  $("run-compare").onclick = () => {
    const request = { experiment: experiment() };
    comparing.run("compare", () => request, (reply) => {
      replies = reply.replies;
      return showReply(reply);
    });
  };

  let swept = null;
  const sweepRequest = () => ({ experiment: swept, metric: $("sweep-metric").value, width: widthOf("sweep-chart") });
  $("run-sweep").onclick = () => {
    const values = $("sweep-values").value.split(/[\s,;]+/).filter(Boolean).map(number);
    swept = { ...experiment(), sweep: { setting: $("sweep-setting").value, values } };
    sweeping.run("compare", sweepRequest);
  };
  // Values that the visitor typed stay; those that came with the last setting follow the new one.
  let offered = $("sweep-values").value;
  $("sweep-setting").onchange = ({ target }) => {
    if ($("sweep-values").value === offered) $("sweep-values").value = offered = target.selectedOptions[0].dataset.values;
  };
  $("sweep-metric").onchange = async () => swept && !sweeping.job && showReply(await ask("compare", { job: sweeping.lastJob, ...sweepRequest() }));

  $("run-surprisal").onclick = () => {
    const { model, seed } = readScenario();
    const request = { scenario: { model, seed, prompt: "" }, opening: $("opening").value, passage: $("passage").value };
    scoring.run("surprisal", () => ({ ...request, width: widthOf("surprisal-chart") }));
  };
  $("run-precision").onclick = () => {
    if (!currentView() || isStale()) checking.stop("Press Run first, so that the reply matches what you typed.", true);
    else checking.run("precision", () => ({ view: currentView() }));
  };

  addActions({
    exploreVariant({ column, position }) {
      const { scenario, tokens } = replies[column];
      // Only sampling has a tree for each token, so another strategy's reply opens as forced tokens.
      const sampled = boot.strategies[scenario.strategy.kind].stepwise;
      const forced = (sampled ? scenario.path : tokens).map((_, index) => index);
      open(sampled ? scenario : { ...scenario, strategy: { kind: "sample" } }, { tokens, forced, position });
    },
  });
}
