"""Two lessons, recorded from a toy model and done from a plain file server, beside the live page."""

import json
import re
import subprocess
import sys

import pytest
from course_wander import wander
from driving import click, enter, file_server, link, reply, settle, slide, tab
from places import CASES, ROOT
from playwright.sync_api import expect

PANELS = ("#lesson-text", "#reply", "#caption", "#chart", "#tree", "#funnel", "#stage-text", "#expects")


@pytest.fixture(scope="module")
def hosted(tmp_path_factory, toy_server):
    host = tmp_path_factory.mktemp("host")
    command = [sys.executable, ROOT / "tests" / "toy_server.py", "course", host / "my class" / "week 1"]
    command += ["--only", "3,9,seam", "--samplers", CASES / "samplers"]
    done = subprocess.run([*command, "--live", toy_server.url], capture_output=True, text=True)
    assert done.returncode == 0 and re.search(r"Recorded (\d+) of \1 parts", done.stderr), done.stderr
    with file_server(host) as (address, sent):
        frame = f'src="{address}my class/week 1/" sandbox="allow-scripts allow-same-origin"'  # the least that it needs
        (host / "index.html").write_text(f"<iframe {frame} width=1280 height=720></iframe>")
        yield address, sent


def same_figures(course, live, panels=PANELS):
    """Batching moves a logit by about 10⁻⁵, which can change the last digit shown."""
    read = "(panels) => panels.map((panel) => document.querySelector(panel).textContent)"
    for panel, *texts in zip(panels, *(page.evaluate(read, list(panels)) for page in (course, live)), strict=True):
        words, numbers = ([split(r"\d[\d,]*\.?\d*", text) for text in texts] for split in (re.split, re.findall))
        ours, theirs = ([float(number.replace(",", "")) for number in found] for found in numbers)
        assert words[0] == words[1] and ours == pytest.approx(theirs, rel=0.011), panel
    assert not course.is_visible("#notice") and not course.is_visible("#banner")


def open_lesson(page, number):
    return click(tab(page, "lessons"), f"#lesson-list button:has(b:text-is('{number}'))")


def test_two_lessons_have_the_live_pages_figures_and_marks(visit, hosted, toy_page):
    page = toy_page
    address, sent = hosted
    sent.clear()
    course = settle(visit(address.replace("127.0.0.1", "localhost"), wait=False).frames[1])
    assert re.search("sunny|cloudy", reply(course)) and sum(sent) < 1_000_000
    assert "Recorded from SmolLM2-135M-Instruct" in course.inner_text("#recorded")

    for number, answers in {3: ("1", "54,3 %", "soon"), 9: ("2", "7")}.items():
        for one in (course, page):
            open_lesson(one, number)
        for _card in range(3):
            same_figures(click(course, "#lesson-next"), click(page, "#lesson-next"))
            same_figures(click(course, "#step"), click(page, "#step"))
        for one in (course, page):
            click(one, "#lesson-next")
        if number == 3:
            same_figures(slide(course, "temperature", 0.75), slide(page, "temperature", 0.7), ["#funnel"])
            assert course.input_value("#temperature-value") == "0.7"
        for answer in answers:
            marked = [enter(one, "#lesson-answer", answer) for one in (course, page)]
            same_figures(*marked, ["#lesson-verdict", "#lesson-error"])
        shown = course.inner_text("#lesson-verdict b") if number == 9 else None
    assert "Right" in enter(course, "#lesson-answer", shown).inner_text("#lesson-verdict")
    course.fill("#lesson-answer", "0")
    assert "Not quite" in click(course, "#lesson-form [type=submit]").inner_text("#lesson-verdict")
    click(click(course, "#export summary"), "#export [value=scenario]")  # the sandbox blocks the download
    assert json.loads(course.input_value("dialog textarea"))["prompt"] == course.input_value("#prompt")
    enter(tab(click(course, "dialog.file-text button"), "lessons"), "#student-name", "Ada")
    handed_in = json.loads(course.input_value("dialog textarea"))
    assert [one["answer"] for one in handed_in["answers"].values()] == ["soon", "0"]
    assert handed_in["answers"]["03-temperature"]["scenario"]["sampling"]["temperature"] == 0.7


def test_branches_the_trap_lab_and_what_was_not_recorded(visit, hosted, toy_page):
    page = toy_page
    course = visit(hosted[0] + "my class/week 1/")
    page.select_option("#example", "seam")
    opening = reply(settle(page))
    for one in (course, page):
        click(one, ".chart-row:not(.chosen, .removed)")
    same_figures(course, page, [*PANELS[1:], "#tried"])
    assert reply(course) == reply(page) != opening
    for one in (course, page):
        click(click(click(one, "#undo"), ".chart-row.removed"), "#selection button.primary")
    same_figures(course, page, PANELS[1:])
    assert reply(course).endswith(reply(page)) and not re.search("sunny|cloudy", reply(course))

    for one in (course, page):
        click(click(one, "#undo"), "#grow")
    same_figures(course, page, ["#tree", "#tree-note"])
    for one in (course, page):
        tab(click(one, "#undo"), "lab")
    same_figures(course, page, ["#bias-headline", "#bias-summary", "#deciding", "#bias-bars"])

    course.reload()
    tab(settle(course), "explore")
    assert not course.is_editable("#prompt") and course.is_disabled("#top_p") and course.is_disabled("#presets")
    expect(course.locator("#options-into-prompt")).to_have_class(re.compile("unrecorded"))
    before = reply(click(course, "#step"))
    again = visit(link(course))
    assert (reply(again), again.inner_text("#status")) == (before, course.inner_text("#status"))
    assert "token 1 of" in tab(again, "lab").inner_text("#status") and again.inner_text("#bias-headline")

    before = reply(click(open_lesson(course, 3), "#lesson-next"))
    click(course, ".chart-row.unrecorded:not(.removed)")
    assert "not in this recording" in course.inner_text("#notice") and reply(course) == before
    page.goto(course.get_attribute("#wanted-live", "href"))
    assert settle(page).locator("#reply .token.visitor").count() == 1 and reply(page) != before
    click(course, "#notice-close").click("#min_p", force=True)
    assert "This page has no model" in course.inner_text("#notice")


def test_a_slider_survives_a_link_and_whatever_looks_on_works(visit, hosted):
    course = slide(click(open_lesson(visit(hosted[0] + "my class/week 1/"), 3), "#lesson-next"), "temperature", 2)
    again = visit(link(course))
    assert (reply(again), again.input_value("#temperature-value")) == (reply(course), "2")
    assert reply(slide(again, "temperature", 0.5)) == reply(click(course, "#undo"))
    assert "token 1 of" in course.inner_text("#status")
    click(click(course, "#lesson-close"), "#funnel button:has-text('Temperature')")
    assert not course.is_visible("#stage-text")  # the stops were recorded only with that stage open
    assert slide(course, "temperature", 3).input_value("#temperature-value") == "3"
    assert wander(course, 30, seed=0) == []
