// The window onto the tree: zoom, pan, and the note that opens beside a click.

import { stampOf } from "../state/values.js";
import { hidden, shownReply } from "../state/workspaces.js";
import { $, all, around, isNew, isShown, reveal, set } from "./dom.js";

/** @import {State} from "../types.js" */
/** @import {Page} from "./dom.js" */

const [SMALLEST, LEGIBLE, LARGEST, STEP] = [0.15, 0.85, 2.5, 1.3];
const GROWN = 1.25; // how far a grown tree is enlarged, where there is room
const BODY_PIXELS = 15; // the type size that the server lays the tree out for
const DRAG_PIXELS = 5;

const drawing = () =>
  /** @type {SVGSVGElement | null} */ ($("viewport").querySelector(":scope > :not([hidden]) > svg"));

/**
 * Left alone, the tree shrinks a little to fit the window's height, but never below a size that can be read.
 * @type {(svg: SVGSVGElement, zoom: number | "fit" | null) => number}
 */
function scaleFor(svg, zoom) {
  if (typeof zoom === "number") return zoom;
  const [{ width, height }, { offsetWidth, offsetHeight }] = [svg.viewBox.baseVal, $("viewport")];
  const type = Number.parseFloat(getComputedStyle($("viewport")).fontSize) / BODY_PIXELS;
  const [across, down] = [(offsetWidth - 2) / width, (offsetHeight - (zoom ? 2 : 14)) / height];
  if (zoom) return Math.min(type, across, down);
  if (svg.matches(".grown svg")) return Math.min(type * GROWN, Math.max(LEGIBLE, Math.min(across, down)));
  return Math.min(type, Math.max(LEGIBLE, svg.matches(".map") ? Math.min(across, down) : down));
}

/** Bring the position's tokens into the window, with as much of the way to them as fits. */
function frame() {
  const [viewport, here] = [$("viewport"), all(":scope > :not([hidden]) .here", $("viewport"))];
  if ($("coverage").firstChild && isShown($("tree"))) return viewport.scrollTo(0, 0); // a grown tree's likeliest limbs
  if (!here.length) return;
  const [outer, boxes] = [viewport.getBoundingClientRect(), here.map((node) => node.getBoundingClientRect())];
  const [left, right] = [Math.min(...boxes.map((box) => box.left)), Math.max(...boxes.map((box) => box.right))];
  const [top, bottom] = [Math.min(...boxes.map((box) => box.top)), Math.max(...boxes.map((box) => box.bottom))];
  const words = all(".tail", viewport).map((tail) => tail.getBoundingClientRect().right + 8);
  const ahead = Math.max(right + 12, left + outer.width * 0.55, ...words);
  viewport.scrollLeft += Math.min(ahead - outer.right, left - 90 - outer.left);
  viewport.scrollTop += (top + bottom - outer.top - outer.bottom) / 2;
  reveal(viewport, here.find((node) => node.matches(".shown")) ?? here[0], 8);
}

/** Cut by the window's left edge, 99.9% would read as 9.9%. */
function hideCutFigures() {
  const edge = $("viewport").getBoundingClientRect().left;
  const figures = all("text.share", $("viewport"));
  const isCut = figures.map((figure) => figure.getBoundingClientRect().left < edge - 0.5);
  for (const [index, figure] of figures.entries()) figure.classList.toggle("cut-by-edge", isCut[index]);
}

/** @type {(anchor: string) => void} */
function placeNote(anchor) {
  const note = $("selection");
  const picked = (anchor === "chart" && all("#chart .selected")[0]) || all("#tree .selected rect")[0];
  if (!note.firstChild) return;
  const box = picked && isShown(picked) && picked.getBoundingClientRect();
  const panel = picked?.closest(".card")?.getBoundingClientRect();
  const inView =
    box &&
    panel &&
    box.right > panel.left &&
    box.left < panel.right &&
    box.bottom > panel.top &&
    box.top < panel.bottom;
  note.style.visibility = inView ? "" : "hidden";
  if (!inView) return;
  // A node's children open to its right, so the note leans left.
  const [{ offsetWidth, offsetHeight }, gap] = [note, 8];
  const below = box.bottom + gap + offsetHeight <= innerHeight;
  note.style.left = `${Math.max(gap, Math.min(box.right - offsetWidth, innerWidth - offsetWidth - gap))}px`;
  note.style.top = `${below ? box.bottom + gap : box.top - gap - offsetHeight}px`;
}

/** A finger scrolls the window by itself. A mouse drags it. */
function watchDrag() {
  const viewport = $("viewport");
  let [held, moved] = [false, 0];
  viewport.addEventListener("pointerdown", (event) => {
    [held, moved] = [event.pointerType === "mouse" && event.target !== viewport, 0];
  });
  addEventListener("pointermove", (event) => {
    held &&= event.buttons === 1;
    if (!held) return;
    moved += Math.abs(event.movementX) + Math.abs(event.movementY);
    if (moved > DRAG_PIXELS) viewport.scrollBy(-event.movementX, -event.movementY);
  });
  viewport.addEventListener("click", (event) => moved > DRAG_PIXELS && event.detail && event.stopPropagation(), {
    capture: true,
  });
}

