// Draw the server's plotly figures in the page's current colours.

import { $ } from "./dom.js";

const figures = new Map();
let plotly;

export function loadPlotly(assets) {
  plotly = new Promise((resolve) => {
    document.head.append(Object.assign(document.createElement("script"), { src: `${assets}plotly.min.js`, onload: resolve }));
  });
  const redraw = () => figures.forEach((figure, id) => plot(id, figure));
  new MutationObserver(redraw).observe(document.body, { attributeFilter: ["class"] }); // dark mode
  document.fonts.ready.then(redraw);
}

// plotly cannot read CSS variables. Labels are left alone: a token could spell "var(--x)" too.
function themed(value, style, key) {
  if (key === "text") return value;
  if (Array.isArray(value)) return value.map((item) => themed(item, style, key));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, themed(item, style, name)]));
  }
  const variable = /color|family/.test(key) && /^var\((--[\w-]+)\)$/.exec(value);
  return variable ? style.getPropertyValue(variable[1]).trim() : value;
}

export async function plot(id, figure) {
  figures.set(id, figure);
  await plotly;
  if (figures.get(id) !== figure || !$(id)) return;
  const { data, layout } = themed(figure, getComputedStyle($(id)));
  await window.Plotly.react($(id), data, layout, { staticPlot: true });
}
