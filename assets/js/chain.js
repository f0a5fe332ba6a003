// Around the sampler chain: presets, a stage's own picture, a token followed, and the call to transformers.

import { $, addActions, debounced, latestOnly, show } from "./dom.js";
import { currentView, inspect, onPainted, refilter } from "./explore.js";
import { readScenario, writeSampling } from "./form.js";
import { JobLine, showReply } from "./jobs.js";
import { ask, boot } from "./server.js";

function applyPreset(event) {
  const [kind, name] = event.target.value.split(":");
  const [value, reason] = boot.presets[kind][name];
  const { sampling } = readScenario();
  writeSampling(kind === "orders" ? { ...sampling, order: value } : { ...boot.off, ...value, order: sampling.order });
  $("stage-help").textContent = reason;
  $("stage-help").scrollIntoView({ block: "nearest" });
  event.target.value = "";
  refilter();
}

const showCall = latestOnly(async () => {
  if ($("call-box").open) await showReply(await ask("generate_call", currentView()));
});

export function startChain() {
  $("presets").onchange = applyPreset;
  $("call-box").ontoggle = showCall;
  $("follow").oninput = debounced(() => inspect({ follow: $("follow").value }), 120);
  const timing = new JobLine("timing-job");
  $("time-it").onclick = () => {
    const view = currentView();
    timing.run("time_speculation", () => ({ view }));
  };
  let timed = "";
  onPainted((view, { looping }) => {
    if (!looping) showCall();
    $("timing-card").hidden = view.scenario.strategy.kind !== "speculative";
    if (timed !== (timed = JSON.stringify(view.scenario))) {
      timing.stop();
      show("timing", "");
    }
  });
  addActions({
    async stage({ stage }) {
      await inspect({ stage: currentView().stage === stage ? null : stage });
      $("stage-detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
    },
  });
}
