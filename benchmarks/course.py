"""Record the whole course, time it and weigh it, and then do all of it in Chromium to find what is missing.

python benchmarks/course.py [FOLDER]    with the folder of a course, it only does that one
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import chromium
from course_wander import MISSING, wander
from driving import choose, click, enter, file_server, new_context, settle, tab


def explore(page: Page, sliders: dict[str, list[float]]) -> Iterator[str]:
    """Yields the name of each thing that it has just done."""
    yield "arriving"
    if page.is_visible("#chart"):
        home = page.input_value("#scrubber")
        for row in range(page.locator(".chart-row:visible:not(.unrecorded, .chosen, .removed)").count()):
            click(page, f".chart-row:visible:not(.unrecorded, .chosen, .removed) >> nth={row}")
            yield f"branch {row + 1}"
            click(page, "#undo")
        page.locator("#scrubber").fill("0")
        while settle(page).is_enabled("#step"):
            page.click("#step")
            yield "a step"
        page.locator("#scrubber").fill(home)
    for field, stops in sliders.items():
        for stop in stops if page.is_visible("#reply") else ():
            enter(page, f"input[type=text][data-field='{field}']", str(stop))
            yield f"{field} at {stop}"


def everything(page: Page, boot: dict[str, Any]) -> Iterator[str]:
    sliders = boot["course"]["sliders"]
    click(click(page, "#more-header"), "#take-tour")
    for step in boot["tour"]:
        yield f"the tour: {step['title']}"
        click(page, "#tour-next")
    click(click(page, "#lesson-close"), "#more-header")
    for name in boot["examples"]:
        choose(tab(page, "explore"), name)
        if boot["examples"][name]["scenario"]["constraint"]:
            tab(page, "lab")
            yield f"{name}: the Trap lab"
        yield from (f"{name}: {done}" for done in explore(tab(page, "explore"), sliders.get(name, {})))
    for lesson in boot["lessons"]:
        click(tab(page, "lessons"), f"#lesson-list button:has(b:text-is('{lesson['number']}'))")
        for card in range(1, len(lesson["cards"]) + 1):
            work = f"lesson/{lesson['id']}/{card}"
            yield from (f"{work}: {done}" for done in explore(click(page, "#lesson-next"), sliders.get(work, {})))
        if click(page, "#lesson-next").is_visible("#set-up"):
            click(page, "#set-up")
        enter(page, "#lesson-answer", "1")
        yield f"{lesson['id']}: the question"


def main(folder: Path) -> None:
    if not (folder / "index.html").exists():
        began = time.monotonic()
        subprocess.run([sys.executable, Path(__file__).parent.parent / "app.py", "course", folder], check=True)
        print(f"recording: {(time.monotonic() - began) / 60:.1f} minutes")
    sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
    print(f"the site: {sum(sizes) / 1e6:.1f} MB in {len(sizes):,} files")
    with file_server(folder) as (address, sent), sync_playwright() as playwright:
        page = new_context(playwright.chromium.launch(executable_path=chromium.find(), args=chromium.FLAGS)).new_page()
        page.on("pageerror", lambda error: print(f"the page threw: {error}"))
        page.goto(address)
        boot = json.loads(settle(page).get_attribute("#dp", "data-boot"))
        print(f"the first screen: {sum(sent) / 1e6:.2f} MB in {len(sent)} files, uncompressed")
        results = [(done, page.evaluate(MISSING)) for done in everything(page, boot)]
        print(f"in 1,000 random moves, what looked on and was missing: {wander(page, 1000, seed=0) or 'nothing'}")
    print(f"{len(results):,} things done; missing: {[one for one in results if one[1]] or 'none'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
