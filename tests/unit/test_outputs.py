"""A command never writes over what it reads."""

import json
import os
import sys
from pathlib import Path

import pytest
from toy_audit import fond_of_cats, labeller
from toy_page import Toys

from playground import cli

SCENARIO = {"prompt": "{input}:", "constraint": {"source": ["cat", "dog"]}, "sampling": {"temperature": 0}}
AUDIT = "audit s.json --cases cases.csv --fixes none"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys = Toys(labeller(fond_of_cats))
    monkeypatch.setattr("playground.cli.common.Models", lambda *_: toys)
    monkeypatch.setattr("playground.service.ANY_MODEL", toys)
    texts = {
        "s.json": json.dumps(SCENARIO),
        "corrector.json": json.dumps(SCENARIO),
        "local.json": json.dumps(SCENARIO | {"model": "model"}),
        "draft.json": json.dumps({"prompt": "{input}", "strategy": {"kind": "speculative", "draft_model": "m.gguf"}}),
        "cases.csv": "input,reply\ncat,cat\ndog,dog\n",
    }
    for name in ("prompts.txt", "m.gguf", "model/config.json", "own/mine.py", "site/recorded-0123abcd/lessons/a.toml"):
        texts[name] = "mine"
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("link.csv").symlink_to("cases.csv")
    Path("hard.csv").hardlink_to("cases.csv")
    Path("here").symlink_to(".")
    Path("dangling").symlink_to("new.html")


def contents():
    return {
        Path(folder, name): Path(folder, name).read_bytes()
        for folder, _, names in os.walk(".")
        for name in names
        if name != "dangling"
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *(
            (f"{AUDIT} --report {spelling}", "would overwrite the cases (cases.csv)")
            for spelling in (
                "cases.csv",
                "own/../cases.csv",
                "gone/../cases.csv",
                "link.csv",
                "hard.csv",
                "here/cases.csv",
            )
        ),
        ("audit s.json --cases link.csv --out cases.csv", "would overwrite the cases (link.csv)"),
        (f"{AUDIT} --out s.json", "would overwrite the scenario"),
        (f"{AUDIT} --samplers own --out own/mine.py", "would overwrite a sampler"),
        (f"{AUDIT} --model m.gguf --out m.gguf", "would overwrite a file of the model"),
        ("audit draft.json --cases cases.csv --report m.gguf", "would overwrite a file of the model"),
        (f"{AUDIT} --report new.html --out here/new.html", "are the same file"),
        (f"{AUDIT} --report new.html --out dangling", "are the same file"),
        ("train corrector.json", "--out corrector.json would overwrite the scenario"),
        ("train s.json --prompts prompts.txt --out prompts.txt", "would overwrite the prompts"),
        ("train local.json --out model/config.json", "would overwrite a file of the model"),
        ("course site --lessons here/site", "written over --lessons"),
        ("course site --lessons site/recorded-0123abcd/lessons", "written over --lessons"),
    ],
)
def test_it_is_refused_and_nothing_changes(command, message, capsys):
    before = contents()
    assert cli.main(command.split()) == 2
    assert message in capsys.readouterr().err and contents() == before


@pytest.mark.parametrize(("command", "file"), [(AUDIT, "cases.csv"), (f"{AUDIT} --report r.html", "r.html")])
def test_redirected_output_counts_too(command, file, capsys, monkeypatch):
    with Path(file).open("a") as appended, monkeypatch.context() as redirected:
        redirected.setattr(sys, "stdout", appended)
        before = contents()
        assert cli.main(command.split()) == 2
    assert "Standard output" in capsys.readouterr().err and contents() == before


def test_other_outputs_are_written():
    assert cli.main([*AUDIT.split(), "--report", os.devnull, "--out", os.devnull]) == 0
    for _ in range(2):  # an earlier report is replaced, even in the model's folder
        assert cli.main([*AUDIT.split(), "--model", "model", "--report", "model/report.json"]) == 0
    assert "<html" in Path("model/report.json").read_text()
