"""The `audit` command on a toy: its flags, its progress, and going on after Ctrl+C."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from toy_audit import fond_of_cats, labeller, pets
from toy_page import Toys

import playground
from playground.cli import main

SCENARIO = {"prompt": "{input}:", "constraint": {"source": ["cat", "dog", "cow"]}, "sampling": {"temperature": 0}}
AUDIT = ["audit", "s.json", "--cases", "cases.csv", "--column", "reply=truth", "--json"]


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """The inputs that the model is asked about. It presses Ctrl+C at any that is in `asked.interrupts`."""

    class Asked(list):
        interrupts = ()

    def likes(given):
        if given in log.interrupts:
            raise KeyboardInterrupt
        log.append(given)
        return fond_of_cats(given)

    log = Asked()
    log.restart = lambda: monkeypatch.setattr("playground.service.ANY_MODEL", Toys(labeller(likes)))
    log.restart()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("playground.cli.checkpoint.user_cache_path", lambda name: tmp_path / "cache")
    Path("s.json").write_text(json.dumps(SCENARIO))
    Path("cases.csv").write_text("input,truth,old\n" + "".join(f"{c['input']},{c['reply']},dog\n" for c in pets(48)))
    return log


def test_ctrl_c_writes_what_there_is_and_the_same_command_goes_on(asked, capsys):
    command = [*AUDIT, "--fixes", "calibrate_on_labels", "--report", "audit.html"]
    assert main(command) == 0
    whole = json.loads(capsys.readouterr().out)
    asked.restart()
    asked.interrupts = ["dog 40"]
    assert main(command) == 130
    printed = capsys.readouterr()
    assert json.loads(printed.out)["cases"] == whole["cases"][:32] and "same command" in printed.err
    assert "32 of 48 cases" in Path("audit.html").read_text(encoding="utf-8")
    asked.restart()
    asked.interrupts = ()
    assert main(command) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == whole and "Going on from 32 replies" in printed.err
    assert "Running your scenario: 32 of 48" in printed.err and not list(Path("cache").rglob("*.pickle"))


def test_logged_replies_variants_and_the_gate(asked, capsys):
    assert main([*AUDIT, "--replies", "old", "--fail-under", "valid=1", "--fail-under", "records=0.5"]) == 1
    printed = capsys.readouterr()
    assert "Failed: records is at 0.333" in printed.err and "Failed: valid" not in printed.err and not asked
    Path("mine.json").write_text(json.dumps(SCENARIO | {"constraint": {"source": ["dog", "cow"]}}))
    assert main([*AUDIT, "--fixes", "none", "--variant", "mine.json", "--max-error", "0.2"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["recommended"], report["max_error"]) == ("mine", 0.2)
    assert main([*AUDIT, "--variant", "mine.json", "--out", "mine.json"]) == main([*AUDIT, "--column", "truth"]) == 2


def test_python_shows_progress_only_in_a_notebook(monkeypatch, capsys):
    playground.audit(SCENARIO, pets(3), [])
    assert capsys.readouterr().err == ""
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    playground.audit(SCENARIO, pets(3), [])
    assert "\rRunning your scenario: 0 of 3 cases" in capsys.readouterr().err
