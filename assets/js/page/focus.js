// A key can disable, hide or redraw the very control that has the focus. The focus then stays with the reply's buttons.

import { $, isShown } from "./dom.js";

/** @type {(element: Element) => boolean} */
const isUsable = (element) => isShown(element) && !element.matches(":disabled");

/** @type {(draw: () => void) => void} */
export function keepingFocus(draw) {
  const focused = document.activeElement;
  const isInExplore = focused?.closest("#first-screen, #beam-panels, #round");
  draw();
  if (!focused || !isInExplore || isUsable(focused)) return;
  if (![focused, document.body].includes(document.activeElement ?? focused)) return;
  const others = focused.matches("#play, #stop") ? ["stop", "play"] : ["reveal", "step", "back", "play"];
  const next = others.map((id) => $(id)).find(isUsable);
  next?.focus({ preventScroll: true });
}
