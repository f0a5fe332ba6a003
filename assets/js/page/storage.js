// The "My work" card: the sessions in this browser, clearing them, and the warning when the browser will not store.

import { homeworkOf, merged } from "../state/progress.js";
import { same } from "../state/values.js";
import { $, isNew, make, set } from "./dom.js";

/** @import {Summary} from "../net/database.js" */
/** @import {SessionStore} from "../net/storage.js" */
/** @import {Part} from "./dom.js" */

/** @type {Record<string, string>} Any other part is a job's result. */
const PART_NAMES = { inputs: "your latest changes", trace: "the open trace", corrector: "your corrector" };
const WHEN = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });

/** @type {(refused: SessionStore["refused"]) => string} */
function warningFor(refused) {
  if (!refused.size) return "";
  if ([...refused.values()].includes("denied"))
    return "This browser will not store your work, so a reload loses it. Use Export or Copy link to keep it.";
  const names = new Set([...refused.keys()].map((name) => PART_NAMES[name] ?? "a result"));
  const what = new Intl.ListFormat("en").format(names);
  return `This browser has no room to store ${what}. Export what you need, or remove older work under My work.`;
}

/**
 * What cannot be undone takes a second press. Both halves of a double click count as the first.
 * @type {(button: HTMLElement, question: string, act: () => void) => void}
 */
function onConfirmed(button, question, act) {
  const label = button.textContent;
  /** @type {(asking: boolean) => void} */
  const show = (asking) => {
    button.textContent = asking ? question : label;
    button.classList.toggle("danger", asking);
  };
  button.addEventListener("click", (event) => {
    if (!button.matches(".danger")) show(true);
    else if (event.detail < 2) act();
  });
  button.addEventListener("blur", () => show(false));
}

/** @type {(storage: SessionStore, summary: Summary) => HTMLElement} */
function row(storage, { id, savedAt, prompt, holds }) {
  const [item, text, buttons] = [make("li"), make("div"), make("span", { className: "chips" })];
  const [open, remove] = ["Open", "Remove"].map((textContent) =>
    make("button", { type: "button", className: "small", textContent }),
  );
  open.addEventListener("click", () => storage.open(id));
  onConfirmed(remove, "Remove for good?", () => storage.remove(id).then(() => list(storage)));
  text.append(
    make("p", { textContent: prompt.trim() || "(no prompt)" }),
    make("p", { className: "hint", textContent: [WHEN.format(savedAt), ...holds].join(" · ") }),
  );
  buttons.append(open, remove);
  item.append(text, buttons);
  return item;
}

/** @type {(storage: SessionStore) => Promise<void>} */
async function list(storage) {
  const others = await storage.others();
  $("sessions").replaceChildren(...others.map((summary) => row(storage, summary)));
  set("other-work", { hidden: !others.length });
}

/** @type {(storage: SessionStore) => Part} */
export const storagePart = (storage) => (page) => {
  /** @type {(shown: boolean) => Promise<void>} */
  async function showCard(shown) {
    if (shown) await list(storage);
    set("work-box", { hidden: !shown });
    set("my-work", { ariaPressed: String(shown) });
  }
  $("my-work").addEventListener("click", () => showCard(Boolean($("work-box").hidden)));
  $("work-close").addEventListener("click", () => showCard(false));
  $("new-work").addEventListener("click", () => storage.open());
  onConfirmed($("clear-work"), "Delete it all, in every tab?", () => {
    set("work-status", { textContent: "Clearing… If this lasts, close this page's other tabs." });
    storage.clear().catch(() => {
      set("work-status", { textContent: "The browser refused. Clear this site's data in the browser's own settings." });
    });
  });
  $("unstored-close").addEventListener("click", () => set("unstored", { hidden: true }));

  storage.onChange = () => {
    const warning = warningFor(storage.refused);
    if (!isNew($("unstored"), warning)) return;
    set("unstored-text", { textContent: warning });
    set("unstored", { hidden: !warning });
    set("work-status", { textContent: warning });
    set("work-about", { hidden: Boolean(warning) });
    $("my-work").classList.toggle("danger", Boolean(warning));
  };
  storage.onChange();

  addEventListener("visibilitychange", () => document.hidden && storage.saveOnHiding());
  addEventListener("pagehide", () => {
    // A number is not in the state until its box is left.
    if (document.activeElement?.matches("input[type=text]"))
      document.activeElement.dispatchEvent(new Event("change", { bubbles: true }));
    storage.saveOnLeaving();
  });
  // A page that Back brings out of the browser's cache has missed what other tabs stored or cleared.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

  async function gatherProgress() {
    if (page.state().inputs.tab !== "lessons") return;
    const others = await storage.homeworks().catch(() => []);
    const own = homeworkOf(page.state());
    const homework = others.reduce(merged, own);
    if (!same(homework, own)) page.dispatch({ name: "look", change: { homework } });
  }
  addEventListener("focus", gatherProgress);
  return (state, before) => {
    if (state.inputs.tab !== before?.inputs.tab) gatherProgress();
  };
};
