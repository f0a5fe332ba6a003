"""`decoding-playground mark`, on a toy model."""

import csv
import json
import os

import pytest
import toy_server
from places import CASES

from playground import InputError, cli, service
from playground.base import limits
from playground.cli import common
from playground.teaching.homework import marker

LESSON = """
title = "A claim"
predict = "Which?"
scenario = { prompt = "the", max_tokens = 1, sampling = { temperature = 1, top_k = K } }
cards = [{ text = "A card." }]
question = { text = "How many?", measure = "kept" }
"""


def scenario(top_k, **more):
    return {"model": "toy", "prompt": "the", "max_tokens": 1, "sampling": {"temperature": 1, "top_k": top_k}, **more}


def answers(name="Ada", a="3", b="5", own=None, **changes):
    given = {"own/a": {"answer": a, "scenario": own}, "own/b": {"answer": b}}
    return {"version": 1, "name": name, "model": "toy", "answers": given} | changes


class Teacher:
    """With lessons A and B, whose answers are 3 and 5."""

    def __init__(self, root):
        self.folder, self.lessons, self.out = root / "in", root / "lessons", root / "grades.csv"
        self.folder.mkdir()
        self.lessons.mkdir()
        for name, top_k in {"a": "3", "b": "5"}.items():
            (self.lessons / f"{name}.toml").write_text(LESSON.replace("K", top_k))

    def run(self, *flags):
        return cli.main(["mark", str(self.folder), "--models", "toy", "--lessons", str(self.lessons), *map(str, flags)])

    def marks(self, status=0, **files):
        for name, content in files.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            (self.folder / f"{name}.json").write_bytes(data)
        assert self.run("--only", "a,B", "--out", self.out) == status
        with self.out.open(encoding="utf-8-sig", newline="") as file:
            return {row["file"].removesuffix(".json"): row for row in csv.DictReader(file)}


def cells(row):
    return row["lesson A"], row["lesson B"], row["total"]


@pytest.fixture
def teacher(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "Models", toy_server.Toys)
    monkeypatch.setattr(common.caches, "set_caps", lambda *_: None)
    return Teacher(tmp_path)


@pytest.fixture
def runs(monkeypatch):
    seen = []
    monkeypatch.setattr(service, "run", lambda models, given, run=service.run: seen.append(given) or run(models, given))
    return seen


def test_a_stored_file_of_version_1_is_marked(teacher):
    row = teacher.marks(stored=(CASES / "answers-v1.json").read_bytes())["stored"]
    assert cells(row) == ("0", "1", "1") and "top_k 4 instead of 3" in row["notes"] and not row["problem"]


def test_answers_are_marked_again_and_each_scenario_is_measured_once(teacher, runs):
    claimed = answers("Cy", answers={"own/a": {"answer": "9", "right": True}}, total=2)
    wrong = {f"wrong{n}": answers(f"Bo {n}", a="4", own=scenario(4)) for n in range(20)}
    rows = teacher.marks(right=answers(), claimed=claimed, **wrong)
    assert list(rows["right"].values()) == ["right.json", "Ada", "1", "1", "2", "", ""]
    assert cells(rows["claimed"]) == ("0", "", "0") and cells(rows["wrong7"]) == ("0", "1", "1")
    assert sorted(run.sampling.top_k for run in runs) == [3, 4, 5]


@pytest.mark.parametrize(
    ("answer", "own", "note"),
    [
        ("4", scenario(4), "'4' is wrong. It is what their own scenario gives; that has top_k 4 instead of 3."),
        ("7", scenario(4, prompt="a"), "does not give it either; that has a different prompt, top_k 4 instead of 3."),
        ("7", scenario(3), "Their scenario is the question's."),
        ("7", scenario(3, chat=True, chat_template_kwargs={"a": "\ud800"}), "half of a surrogate pair"),
        ("many", None, "'many' is not a number."),
        ("7", scenario(-4), "could not be measured: scenario.sampling"),
        ("7", {"model": "gpt2", "messages": [{"role": "user", "content": "Hi"}]}, "unknown key 'messages'"),
    ],
)
def test_a_wrong_answer_is_explained_by_its_scenario(teacher, answer, own, note):
    row = teacher.marks(one=answers(a=answer, own=own))["one"]
    assert cells(row) == ("0", "1", "1") and note in row["notes"]


