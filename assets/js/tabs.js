// The tabs. The sidebar is shared; each element that belongs to some tabs names them in data-tab.

import { $, all } from "./dom.js";

const listeners = [];
let current = "explore";

export const currentTab = () => current;
export const onTab = (listener) => listeners.push(listener);

export function openTab(name) {
  if (!all("#tabs button").some((button) => button.value === name)) return;
  current = name;
  for (const part of all("[data-tab]")) part.classList.toggle("elsewhere", !part.dataset.tab.split(" ").includes(name));
  for (const button of all("#tabs button")) button.setAttribute("aria-current", button.value === name ? "page" : "false");
  for (const listener of listeners) listener(name);
}

export function startTabs() {
  $("tabs").onclick = (event) => event.target.value && openTab(event.target.value);
  openTab(current);
}
