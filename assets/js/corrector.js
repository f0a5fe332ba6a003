// The visitor's SHIM corrector. It lives in the browser: train it, download it, upload it, see its gammas.

import { $, all, download, latestOnly, same } from "./dom.js";
import { currentView, onPainted, refilter } from "./explore.js";
import { number } from "./typed.js";
import { JobLine } from "./jobs.js";
import { notReady, scenarioHere } from "./lab.js";
import { ask, onFilePicked, upload } from "./server.js";

let kept = null; // {corrector, about}
let answer = {}; // the server's last word on it, for the position shown
let asked = null;

export const hasCorrector = () => Boolean(kept);

// The corrector, if it fits the scenario shown.
export async function currentCorrector() {
  await refreshGammas();
  return answer.gammas ? kept.corrector : null;
}

const refreshGammas = latestOnly(async () => {
  const view = currentView();
  const key = kept && view && [{ ...view.scenario, sampling: null }, view.unmasked, view.tokens.slice(0, view.position)];
  if (!same(key, asked)) answer = key ? await ask("gammas", { view, corrector: kept.corrector }) : {};
  asked = answer.error ? null : key;
  $("corrector-about").textContent = kept ? `${kept.about} ${answer.misfit ?? "Explore now shows its gamma beside each token."}` : "";
  $("download-corrector").disabled = !kept;
  for (const row of all(".chart-row")) row.dataset.gamma = row.dataset.allowed ? (answer.gammas?.[row.dataset.token] ?? "–") : "0";
  if ($("chart-card").classList.contains("with-gamma") !== Boolean(answer.gammas)) {
    $("chart-card").classList.toggle("with-gamma");
    refilter();
  }
});

function keep(reply) {
  kept = { corrector: reply.corrector, about: reply.about };
  asked = null;
  refreshGammas();
}

export function startCorrector() {
  const training = new JobLine("train-job");
  $("train").onclick = async () => {
    if (notReady()) return training.stop(notReady(), true);
    const scenario = $("train-from").value === "here" ? scenarioHere() : { ...scenarioHere(), path: [] };
    const options = { variant: $("variant").value, labels: $("labels").value, samples: number($("train-samples").value) };
    const request = { training: { scenario, ...options }, prompts: $("train-prompts").value };
    const reply = await training.run("train", () => request);
    if (reply) keep(reply);
  };
  $("download-corrector").onclick = () => download("corrector.json", JSON.stringify(kept.corrector));
  onFilePicked("upload-corrector", "corrector-file", async (file) => {
    const reply = await upload("read_corrector", file);
    training.stop(reply.error?.message, Boolean(reply.error));
    if (!reply.error) keep(reply);
  });
  onFilePicked("upload-prompts", "prompts-file", async (file) => {
    const reply = await upload("read_text", file);
    if (reply.error) training.stop(reply.error.message, true);
    else $("train-prompts").value = reply.text;
  });
  onPainted(refreshGammas);
}