def test_a_students_scenario_chooses_no_model_and_has_a_deadline(teacher, runs, monkeypatch):
    monkeypatch.setattr(marker, "SCENARIO_SECONDS", 0)
    rows = teacher.marks(
        model=answers(a="4", own=scenario(4, model="other")),
        draft=answers(a="4", own=scenario(4, strategy={"kind": "speculative", "draft_model": "other"})),
        contrast=answers(a="4", own=scenario(4, sampling={"contrast_model": "other"})),
        long=answers(a="4", own=scenario(4, max_tokens=2000)),
    )
    assert "stopped after" in rows.pop("long")["notes"]
    assert all("'other' is not this question's model" in row["notes"] for row in rows.values())
    assert {name for run in runs for name in run.model_names()} == {"toy"}


def test_a_bad_file_costs_only_its_own_row_or_cell(teacher):
    text = json.dumps(answers("Zoë"), ensure_ascii=False)
    unmarked = {
        "empty": (b"", "is empty"),
        "cut": (text.encode()[:-20], "not valid JSON"),
        "binary": (bytes(range(256)), "not text"),
        "huge": (b" " * (limits.FILE_BYTES + 1), "over the limit"),
        "deep": (b"[" * 100_000, "nested too deeply"),
        "scenario": (scenario(3), "Download my answers"),
        "newer": (answers(version=2), "reads version 1"),
        "model": (answers(model="gpt2"), "answered on 'gpt2'"),
    }
    rows = teacher.marks(
        **{name: content for name, (content, _) in unmarked.items()},
        bom=text.encode("utf-8-sig"),
        wide=text.encode("utf-16"),
        respelt=answers("ZOE\u0308"),
        nameless=answers(" "),
        damaged=answers("Di", a=["3"]),
        unknown=answers("Ed", answers={"own/gone": {"answer": "1"}, "own/b": {"answer": "5"}}),
    )
    for name, (_, problem) in unmarked.items():
        assert cells(rows[name]) == ("", "", "") and problem in rows[name]["problem"], name
    for name in ("bom", "wide"):
        assert list(rows[name].values())[1:6] == ["Zoë", "1", "1", "2", "3 files have this name."]
    assert rows["nameless"]["total"] == "2" and "no student's name" in rows["nameless"]["problem"]
    assert cells(rows["damaged"]) == cells(rows["unknown"]) == ("", "1", "1")
    assert "Lesson A: answer must be" in rows["damaged"]["problem"] and "'own/gone'" in rows["unknown"]["problem"]


def test_a_lesson_that_cannot_be_measured_costs_its_column_and_the_exit_status(teacher, monkeypatch, capsys):
    def run(models, given, run=service.run):
        if given.sampling.top_k == 3:
            raise InputError("The model is not downloaded.")
        return run(models, given)

    monkeypatch.setattr(service, "run", run)
    row = teacher.marks(status=1, one=answers())["one"]
    assert cells(row) == ("", "1", "1") and "not downloaded" in row["problem"]
    assert "No total counts lesson A" in capsys.readouterr().err


def test_a_students_text_stays_text_and_subfolders_are_read(teacher):
    (teacher.folder / "Ada_123").mkdir()
    for name in (".DS_Store", "last week.csv", os.fsdecode(b"\xff.json")):
        (teacher.folder / name).touch()
    rows = teacher.marks(**{"=1+1": answers('=SUM(1;2),"\nx'), "Ada_123/mine": answers()})
    assert set(rows) == {"'=1+1", "Ada_123/mine", "\\udcff"} and rows["'=1+1"]["name"] == "'=SUM(1;2),\"\nx"


def test_what_the_command_refuses(teacher, capsys):
    assert teacher.run() == 2 and "holds no file" in capsys.readouterr().err
    (own := teacher.folder / "one.json").write_text(text := json.dumps(answers()))
    for flags, message in [
        (["--out", own], "overwrite a student's file"),
        (["--out", teacher.lessons / "a.toml"], "overwrite a lesson"),
        (["--only", "99"], "no lesson '99'"),
    ]:
        assert teacher.run(*flags) == 2 and message in capsys.readouterr().err
    assert own.read_text() == text and teacher.run() == 0
    assert capsys.readouterr().out.startswith('"file","name","lesson A","lesson B","lesson 1",')
