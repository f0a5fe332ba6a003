// The box for pasting a request and its reply, and the card that lists what was changed in them.

import { isRequest, pasteOf, withoutHeaders } from "../state/secrets.js";
import { stampOf } from "../state/values.js";
import { workOf } from "../state/works.js";
import { $, around, button, isNew, make, set } from "./dom.js";

/** @import {Page, Part} from "./dom.js" */

/**
 * A request that is pasted anywhere on the page opens as one. Left in a box, its key would be stored and sent.
 * @type {(page: Page) => void}
 */
function catchRequests({ dispatch }) {
  /** @type {(event: Event, text: string) => boolean} */
  const caught = (event, text) => {
    const isElsewhere =
      around(event, "#pasted-request, #try-text") || (around(event, "textarea") && !around(event, "#form"));
    const isCaught = isRequest(text) && !around(event, "#pasted-request") && (!isElsewhere || !/^\s*[`{]/.test(text));
    if (isCaught) {
      event.preventDefault();
      event.stopPropagation();
      dispatch(pasteOf(text));
    }
    return isCaught;
  };
  document.addEventListener("paste", (event) => caught(event, event.clipboardData?.getData("text") ?? ""), true);

  // Text can also be dropped in, or come from a phone's keyboard.
  let before = "";
  const box = (/** @type {Event} */ { target }) => (target instanceof HTMLTextAreaElement ? target : null);
  document.addEventListener("beforeinput", (event) => (before = box(event)?.value ?? ""), true);
  document.addEventListener(
    "input",
    (event) => {
      const area = box(event);
      if (
        area &&
        !isRequest(before) &&
        /** @type {InputEvent} */ (event).data?.length !== 1 &&
        caught(event, area.value)
      )
        area.value = before;
    },
    true,
  );
}

/** @type {Part} */
export function bringingPart(page) {
  const [request, reply] = [$("pasted-request", HTMLTextAreaElement), $("pasted-reply", HTMLTextAreaElement)];
  catchRequests(page);
  $("paste-box").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = withoutHeaders(reply.value);
    if (page.state().errands.length) return;
    page.dispatch(
      request.value.trim() || !text.trim() ? pasteOf(request.value, text.trim() && text) : { name: "pasteReply", text },
    );
  });

  return (state, before) => {
    const [{ look, tools, open, tab }, { notes = [] }] = [state.inputs, workOf(state)];
    set("paste-box", { hidden: !look.pasting });
    if (look.pasting && before && !before.inputs.look.pasting) request.focus();
    // Once they have been opened. After an error or a Close they stay, to be mended.
    if (!look.pasting && before?.inputs.look.pasting && before.errands.length) [request.value, reply.value] = ["", ""];

    const offered = tools && [open, ""].includes(tools.work) ? tools : null;
    const question = `This request has ${offered?.names.length} tools. Pick the one whose arguments the model should write.`;
    const [first, ...rest] = offered && !offered.work ? [question] : notes;
    set("brought", { hidden: !first || tab === "lessons" });
    if (!isNew($("brought"), stampOf([first, rest, offered?.names, offered?.errand.tool]))) return;
    set("brought-first", { textContent: first ?? "" });
    set("brought-more", {
      textContent: rest.length ? `${rest.length} more ${rest.length > 1 ? "notes" : "note"}` : "",
    });
    set("brought-notes", { className: rest.length ? "" : "alone", open: false });
    $("brought-rest").replaceChildren(...rest.map((note) => make("li", { textContent: note })));
    const picks = (offered?.names ?? []).map((tool) =>
      Object.assign(button(tool, { name: "pickTool", tool }), { ariaPressed: String(tool === offered?.errand.tool) }),
    );
    $("brought-tools").replaceChildren(...picks);
    set("brought-tools", { hidden: !picks.length });
  };
}
