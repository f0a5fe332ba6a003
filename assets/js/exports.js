// The Export menu. Every file is made here in the browser, from what the server sends back.

import { $, all, download } from "./dom.js";
import { currentView } from "./explore.js";
import { readScenario } from "./form.js";
import { ask, showError } from "./server.js";

const FILES = { json: "trace.json", csv: "steps.csv", html: "replay.html" };
const PAINT = "fill stroke stroke-width stroke-dasharray font-family font-size font-weight font-style text-anchor dominant-baseline text-decoration-line white-space".split(" ");
const visible = (element) => element.getClientRects().length > 0;

// A copy that no longer needs the page's style sheets.
function standalone(svg) {
  const copy = svg.cloneNode(true);
  const originals = all("*", svg);
  all("*", copy).forEach((part, index) => {
    const style = getComputedStyle(originals[index]);
    part.setAttribute("style", PAINT.map((name) => `${name}:${style.getPropertyValue(name)}`).join(";"));
    for (const name of ["data-action", "role", "tabindex"]) part.removeAttribute(name);
  });
  copy.setAttribute("style", `background:${getComputedStyle(svg).getPropertyValue("--card")}`);
  return new XMLSerializer().serializeToString(copy);
}

async function saveDrawings(selector, draw) {
  const found = all(selector).filter(visible);
  if (!found.length) showError({ message: "There is no such picture on this tab just now." });
  for (const element of found) download(`${element.id || element.parentElement.id}.svg`, await draw(element));
}

async function chartAsSvg(chart) {
  const paper_bgcolor = getComputedStyle(chart).getPropertyValue("--card");
  const { width, height } = chart.layout;
  const address = await window.Plotly.toImage({ data: chart.data, layout: { ...chart.layout, paper_bgcolor } }, { format: "svg", width, height });
  return decodeURIComponent(address.slice(address.indexOf(",") + 1));
}

async function save(what) {
  if (what === "scenario") return download("scenario.json", JSON.stringify(readScenario(), null, 2));
  if (what === "tree") return saveDrawings("svg.tree", standalone);
  if (what === "charts") return saveDrawings(".js-plotly-plot", chartAsSvg);
  const reply = await ask("export", { view: currentView(), format: what });
  if (reply.error) showError(reply.error);
  else download(FILES[what], (what === "csv" ? "\ufeff" : "") + reply.text); // the BOM tells Excel that it is UTF-8
}

export function startExports() {
  $("export").onclick = (event) => {
    if (!event.target.value) return;
    $("export").open = false;
    save(event.target.value);
  };
}
