// Around the sampler chain: a stage's own picture, a token followed, and the call to transformers.

import { $, addActions, debounced, latestOnly, show } from "./dom.js";
import { currentView, inspect, onPainted } from "./explore.js";
import { JobLine, showReply } from "./jobs.js";
import { ask } from "./server.js";

const showCall = latestOnly(async () => {
  if ($("call-box").open) await showReply(await ask("generate_call", currentView()));
});

export function startChain() {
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
