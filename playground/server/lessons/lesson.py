"""The lesson format, and reading a folder of lessons."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from playground.base import files, limits
from playground.base.errors import InputError
from playground.base.formats import Format, Version, between
from playground.base.resources import examples
from playground.core.sampler import SAMPLERS
from playground.core.scenario import Scenario
from playground.server.lessons.measures import MEASURES, Value

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
Panel = Literal["reply", "caption", "tree", "chart", "funnel", "beams", "round", "bias", "race", "compare"]


class Setting(Format):
    """The lesson's scenario with some changes, at one position."""

    text: str
    example: str | None = None  # start from this example instead
    set: dict[str, Any] = Field(default_factory=dict)
    position: Annotated[int, between(0, limits.MAX_TOKENS, whole=True)] = 0
    outcome: str = ""


class Card(Setting):
    look: Panel = "reply"
    stage: str | None = None  # one to open under the funnel, or "orders"
    comparison: str | None = None  # one of the Compare tab's own, for look = "compare"
    control: bool = False  # a control or counterexample
    expect: dict[str, str | tuple[float, float]] = Field(default_factory=dict)  # text that it holds, or a range

    def unmet(self, name: str, value: Value) -> bool:
        wanted = self.expect[name]
        if isinstance(wanted, str) or isinstance(value, str):
            return not isinstance(wanted, str) or wanted not in str(value)
        return not wanted[0] <= value <= wanted[1]


class Question(Setting):
    measure: str
    card: Annotated[int, between(1, 100, whole=True)] = 1  # the one whose scenario the student starts from
    within: Annotated[float, between(0, 10**12)] = 0

    def is_right(self, answer: str, value: Value) -> bool:
        if isinstance(value, str):
            return re.sub(r"\W+", " ", answer).strip().lower() == re.sub(r"\W+", " ", value).strip().lower() != ""
        # 1,234 has a thousands separator; 62,4 has a decimal comma.
        number = re.sub(r",(?=\d{3}\b)", "", answer).replace(",", ".").replace("−", "-").strip(" %")
        try:
            return abs(float(number) - value) <= self.within
        except ValueError:
            raise InputError("Answer with a number.") from None


class Lesson(Format):
    version: Version = 1
    title: str
    predict: str
    example: str | None = None
    scenario: dict[str, Any] = Field(default_factory=dict)
    cards: tuple[Card, ...] = Field(min_length=1)
    question: Question

    @model_validator(mode="after")
    def _everything_resolves(self) -> Self:
        settings: list[Setting] = [*self.cards, self.question]
        named = {self.question.measure, *(name for card in self.cards for name in card.expect)}
        named |= {name for card in self.cards for name in PLACEHOLDER.findall(card.text)}
        if unknown := sorted(named - MEASURES.keys()):
            raise ValueError(f"names the measure {unknown[0]!r}; the measures are {', '.join(MEASURES)}")
        if unknown := [card.stage for card in self.cards if card.stage and card.stage not in (*SAMPLERS, "orders")]:
            raise ValueError(f"names the stage {unknown[0]!r}; the stages are {', '.join(SAMPLERS)} and orders")
        if self.question.card > len(self.cards):
            raise ValueError(f"has no card {self.question.card} for its question to start from")
        for number, setting in enumerate(settings, 1):
            try:
                self.scenario_of(setting)
            except InputError as error:
                raise ValueError(f"has a bad scenario in part {number}: {str(error).rstrip('.')}") from None
        return self

    def scenario_of(self, setting: Setting) -> Scenario:
        example = setting.example or self.example
        if example and example not in examples():
            raise InputError(f"there is no example {example!r}")
        base = (examples()[example]["scenario"] if example else {}) | ({} if setting.example else self.scenario)
        fields = base | setting.set
        if isinstance(base.get("sampling"), dict) and isinstance(fields["sampling"], dict):
            fields["sampling"] = base["sampling"] | fields["sampling"]
        if fields.get("constraint") is False:  # TOML has no null
            del fields["constraint"]
        return Scenario.read(fields)


def read_lessons(folder: Path) -> list[Lesson]:
    """In the order of their file names."""
    lessons = []
    for path in sorted(folder.glob("*.toml")):
        try:
            text = files.plain_spaces(files.tidy(files.read_text(str(path))), files.JSON_STRING)
            lessons.append(Lesson.read(tomllib.loads(text)))
        except (InputError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{path}: {error}") from None
    if not lessons:
        raise InputError(f"{folder} holds no lesson (a file ending in .toml).")
    return lessons
