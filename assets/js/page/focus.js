// A key can disable, hide or redraw the very control that has the focus. The focus must not be lost with it.

import { $, isShown } from "./dom.js";

/** @type {Record<string, string>} By a button's id, the control that takes its place. */
const SUCCESSORS = {
  play: "stop",
  stop: "play",
  reveal: "step",
  warm: "temperature",
  "tour-close": "take-tour",
};

/** @type {(element: Element | null | undefined) => boolean} */
const isUsable = (element) => !!element && isShown(element) && !element.matches(":disabled");

/** @type {{control: HTMLElement, card: HTMLElement} | null} The focus waits on the card until its control is back. */
let waiting = null;

/** @type {(draw: () => void) => void} */
export function keepingFocus(draw) {
  const control = document.activeElement;
  const card = control?.closest(".main .card, .side");
  draw();
  if (waiting && document.activeElement !== waiting.card) waiting = null;
  if (waiting && isUsable(waiting.control)) return waiting.control.focus({ preventScroll: true });
  if (!(control instanceof HTMLElement) || isUsable(control)) return;
  if (![control, document.body].includes(/** @type {HTMLElement} */ (document.activeElement))) return;
  const successor = SUCCESSORS[control.id] && $(SUCCESSORS[control.id]);
  if (successor && isUsable(successor)) return successor.focus({ preventScroll: true });
  const place = [card, $("lesson"), $("reply-card")].find(isUsable);
  if (!(place instanceof HTMLElement) || !card) return;
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
  waiting = { control, card: place };
}
