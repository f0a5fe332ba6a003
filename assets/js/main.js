// Start the page: connect its parts, and open the visitor's last work or else the first example.

import { startChain } from "./chain.js";
import { compareState, startCompare } from "./compare.js";
import { $, addActions, download, listenForActions, same } from "./dom.js";
import { startEditor, vet } from "./editor.js";
import { currentView, isStale, load, markStale, onPainted, refilter, run, showRecorded, startExplore } from "./explore.js";
import { readScenario, watchForm, writeScenario } from "./form.js";
import { startLab } from "./lab.js";
import { loadPlotly } from "./plots.js";
import { boot, connect, onFilePicked, showError, upload } from "./server.js";
import { openTab, startTabs } from "./tabs.js";

const STORAGE_KEY = "decoding-playground-1";

// Choosing an example must not cost the visitor what they typed: each of their own stays in the menu.
let own = [];
let chosen = "";

const ownIndex = () => (chosen.startsWith("own-") ? Number(chosen.slice(4)) : -1);

function choose(name) {
  $("own-examples").replaceChildren(...own.map((scenario, index) => new Option(`Yours: ${scenario.prompt.slice(0, 30)}`, `own-${index}`)));
  $("own-examples").hidden = !own.length;
  $("example").value = chosen = name;
  $("about").textContent = boot.examples[name]?.about ?? "";
}

function keepOwn(isNew = ownIndex() < 0) {
  const index = isNew ? own.length : ownIndex();
  own[index] = readScenario();
  choose(`own-${index}`);
}

// The tab's own storage, so that a reload loses nothing. An iframe may deny it.
function store() {
  if (ownIndex() >= 0) keepOwn();
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ own, chosen, compare: compareState(), form: readScenario(), view: isStale() ? null : currentView() }));
  } catch {}
}

function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

function open(scenario, view = null) {
  $("lit").replaceChildren();
  load(scenario, view);
  vet();
}

function openAsOwn(scenario, view = null, stay = false) {
  store();
  if (!stay) {
    openTab("explore");
    scrollTo(0, 0);
  }
  writeScenario(scenario);
  const known = own.findIndex((other) => same(other, readScenario()));
  if (known < 0) keepOwn(true);
  else choose(`own-${known}`);
  open(scenario, view);
}

export async function start(element, server, assets) {
  connect(server, JSON.parse($("dp").dataset.boot));
  loadPlotly(assets);
  listenForActions(element);
  startExplore();
  startEditor();
  startLab();
  startChain();
  const last = stored();
  startCompare(openAsOwn, last?.compare);
  startTabs();
  watchForm({
    edited() {
      keepOwn();
      markStale();
      store();
    },
    tuned: refilter,
    restrategised: run,
    submitted() {
      run();
      if ($("explore").getBoundingClientRect().top < 0) $("explore").scrollIntoView();
    },
  });
  onPainted((_, { looping }) => looping || store());
  addActions({ openScenario: ({ scenario }) => openAsOwn(scenario) });
  addEventListener("pagehide", store);
  $("example").onchange = () => {
    const name = $("example").value;
    store();
    choose(name);
    open(boot.examples[name]?.scenario ?? own[ownIndex()]);
  };
  $("save-scenario").onclick = () => download("scenario.json", JSON.stringify(readScenario(), null, 2));
  onFilePicked("open-scenario", "scenario-file", async (file) => {
    const reply = await upload("read_scenario", file);
    if (reply.error) showError({ message: `${file.name}: ${reply.error.message}` });
    else openAsOwn(reply.scenario);
  });

  own = last?.own ?? [];
  choose(last?.chosen ?? Object.keys(boot.examples)[0]);
  if (!last) await showRecorded();
  open(last?.form ?? boot.examples[chosen].scenario, last?.view);
}
