// Start the page: connect its parts, and open the first example.

import { $, listenForActions } from "./dom.js";
import { startEditor, vet } from "./editor.js";
import { load, markStale, refilter, run, startExplore } from "./explore.js";
import { readScenario, watchForm } from "./form.js";
import { loadPlotly } from "./plots.js";
import { boot, connect, onFilePicked, showError, upload } from "./server.js";

function open(scenario, example = "") {
  $("example").value = example;
  $("about").textContent = boot.examples[example]?.about ?? "";
  $("lit").replaceChildren();
  const loading = load(scenario);
  vet();
  return loading;
}

// Choosing an example must not cost the visitor what they typed: it stays in the menu as "Your own".
let ownScenario = null;

function chooseExample() {
  const chosen = $("example").value;
  if ($("example").dataset.own) ownScenario = readScenario();
  $("example").dataset.own = chosen ? "" : "yes";
  open(chosen ? boot.examples[chosen].scenario : ownScenario, chosen);
}

function markOwn() {
  $("example").lastElementChild.hidden = false;
  $("example").value = $("about").textContent = "";
  $("example").dataset.own = "yes";
}

export function start(element, server, assets) {
  connect(server, JSON.parse($("dp").dataset.boot));
  loadPlotly(assets);
  listenForActions(element);
  startExplore();
  startEditor();
  watchForm({
    edited() {
      markOwn();
      markStale();
    },
    tuned: refilter,
    restrategised: run,
    submitted() {
      run();
      if ($("explore").getBoundingClientRect().top < 0) $("explore").scrollIntoView();
    },
  });
  $("example").onchange = chooseExample;
  onFilePicked("open-scenario", "scenario-file", async (file) => {
    const reply = await upload("read_scenario", file);
    if (reply.error) return showError({ message: `${file.name}: ${reply.error.message}` });
    markOwn();
    open(reply.scenario);
  });
  chooseExample();
}
