"""In Chromium: the first useful screen, a slider beside an empty round trip, and a long reply beside a short one."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from playground import service
from playground.model.registry import DEFAULT_MODEL

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import chromium
from driving import Server, choose, click, enter, settle

TIMES = 39
# From an event until the panels have changed and the browser begins the frame that shows them.
TIMED = """async ([id, value]) => {
    let frames = 0, changed = false;
    const count = () => changed || (frames++, requestAnimationFrame(count));
    const drawn = new Promise((resolve) => {
        const observer = new MutationObserver(() => resolve(observer.disconnect()));
        const anything = { childList: true, characterData: true, subtree: true };
        for (const panel of ["chart", "funnel", "status"]) observer.observe(document.getElementById(panel), anything);
    });
    const start = performance.now(), control = document.getElementById(id);
    requestAnimationFrame(count);
    if (value === null) control.click();
    else Object.assign(control, { value }).dispatchEvent(new Event("input"));
    await drawn;
    changed = true;
    await new Promise(requestAnimationFrame);
    return [performance.now() - start, frames + 1];
}"""
# The same route, to an event that does nothing, and the same wait for a frame.
EMPTY = """async () => {
    const body = JSON.stringify({ data: { event: "none" }, component_id: 1, fn_name: "page_event", session_hash: "" });
    const start = performance.now(), headers = { "content-type": "application/json" };
    const { error } = await (await fetch("gradio_api/component_server/", { method: "POST", headers, body })).json();
    await new Promise(requestAnimationFrame);
    return error.message && performance.now() - start;
}"""
RECEIVED = "performance.getEntriesByType('resource').reduce((sum, entry) => sum + entry.decodedBodySize, 0)"


def timed(page, control, values):
    """Medians of the milliseconds, the frames, the bytes received, and an empty round trip's milliseconds."""
    rows = []
    for n, value in enumerate(values):
        page.evaluate("performance.clearResourceTimings()")
        page.wait_for_timeout(40 + n % 17)  # so that it starts anywhere in a frame
        milliseconds, frames = page.evaluate(TIMED, [control, value])
        weight = settle(page).evaluate(RECEIVED)
        page.wait_for_timeout(40 + n * 7 % 17)
        rows.append((milliseconds, frames, weight, page.evaluate(EMPTY)))
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def report(what, row):
    milliseconds, frames, weight, empty = row
    print(
        f"{what}: {milliseconds:.0f} ms, {frames:.0f} frames, {weight / 1000:.1f} kB; "
        f"an empty round trip {empty:.0f} ms; {milliseconds / empty:.1f}×."
    )


def open_reply_of(page, length):
    """A reply of forced tokens, from this project's manual, shown at its end."""
    prose = "".join(path.read_text() for path in sorted((Path(__file__).parent.parent / "docs").glob("*.md")))
    path = service.ANY_MODEL.vocabulary(DEFAULT_MODEL).encode_prompt(prose, False)[:length]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"prompt": "A manual\n", "path": path, "max_tokens": length}, file)
        file.flush()
        page.set_input_files("#scenario-file", file.name)
        page.wait_for_selector(f"text=token {length:,} of {length:,}", timeout=600_000)
    enter(settle(page), "#max_tokens", str(length + TIMES + 1))


if __name__ == "__main__":
    path, temperatures = chromium.require(), [round(1.05 + 0.05 * n, 2) for n in range(TIMES)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=chromium.FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        start = time.perf_counter()
        with Server() as server:
            listening = time.perf_counter()
            page.goto(server.url)
            page.wait_for_selector("text=Grammar trap")
            useful = time.perf_counter()
            page.click("#more-header")
            settle(page)
            print(
                f"From the command: listening at {listening - start:.1f} s, the trap on screen at "
                f"{useful - start:.1f} s, live at {time.perf_counter() - start:.1f} s."
            )
            report("A slider at the trap", timed(page, "temperature", temperatures))
            report("The same values again", timed(page, "temperature", temperatures))
            report("A slider with no grammar", timed(choose(page, "flat"), "temperature", temperatures))
            click(page, "#more summary")
            for length in (100, 4000):
                open_reply_of(page, length)
                report(f"At {length:,} tokens, a slider", timed(page, "temperature", temperatures))
                report(f"At {length:,} tokens, a new token", timed(page, "step", [None] * 21))
                report(f"At {length:,} tokens, Back", timed(page, "back", [None] * 21))
