// Links and the Export menu. Every file is made here in the browser, from what the server sends back.

import { fragmentOf } from "../net/links.js";
import { exportedScenario, linkOf } from "../state/exchange.js";
import { showsTrace } from "../state/queries.js";
import { attempt, InputError, same } from "../state/values.js";
import { currentReply, neededReply, typedRoot, viewOf, workspaceOf } from "../state/workspaces.js";
import { $, all, around, copy, download, isShown, set } from "./dom.js";
import { plotly } from "./plots.js";

/** @import {Page, Part} from "./dom.js" */

/** @type {Record<string, string>} */
const FILES = { json: "trace.json", csv: "steps.csv", html: "replay.html", chart: "chart.svg" };
const PAINT = [
  "fill",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "opacity",
  "font-family",
  "font-size",
  "font-weight",
  "font-style",
  "text-anchor",
  "dominant-baseline",
  "text-decoration-line",
  "white-space",
];

/**
 * A copy that no longer needs the page's style sheets.
 * @type {(svg: HTMLElement) => string}
 */
function standalone(svg) {
  const [clone, originals] = [/** @type {HTMLElement} */ (svg.cloneNode(true)), all("*", svg)];
  all("*", clone).forEach((part, index) => {
    const style = getComputedStyle(originals[index]);
    part.setAttribute("style", PAINT.map((name) => `${name}:${style.getPropertyValue(name)}`).join(";"));
    for (const name of ["data-action", "role", "tabindex"]) part.removeAttribute(name);
  });
  clone.setAttribute("style", `background:${getComputedStyle(svg).getPropertyValue("--card")}`);
  return new XMLSerializer().serializeToString(clone);
}

/** @type {(chart: any) => Promise<string>} */
async function plotAsSvg(chart) {
  const layout = { ...chart.layout, paper_bgcolor: getComputedStyle(chart).getPropertyValue("--card") };
  const options = { format: "svg", width: layout.width, height: layout.height };
  const address = await (await plotly()).toImage({ data: chart.data, layout }, options);
  return decodeURIComponent(address.slice(address.indexOf(",") + 1));
}

/** @type {(page: Page, format: string) => Promise<void>} */
async function saveFromServer({ ask, state }, format) {
  const { trace } = state().inputs;
  const source =
    trace && format !== "chart"
      ? { file: trace.file }
      : { view: viewOf(state(), neededReply(state())), notes: workspaceOf(state()).notes };
  const answer = await ask("export", { format, ...source });
  if ("error" in answer) throw new InputError(answer.error.message);
  download(FILES[format], (format === "csv" ? "\ufeff" : "") + answer.text); // the BOM tells Excel that it is UTF-8
}

/** @type {(page: Page, server: string) => Promise<void>} */
async function saveRequest({ ask, state }, server) {
  // A reply that was pasted, or that another strategy wrote, is no part of what is asked.
  const scenario = exportedScenario(state());
  const path = currentReply(state())?.forced.length ? scenario.path : typedRoot(state()).path;
  const answer = await ask("export_request", { scenario: { ...scenario, path }, server });
  if ("error" in answer) throw new InputError(answer.error.message);
  download(`request-${server}.json`, answer.text);
}

/** @type {(page: Page, what: string) => Promise<void>} */
async function save(page, what) {
  if (what === "scenario") return download("scenario.json", JSON.stringify(exportedScenario(page.state()), null, 2));
  if (what.startsWith("request-")) return saveRequest(page, what.slice("request-".length));
  if (what in FILES) return saveFromServer(page, what);
  if (showsTrace(page.state()))
    throw new InputError('Pictures are saved from a live run. Press "Run its scenario live".');
  const found = all(what === "tree" ? "svg.tree" : ".js-plotly-plot, table.chart").filter(isShown);
  const current = found.filter((picture) => !picture.closest("[data-status=outdated]"));
  if (!current.length)
    throw new InputError(
      found.length ? "That picture is out of date." : "There is no such picture on this tab just now.",
    );
  for (const picture of current) {
    if (picture.matches("table")) await saveFromServer(page, "chart");
    else
      download(
        `${picture.id || picture.parentElement?.id}.svg`,
        what === "tree" ? standalone(picture) : await plotAsSvg(picture),
      );
  }
}

/** @type {(page: Page) => Promise<void>} */
async function copyLink({ state }) {
  const [{ corrector, trace }, box] = [state().inputs, $("link", HTMLInputElement)];
  const link = linkOf(state());
  let isBare = false;
  const fragment = await fragmentOf(link).catch((error) => {
    if (!link.view.served) throw error;
    isBare = true;
    return fragmentOf({ ...link, view: { scenario: link.view.scenario } });
  });
  box.value = location.origin + location.pathname + fragment;
  $("link-box").hidden = false;
  box.select();
  $("link-note").textContent = [
    (await copy(box.value)) ? "Copied." : "Copy this link.",
    "It holds this scenario and its branches, the lesson, and each tab's settings; nothing is stored on the server.",
    isBare && "The server's replies were too long for it. To share those, export the trace as JSON.",
    trace && "It has the trace's tokens, and not its figures: those come from the live model.",
    corrector && "Your trained corrector is not in it: download that, and share the file.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** @type {Part} */
export function sharingPart(page) {
  /** @type {(work: Promise<void>) => Promise<void>} */
  const reported = (work) =>
    work.catch((error) => {
      if (!(error instanceof InputError)) throw error;
      page.dispatch({ name: "problem", problem: { ...error.problem, field: null } });
    });
  $("copy-link").addEventListener("click", () => reported(copyLink(page)));
  $("link-close").addEventListener("click", () => set("link-box", { hidden: true }));
  $("export").addEventListener("click", (event) => {
    const what = around(event, "button")?.getAttribute("value");
    if (!what) return;
    set("export", { open: false });
    page.dispatch({ name: "problem", problem: null });
    reported(save(page, what));
  });
  return (state, before) => {
    if ($("link-box").hidden || !before || state.inputs === before.inputs) return;
    const [now, then] = [state, before].map((one) => attempt(() => linkOf(one)));
    set("link-box", { hidden: !same(now, then) }); // it would be a link to something else
  };
}
