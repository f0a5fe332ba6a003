"""Stored formats, exports, and what a Space needs."""

import csv
import html
import json
import re
import tomllib

import pytest
from places import CASES, ROOT
from toy import ToyModel

import playground
from playground.model.registry import SERVED_MODELS
from playground.views.traces import replay_page, steps_csv


def only_keys_of(stored, saved):
    """A file that is saved again may gain keys, but keeps every value that it had."""
    if isinstance(stored, dict):
        return {key: only_keys_of(value, saved[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [only_keys_of(*pair) for pair in zip(stored, saved, strict=True)]
    return saved


def test_stored_files_of_version_1_open_whole():
    kinds = {"scenario": playground.Scenario, "trace": playground.Trace, "bias": playground.BiasReport}
    for name, kind in (kinds | {"audit": playground.Audit}).items():
        stored = json.loads((CASES / f"{name}-v1.json").read_text(encoding="utf-8"))
        assert only_keys_of(stored, kind.read(stored).to_dict()) == stored
        with pytest.raises(playground.InputError, match="reads version 1"):
            kind.read({**stored, "version": 2})


def test_text_stays_text_in_exports_and_notebooks():
    pieces = ["=cmd()", "</script><script>x", '@",\n']
    trace = ToyModel(pieces).run(path=[0, 1, 2], max_tokens=3)
    rows = list(csv.DictReader(steps_csv(trace).splitlines()))
    assert [row["token"] for row in rows] == ["'=cmd()", pieces[1], "'@\",⏎"]
    assert [float(row["logprob"]) for row in rows] == [step.logprob for step in trace.steps]
    page = replay_page(trace)
    assert page.count("<script") == page.count("</script>") == 3 + 1  # the frames, and the code
    framed = html.unescape(re.search(r'srcdoc="([^"]*)"', trace._repr_html_())[1])
    assert framed.count("<script") == framed.count("</script>") == 2 and html.escape(pieces[1]) in framed


def test_the_repo_is_a_space():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert (ROOT / "requirements.txt").read_text().splitlines()[1:] == dependencies
    front_matter = (ROOT / "README.md").read_text(encoding="utf-8").split("---\n")[1]
    assert "app_file: app.py" in front_matter and all(f"- {model} " in front_matter for model in SERVED_MODELS)
