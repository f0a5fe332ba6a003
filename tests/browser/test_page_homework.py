"""A student does a lesson and downloads their answers, and the teacher marks that file."""

import csv
import json
import subprocess
import sys

from driving import chromium_only, click, enter, link, settle, tab, toy_app
from places import ROOT
from playwright.sync_api import expect

LESSON = """
title = "A claim"
topic = "A topic"
unit = "Week <i>1</i>"
predict = "Which?"
scenario = { prompt = "the", max_tokens = 1, sampling = { temperature = 1 } }
cards = [{ text = "One." }, { text = "Two." }]
question = { text = "Set top-k to 3. How many?", measure = "kept", set = { sampling = { top_k = 3 } } }
papers = [{ authors = "Fan et al.", title = "On <b>tags</b>", year = 2018 }]
"""


@chromium_only
def test_from_the_first_card_to_the_gradebook(visit, tmp_path):
    (tmp_path / "mine.toml").write_text(LESSON)
    with toy_app("--lessons", str(tmp_path)) as server:
        page = tab(visit(server.url, 1280, 720), "lessons")
        progress = "[data-progress='own/mine']"
        assert page.inner_text("#lesson-list h3 >> nth=0") == "Week <i>1</i>"
        assert not page.is_visible(progress) and page.is_disabled("#download-answers")
        click(click(click(page, "#lesson-list button"), "#lesson-next"), "#lesson-next")
        assert not page.is_visible("#lesson-papers")
        assert tab(click(page, "#lesson-close"), "lessons").inner_text(progress) == "Go on at card 2"
        assert click(page, progress).inner_text("#lesson-text") == "Two."
        click(click(page, "#lesson-next"), "#lesson-papers summary")
        assert page.inner_text("#lesson-papers li") == "Fan et al. (2018). On <b>tags</b>"
        address = link(enter(enter(page, "#top_k-value", "4"), "#lesson-answer", "4"))

        assert tab(page, "lessons").is_enabled("#download-answers")
        expect(click(page, "#download-answers").locator("#student-name")).to_be_focused()  # it asks for a name

        # A link in a new tab keeps the answers of this browser.
        page.fill("#student-name", "Zoë")
        other, third = page.context.new_page(), page.context.new_page()
        third.goto(server.url)
        click(click(tab(settle(third), "lessons"), "#lesson-list button >> nth=1"), "#lesson-next")
        page.goto("about:blank")
        other.goto(address)
        assert tab(settle(other), "lessons").inner_text(progress) == "Answered"
        expect(other.locator("[data-progress='01-tokens']")).to_have_text("Go on at card 1")  # from the third tab
        third.close()
        with other.expect_download() as download:
            other.click("#download-answers")
        download.value.save_as(file := tmp_path / "in" / download.value.suggested_filename)

        click(other, "#my-work").click("#clear-work")
        other.click("#clear-work")
        expect(other.locator("#notice")).to_contain_text("cleared")
        assert not tab(settle(other), "lessons").is_visible(progress) and not other.input_value("#student-name")

    assert json.loads(file.read_bytes())["version"] == 1
    command = [sys.executable, ROOT / "tests" / "toy_server.py", "mark", file.parent, "--lessons", tmp_path]
    [row] = csv.DictReader(subprocess.check_output(command, encoding="utf-8").splitlines())
    assert (row["name"], row["lesson A"], row["problem"]) == ("Zoë", "0", "")
    assert row["notes"].endswith("what their own scenario gives; that has top_k 4 instead of 3.")
