"""The lesson format, and marking answers."""

import pytest
from places import CASES

from playground import InputError
from playground.server.lessons.lesson import read_lessons


def test_a_number_can_be_written_either_way():
    question = read_lessons(CASES)[0].question.replace(within=0.01)
    assert question.is_right("62,4 %", 62.4) and question.is_right("1,234", 1234)


def test_a_stored_lesson_of_version_1_opens_and_mistakes_are_named(tmp_path):
    [lesson] = read_lessons(CASES)
    text = (CASES / "lesson-v1.toml").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(text.replace("\n", "\r\n"), encoding="utf-16", newline="")
    assert read_lessons(tmp_path) == [lesson]
    for old, new, message in [
        ("{kept}", "{kpet}", "mine.toml.*the measure 'kpet'"),
        ("top_p = 0.9", "top_p = 9", "bad scenario in part 1.*from 0 to 1"),
        ("title =", "title", r"line \d+, column \d+"),
        ("version = 1", "version = 2", "reads version 1"),
    ]:
        (tmp_path / "mine.toml").write_text(text.replace(old, new), encoding="utf-8")
        with pytest.raises(InputError, match=message):
            read_lessons(tmp_path)
