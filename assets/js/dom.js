// Small helpers over the page's own elements.

export const $ = (id) => document.getElementById(id);
export const all = (selector, within = $("playground")) => [...within.querySelectorAll(selector)];
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const startsWith = (list, prefix) => same(list.slice(0, prefix.length), prefix);

const lastMarkup = new WeakMap();

// Show markup from the server, which has escaped every text in it. Focus and open sections survive.
export function show(id, markup) {
  const panel = $(id);
  if (lastMarkup.get(panel) === markup) return false;
  const focused = panel.contains(document.activeElement) && document.activeElement.dataset.action;
  const open = all("details[data-keep][open]", panel).map((details) => details.dataset.keep);
  panel.innerHTML = markup;
  lastMarkup.set(panel, markup);
  for (const details of all("details[data-keep]", panel)) details.open = open.includes(details.dataset.keep);
  if (focused) all("[data-action]", panel).find((element) => element.dataset.action === focused)?.focus({ preventScroll: true });
  return true;
}

// Scroll one panel, and never the page, until `element` is inside it.
export function reveal(panel, element, margin = 24) {
  if (!element) return;
  const outer = panel.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const needed = (low, high, start, end) => (low - margin < start ? low - margin - start : Math.max(0, Math.min(high + margin - end, low - margin - start)));
  panel.scrollLeft += needed(inner.left, inner.right, outer.left, outer.right);
  panel.scrollTop += needed(inner.top, inner.bottom, outer.top, outer.bottom);
}

export function debounced(work, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

// At most one call at a time; calls made meanwhile collapse into one more.
export function latestOnly(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    running ??= (async () => {
      try {
        while (again) {
          again = false;
          await work();
        }
      } finally {
        running = null;
      }
    })();
    return running;
  };
}

const actions = {};
export const addActions = (more) => Object.assign(actions, more);

// Server markup says what a click does in a data-action attribute.
export function listenForActions(root) {
  const act = (event) => {
    const source = event.target.closest("[data-action]");
    if (!source) return;
    const action = JSON.parse(source.dataset.action);
    actions[action.name](action);
  };
  root.addEventListener("click", act);
  root.addEventListener("keydown", (event) => {
    if ((event.key === "Enter" || event.key === " ") && event.target.matches("[role=button]")) {
      event.preventDefault();
      act(event);
    }
  });
}

export function download(name, text) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
