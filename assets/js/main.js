// Start the page: connect its parts, and open the visitor's last work or else the first example.

import { startChain } from "./chain.js";
import { compareState, restoreComparison, startCompare } from "./compare.js";
import { $, addActions, listenForActions, same } from "./dom.js";
import { startEditor, vet } from "./editor.js";
import { currentView, isStale, load, markStale, onPainted, refilter, run, showRecorded, startExplore } from "./explore.js";
import { readScenario, watchForm, writeScenario } from "./form.js";
import { startLab } from "./lab.js";
import { hasCorrector } from "./corrector.js";
import { startExports } from "./exports.js";
import { lessonState, openLesson, startLessons } from "./lessons.js";
import { makeLink, readLink } from "./links.js";
import { startPresenting } from "./present.js";
import { loadPlotly } from "./plots.js";
import { ask, boot, connect, onFilePicked, showError, upload } from "./server.js";
import { currentTab, openTab, startTabs } from "./tabs.js";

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
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ own, chosen, tab: currentTab(), lesson: lessonState(), compare: compareState(), form: readScenario(), view: isStale() ? null : currentView() }));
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
  $("replay").hidden = true;
  $("group-by").value = "";
  const loading = load(scenario, view);
  vet();
  return loading;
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
  return open(scenario, view);
}

function openForLesson(scenario) {
  store();
  choose("");
  return open(scenario);
}

async function copyLink() {
  if (!currentView() || isStale()) return showError({ message: "Press Run first, so that the link holds what you typed." });
  try {
    $("link").value = await makeLink({ view: currentView(), tab: currentTab(), ...(currentTab() === "compare" && { compare: compareState() }) });
  } catch (error) {
    return showError(error);
  }
  $("link-box").hidden = false;
  $("link").select();
  // An iframe or plain HTTP may deny the clipboard.
  const copied = await navigator.clipboard?.writeText($("link").value).then(() => true, () => false);
  const corrector = hasCorrector() ? " Your trained corrector is not in it: download that, and share the file." : "";
  $("link-note").textContent = `${copied ? "Copied." : "Copy this link."} It holds the whole view, and nothing is stored on the server.${corrector}`;
}

// Resolves to a message if the address holds a link that cannot be opened, and to false if it holds none.
async function followLink() {
  try {
    const state = await readLink(location.hash);
    if (!state) return false;
    const reply = await ask("open_link", state.view);
    if (reply.error) return `This link cannot be opened: ${reply.error.message}`;
    history.replaceState(null, "", location.pathname + location.search); // a reload keeps later work
    restoreComparison(state.compare);
    await openAsOwn(reply.view.scenario, reply.view);
    openTab(state.tab);
    return true;
  } catch (error) {
    return error.message;
  }
}

async function openFile(file) {
  const reply = await upload("open_file", file);
  if (reply.error) return showError({ message: `${file.name}: ${reply.error.message}` });
  if (!reply.replay) return openAsOwn(reply.scenario);
  $("replay-frame").srcdoc = reply.replay;
  $("replay").hidden = false;
  $("replay-live").onclick = () => openAsOwn(reply.scenario);
}

export async function start(element, server, assets) {
  connect(server, JSON.parse($("dp").dataset.boot));
  loadPlotly(assets);
  listenForActions(element);
  startExplore();
  startEditor();
  startLab();
  startChain();
  startCompare(openAsOwn);
  startLessons(openForLesson);
  startPresenting();
  startExports();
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
  onFilePicked("open-scenario", "scenario-file", openFile);
  $("replay-close").onclick = () => ($("replay").hidden = true);
  $("copy-link").onclick = copyLink;
  $("link-close").onclick = () => ($("link-box").hidden = true);
  addEventListener("hashchange", async () => {
    const followed = await followLink();
    if (typeof followed === "string") showError({ message: followed });
  });

  const last = stored();
  own = last?.own ?? [];
  restoreComparison(last?.compare);
  $("dp").dataset.running = true;
  const followed = await followLink();
  if (followed !== true) {
    choose(last?.chosen ?? Object.keys(boot.examples)[0]);
    if (!last) await showRecorded();
    await open(last?.form ?? boot.examples[chosen].scenario, last?.view);
    if (last) openTab(last.tab);
    if (last?.lesson) openLesson(last.lesson);
    if (followed) showError({ message: followed });
  }
  $("dp").dataset.running = false;
}