/** @type {(page: Page) => (state: State, changed: string[]) => void} */
export function treeView({ dispatch, state: current }) {
  const viewport = $("viewport");
  let scale = 1;

  /** The point at the middle of the window stays there. */
  function resize() {
    const svg = drawing();
    if (!svg || !isShown(viewport)) return;
    const [before, { clientWidth, clientHeight, scrollLeft, scrollTop }] = [scale, viewport];
    scale = scaleFor(svg, current().inputs.look.zoom);
    const { width, height } = svg.viewBox.baseVal;
    Object.assign(svg.parentElement?.style ?? {}, { width: `${width * scale}px`, height: `${height * scale}px` });
    /** @type {(offset: number, size: number) => number} */
    const kept = (offset, size) => ((offset + size / 2) * scale) / before - size / 2;
    viewport.scrollTo(kept(scrollLeft, clientWidth), kept(scrollTop, clientHeight));
  }

  /** Zooming out of a tree that fits already leads on to the whole reply. */
  function zoomBy(/** @type {number} */ factor) {
    const [svg, state] = [drawing(), current()];
    if (!svg) return;
    const leadsOn =
      factor < 1 && scale <= scaleFor(svg, "fit") && !state.inputs.look.whole && hidden(state) === "nothing";
    const zoom = Math.min(LARGEST, Math.max(SMALLEST, scale * factor));
    dispatch({ name: "look", change: leadsOn ? { whole: true, zoom: null } : { zoom } });
  }

  const place = () => placeNote(current().inputs.look.anchor);
  watchDrag();
  viewport.addEventListener("scroll", hideCutFigures, { passive: true });
  $("zoom-in").addEventListener("click", () => zoomBy(STEP));
  $("zoom-out").addEventListener("click", () => zoomBy(1 / STEP));
  $("zoom-fit").addEventListener("click", () => {
    dispatch({ name: "look", change: { zoom: current().inputs.look.zoom === "fit" ? null : "fit" } });
  });
  viewport.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey) return; // which is also what a pinch on a touchpad sends
      event.preventDefault();
      zoomBy(STEP ** -Math.max(-1, Math.min(1, event.deltaY / 50)));
    },
    { passive: false },
  );
  addEventListener("scroll", place, { capture: true, passive: true });
  $("dp").addEventListener("click", (event) => {
    if (
      $("selection").firstChild &&
      event.target instanceof Element &&
      event.target.isConnected &&
      !around(event, "#selection, [data-action], #tree-tools")
    ) {
      dispatch({ name: "deselect" });
    }
  });
  new ResizeObserver(() => {
    resize();
    if (!$("selection").firstChild) frame();
    place();
  }).observe(viewport, { box: "border-box" });

  return (state, changed) => {
    const [{ zoom, anchor }, reply, hide] = [state.inputs.look, shownReply(state), hidden(state)];
    const whole = state.inputs.look.whole && hide === "nothing" && Boolean($("map").firstChild);
    set("tree", { hidden: whole });
    set("map", { hidden: !whole });
    set("coverage", { hidden: whole });
    set("zoom-fit", { ariaPressed: String(zoom === "fit") });
    const hints = state.results.screen?.reply?.hints; // of an endpoint, whose card says why these are off
    set("grow", { disabled: hide !== "nothing" || Boolean(state.activity || hints) });
    set("whole", { disabled: hide !== "nothing" || Boolean(hints) });
    set("ungrow", { hidden: !reply?.grown.length && !reply?.expanded.length });
    const hint = whole
      ? "The model's own probability at each fork. Click a line to go there."
      : "The model's own probabilities. Click a token; drag to pan.";
    set("tree-hint", { textContent: $("coverage").firstChild && !whole ? "" : (hints?.tree ?? hint) });

    const view = state.results.screen?.data?.view;
    const grown = whole ? 0 : (view?.grown.length ?? 0);
    $("token-panels").classList.toggle("grown", grown > 0);
    $("tree-card").style.setProperty(
      "--drawn",
      String(((drawing()?.viewBox.baseVal.height ?? 0) * GROWN) / BODY_PIXELS),
    );
    if (isNew($("token-panels"), grown) && grown) $("tree-card").scrollIntoView({ block: "nearest" });
    const size = `${whole} ${drawing()?.getAttribute("viewBox")}`;
    const [isResized, isZoomed] = [isNew(viewport, size), isNew($("zoom-fit"), zoom)];
    const spot = [whole, view?.position, view?.grown.length, view?.tokens.length, view?.hide, state.inputs.open];
    const isOpened = view?.selected || view?.expanded.length || view?.grown.length;
    if (isResized || isZoomed) resize();
    if (isNew($("tree-card"), stampOf(spot)) || (isZoomed && zoom === null) || (isResized && !isOpened)) frame();
    if (changed.includes("tree") && view?.selected && anchor === "tree") {
      const [node] = all("#tree .selected");
      for (const part of [node?.nextElementSibling?.nextElementSibling, node]) reveal(viewport, part, 12);
    }
    if (changed.includes("tree") || changed.includes("map")) requestAnimationFrame(hideCutFigures);
    if (view?.selected) placeNote(anchor);
  };
}
