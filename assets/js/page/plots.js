// Draw the server's plotly figures in the page's current colours, as wide as their panels are.

import { $, make, set } from "./dom.js";

/** @import {Figure} from "../types.js" */

/** @type {Map<string, Figure>} */
const figures = new Map();
/** @type {Promise<any> | undefined} */
let library;
let address = "";
let drawing = 0;

const widths = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (contentRect.width && Math.abs(contentRect.width - Reflect.get(target, "layout")?.width) > 1) draw(target.id);
  }
});

/**
 * Its 5 MB wait for the first figure. If they do not come, there is none, and the next figure asks again.
 * @type {() => Promise<any>}
 */
export function plotly() {
  library ??= new Promise((resolve) => {
    const onerror = () => {
      library = undefined;
      resolve(undefined);
    };
    document.head.append(
      make("script", { src: address, onerror, onload: () => resolve(Reflect.get(window, "Plotly")) }),
    );
  });
  return library;
}

/** @type {(from: string) => void} */
export function usePlotly(from) {
  address = from;
  const redraw = () => [...figures.keys()].map(draw);
  new MutationObserver(redraw).observe(document.body, { attributeFilter: ["class"] }); // dark mode
  document.fonts.ready.then(redraw);
}

/**
 * plotly cannot read CSS variables. Labels are left alone: a token could spell "var(--x)" too.
 * @type {(value: any, style: CSSStyleDeclaration, key: string) => any}
 */
function themed(value, style, key) {
  if (key === "text") return value;
  if (Array.isArray(value)) return value.map((item) => themed(item, style, key));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, themed(item, style, name)]));
  }
  const variable = /color|family/.test(key) && /^var\((--[\w-]+)\)$/.exec(value);
  return variable ? style.getPropertyValue(variable[1]).trim() : value;
}

/** @type {(id: string) => Promise<void>} */
async function draw(id) {
  drawing += 1;
  $("dp").dataset.running = "true";
  try {
    const [{ react } = {}, figure] = [await plotly(), figures.get(id)];
    $(id).classList.toggle("unfetched", !react);
    if (!figure || !react) return;
    const { data, layout } = themed(figure, getComputedStyle($(id)), "");
    await react($(id), data, { ...layout, width: $(id).clientWidth || layout.width }, { staticPlot: true });
  } finally {
    drawing -= 1;
    $("dp").dataset.running = String(drawing > 0);
  }
}

/** @type {(id: string, figure: Figure | undefined) => void} */
export function plot(id, figure) {
  set(id, { hidden: !figure });
  if (!figure) return void figures.delete(id);
  figures.set(id, figure);
  $(id).style.minHeight = `${figure.layout.height}px`; // so that scrolling to it need not wait
  widths.observe($(id));
  draw(id);
}
