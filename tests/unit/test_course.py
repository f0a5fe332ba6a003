"""Recording a course on a toy model: what it leaves on the disk, and what it refuses."""

import base64
import math
import zlib
from functools import partial

import pytest
import toy_server

from playground.base.errors import InputError
from playground.model.registry import Models
from playground.teaching.course import tasks, workers
from playground.teaching.course.course import record_course
from playground.teaching.course.plan import Plan
from playground.teaching.lessons.catalogue import catalogue

LESSON = """
title = "Mine <script>"
predict = "Which?"
scenario = { prompt = "</script> the", max_tokens = 3, constraint = { kind = "regex", source = " (cat|dog)" } }
cards = [{ text = "It is {favourite}.", look = "chart", position = POSITION }]
question = { text = "How many?", measure = "kept" }
"""


@pytest.fixture
def record(tmp_path):
    (lessons := tmp_path / "lessons").mkdir()

    def recording(only=("a", "peaky"), live=None, progress=lambda *_: None, text=LESSON):
        (lessons / "mine.toml").write_text(text.replace("POSITION", "0"))
        return record_course(tmp_path / "site", partial(toy_server.offered, lessons), only, live, progress)

    return recording


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_course_replaces_the_last_whole_or_not_at_all(record, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_MEMORY_FOR_TWO", math.inf)  # one process; the browser's test of a course has two
    monkeypatch.setattr(tasks, "_REPLIES_AT_ONCE", 2)
    site, steps = tmp_path / "site", []
    size = record(progress=lambda done, count, _: steps.append((done, count)))
    assert steps == [(done, len(steps) - 1) for done in range(len(steps))] and len(steps) > 2
    first = contents(site)
    assert size == sum(map(len, first.values())) - len(first["README.md"]) and b"sdk: static" in first["README.md"]
    assert all(b"\0" not in data for data in first.values()), "the hub would serve a binary file from another host"
    assert first["index.html"].count(b"script>") == 1
    unpacked = b"".join(zlib.decompress(base64.b64decode(data)) for name, data in first.items() if "/data/" in name)
    assert b'["lesson_card", {"lesson": "own/mine", "card": 0}' in unpacked

    (site / "CNAME").write_text("class.example")
    first = contents(site)

    def interrupt(done, *_):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record(progress=interrupt)
    with pytest.raises(InputError, match=r"Lesson A cannot be recorded.*asks about token 3"):
        record(text=LESSON.replace("POSITION", "2").replace(" (cat|dog)", "x"))
    assert contents(site) == first

    record(text=LESSON.replace("Which?", "Which one?"))
    assert len(list(site.glob("recorded-*"))) == 1 and contents(site)["index.html"] != first["index.html"]
    assert (site / "CNAME").read_text() == "class.example"


def test_what_is_refused_is_named_and_leaves_nothing(record, tmp_path):
    with pytest.raises(InputError, match=r"no lesson or example '99'\. Choose from: A, 1, 2"):
        record(only=["99"])
    for address in ("javascript:alert(1)", "example.org", "https://", "http://[x"):
        with pytest.raises(InputError, match="--live must be an address"):
            record(live=address)
    site = tmp_path / "site"
    assert not site.exists()
    site.mkdir()
    (site / "index.html").write_text("Somebody's page")
    with pytest.raises(InputError, match="is not a course, and holds other files"):
        record()
    assert contents(site) == {"index.html": b"Somebody's page"}


def test_a_card_gets_the_sliders_that_it_is_about_with_its_questions_value():
    plan = Plan()
    for listed in catalogue(None, Models()):
        plan.add_lesson(listed)
    assert plan.sliders["lesson/03-temperature/1"] == {"sampling.temperature": [0, 0.5, 0.7, 1, 2, 3]}
    assert 16 in plan.sliders["lesson/14-best-of-n/2"]["best_of_n.n"]
    assert 20 in plan.sliders["lesson/11-dead-ends/1"]["sampling.top_k"]
    assert "lesson/10-trap/1" not in plan.sliders
