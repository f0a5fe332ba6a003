"""In Chromium: the first useful screen beside the live one, and slider to repaint beside an empty round trip."""

import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import chromium
from driving import Server, settle

# From the slider's event until the chart, the last panel to be drawn, has changed and the frame is painted.
SLIDE = """async (value) => {
    const drawn = new Promise((resolve) => document.getElementById("chart").once("plotly_react", resolve));
    const start = performance.now(), slider = document.getElementById("temperature");
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
    await drawn;
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""
# The same path through Gradio, to an event that does nothing, and the same wait for a frame.
EMPTY = """async () => {
    const { ask } = await import(window.gradio_config.root + "/playground/js/server.js");
    const start = performance.now();
    await ask("none", null);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""

if __name__ == "__main__":
    path = chromium.find_or_install()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path).new_page(viewport={"width": 1440, "height": 900})
        start = time.perf_counter()
        with Server() as server:
            listening = time.perf_counter()
            page.goto(server.url)
            page.wait_for_selector("text=Grammar trap")
            useful = time.perf_counter()
            settle(page)
            print(
                f"From the command: listening at {listening - start:.1f} s, the trap on screen at "
                f"{useful - start:.1f} s,"
            )
            print(f"live at {time.perf_counter() - start:.1f} s.")
            pairs = []
            for n in range(41):
                page.wait_for_timeout(40 + n % 17)
                moved = page.evaluate(SLIDE, 0.5 + 0.05 * n)
                page.wait_for_timeout(40 + n % 17)
                pairs.append((moved, page.evaluate(EMPTY)))
            slider, empty = map(statistics.median, zip(*pairs, strict=True))
            print(f"Slider to repaint: {slider:.0f} ms; an empty round trip: {empty:.0f} ms; {slider / empty:.1f}×.")
