// Start the page. An action goes through the reducer; then the state is drawn, stored, and its requests are sent.

import { readLink } from "./net/links.js";
import { randomName } from "./net/lists.js";
import { RequestScheduler } from "./net/request_scheduler.js";
import { SessionStore } from "./net/storage.js";
import { auditPart } from "./page/audit.js";
import { chainPart } from "./page/chain.js";
import { controlsPart } from "./page/controls.js";
import { conversationPart } from "./page/conversation.js";
import { $ } from "./page/dom.js";
import { earlierPart } from "./page/earlier_results.js";
import { editorPart } from "./page/editor.js";
import { explorePart } from "./page/explore.js";
import { keepingFocus } from "./page/focus.js";
import { foldingPart } from "./page/folding.js";
import { framePart } from "./page/frame.js";
import { importPart } from "./page/import_request.js";
import { lessonPart } from "./page/lesson.js";
import { resultsPart } from "./page/results.js";
import { sharingPart } from "./page/sharing.js";
import { sidebarPart } from "./page/sidebar.js";
import { storagePart } from "./page/storage.js";
import { comparePart, labPart } from "./page/tabs.js";
import { tourPart } from "./page/tour.js";
import { initialState, reduce as reduceLive } from "./state/reducer.js";
import { awaited } from "./state/requests.js";
import { InputError } from "./state/values.js";

/** @import {Action, Boot, State} from "./types.js" */

const PARTS = [
  controlsPart,
  sidebarPart,
  conversationPart,
  importPart,
  chainPart,
  foldingPart,
  framePart,
  editorPart,
  comparePart,
  labPart,
  earlierPart,
  resultsPart,
  auditPart,
  explorePart,
  lessonPart,
  tourPart,
  sharingPart,
];

/** @returns {Promise<Action | null>} */
async function linkInAddress() {
  try {
    const link = await readLink(location.hash);
    if (link) history.replaceState(null, "", location.pathname + location.search); // so that a reload keeps later work
    return link && { name: "link", link };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { name: "problem", problem: error.problem };
  }
}

/**
 * Stored work that cannot be opened must not keep the page from starting, since it would be there at every visit.
 * @type {(boot: Boot, storage: SessionStore, hasLink: boolean) => Promise<State>}
 */
async function firstState(boot, storage, hasLink) {
  const [visit, stored] = [randomName(), await storage.load(hasLink)];
  try {
    const state = initialState(boot, visit, stored);
    awaited(state);
    return storage.wasCleared ? { ...state, notice: { text: "Your work has been cleared from this browser." } } : state;
  } catch (error) {
    console.error(error);
    storage.setAside();
    const text = "Your stored work could not be opened on this server. It is still listed under My work.";
    return { ...initialState(boot, visit), notice: { text } };
  }
}

/** @type {() => Boot} */
export const readBoot = () => JSON.parse($("dp").dataset.boot ?? "");

/**
 * @param {object} source What answers the page: a server, or a course's recordings.
 * @param {Boot} source.boot
 * @param {import("./net/server.js").Ask} source.ask
 * @param {typeof reduceLive} [source.reduce]
 * @param {import("./page/dom.js").Part[]} [source.more] Drawn last.
 */
export async function startPage({ boot, ask, reduce = reduceLive, more = [] }) {
  const linked = await linkInAddress();
  const storage = new SessionStore(boot);
  let state = await firstState(boot, storage, linked?.name === "link");
  /** @type {State | null} */
  let drawn = null;
  let isDrawing = false;

  /** @type {(action: Action) => void} */
  function dispatch(action) {
    // Drawing can move the focus, and so commit a field.
    if (isDrawing) return queueMicrotask(() => dispatch(action));
    /** @type {Action | undefined} */
    let next = action;
    for (; next; next = scheduler.readyAnswer(state)) state = reduce(state, next);
    scheduler.send();
    storage.note(state, action);
    isDrawing = true;
    try {
      keepingFocus(() => {
        for (const draw of parts) draw(state, drawn);
      });
    } finally {
      [drawn, isDrawing] = [state, false];
    }
    $("playground").dataset.waiting = String(Object.keys(awaited(state)).length);
  }

  const scheduler = new RequestScheduler(ask, () => state, dispatch);
  const parts = [...PARTS, storagePart(storage), ...more].map((part) => part({ state: () => state, dispatch, ask }));
  addEventListener("hashchange", async () => {
    const action = await linkInAddress();
    if (action) dispatch(action);
  });
  dispatch(linked ?? { name: "resized", width: state.width });
}
