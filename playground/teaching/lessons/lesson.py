"""The lesson format, and reading a folder of lessons."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from playground.analysis.fixes.registry import FixName
from playground.base import files, limits
from playground.base.errors import InputError
from playground.base.json_text import JSON_STRING
from playground.base.pasted_text import plain_spaces, tidy
from playground.base.resources import comparisons, examples
from playground.base.validation import Format, Version, between, brief, text_up_to
from playground.formats.sampler_registry import SAMPLERS
from playground.formats.scenario import Scenario
from playground.teaching.lessons import marking
from playground.teaching.lessons.measures import MEASURES, OF_AUDIT, OF_BIAS, PERCENTAGES, TEXTS, Value

_NOT_DOUBLED = r"(?!(?<=\{)\{[\w -]+\}\})"
_DOUBLED = re.compile(r"\{(\{\w[\w -]*\})\}")
PLACEHOLDER = re.compile(_NOT_DOUBLED + r"\{(?!input\})([a-z_]+)\}")
# Words in braces, perhaps with a % or a number format. JSON and a regex's counts do not match.
_BRACED_WORDS = re.compile(_NOT_DOUBLED + r"\{ *([^\W\d][\w -]*)(?:%|![rs]|:[.,<>^]\w*%?|:[df])?\}")
_NAME_WITH_DIGITS = re.compile(r"[a-z_]{3,}\d\w*")
Panel = Literal[
    "reply",
    "caption",
    "tree",
    "chart",
    "funnel",
    "beams",
    "round",
    "watermark",
    "healing",
    "bias",
    "race",
    "compare",
    "audit",
    "fixes",
]


def unescaped(text: str) -> str:
    """`{{name}}` shows as `{name}`."""
    return _DOUBLED.sub(r"\1", text)


def _as_measure_name(words: str) -> str:
    return re.sub(r"[ -]+", "_", words.strip().lower())


def _nearest_measure(words: str, cutoff: float = 0) -> str | None:
    return next(iter(difflib.get_close_matches(_as_measure_name(words), MEASURES, 1, cutoff)), None)


def _refuse_misspelt_measures(text: str) -> None:
    """Braces that look like no measure, such as `\\p{Lu}`, are ordinary text."""
    for found in _BRACED_WORDS.finditer(text):
        written, words = found[0], found[1].strip()
        if written[1:-1] in (*MEASURES, "input"):
            continue
        if PLACEHOLDER.fullmatch(written) or _NAME_WITH_DIGITS.fullmatch(words) or _nearest_measure(words, 0.8):
            raise InputError(
                f"it quotes the measure {written[1:-1]!r}, which does not exist; did you mean "
                f"{{{_nearest_measure(words)}}}? To show a word in braces, double them, as in {{{{word}}}}."
            )


def _refuse_measures(text: str) -> None:
    """For a text that is shown before the model has run."""
    for found in _BRACED_WORDS.finditer(text):
        if _as_measure_name(found[1]) in MEASURES and not text[: found.start()].endswith("\\p"):
            raise InputError(
                f"it quotes the measure {found[0]}, but measures are filled in only in a card's text. "
                f"Move it to a card, or write {{{found[0]}}} to show the braces."
            )


class LessonPart(Format):
    """The lesson's scenario with some changes, at one position."""

    text: str
    example: str | None = None  # start from this example instead
    set: dict[str, Any] = Field(default_factory=dict)
    position: Annotated[int, between(0, limits.MAX_TOKENS, whole=True)] = 0
    outcome: str = ""
    fix: FixName | None = None  # the one whose replies the audit's measures are of

    def measures(self) -> list[str]:
        raise NotImplementedError

    def audits(self) -> bool:
        return any(name in OF_AUDIT for name in self.measures()) or getattr(self, "look", "") in ("audit", "fixes")

    def check(self, scenario: Scenario) -> None:
        """Refuse what the scenario cannot show."""
        strategy = scenario.strategy
        if self.position >= scenario.max_tokens:
            raise InputError(
                f"position is {self.position}, but it counts from 0 and max_tokens is {scenario.max_tokens}."
            )
        for name in self.measures():
            if name not in MEASURES:
                raise InputError(
                    f"it names the measure {name!r}, which does not exist; did you mean {_nearest_measure(name)!r}? "
                    f"The measures are {', '.join(MEASURES)}."
                )
            if name in OF_BIAS and not scenario.constraint:
                raise InputError(f"the measure {name!r} needs a constraint.")
            if name == "passed" and not any(strategy.values_of("constraint").values()):
                raise InputError("the measure 'passed' needs a strategy with a validator.")
            if name == "acceptance" and not strategy.drafts:
                raise InputError("the measure 'acceptance' needs a strategy with a draft model, or prompt lookup.")


class Card(LessonPart):
    look: Panel = "reply"
    stage: str | None = None  # one to open under the funnel, or "orders"
    comparison: str | None = None  # one of the Compare tab's own, for look = "compare"
    control: bool = False  # a control or counterexample
    expect: dict[str, str | tuple[float, float]] = Field(default_factory=dict)  # text that it holds, or a range

    @field_validator("expect", mode="before")
    @classmethod
    def _fits_its_measures(cls, expect: Any) -> Any:
        for name, wanted in expect.items() if isinstance(expect, dict) else ():
            is_range = isinstance(wanted, list | tuple) and [type(end) in (int, float) for end in wanted] == [
                True,
                True,
            ]
            if name in TEXTS and not isinstance(wanted, str):
                raise ValueError(f"must give {name} as text in quotes, not {brief(wanted)}")
            if name in MEASURES and name not in TEXTS and not is_range:
                raise ValueError(f"must give {name} as a range, [low, high], not {brief(wanted)}")
            if is_range and not wanted[0] <= wanted[1]:
                raise ValueError(f"gives {name} the range {brief(wanted)}; the low end must come first")
        return expect

    def measures(self) -> list[str]:
        return [*self.expect, *PLACEHOLDER.findall(self.text)]

    def check(self, scenario: Scenario) -> None:
        _refuse_misspelt_measures(self.text)
        super().check(scenario)
        strategy = scenario.strategy
        if self.comparison is not None and self.comparison not in comparisons():
            raise InputError(f"it names the comparison {self.comparison!r}; there are {', '.join(comparisons())}.")
        if self.look in ("bias", "race") and not scenario.constraint:
            raise InputError(f"look = {self.look!r} needs a constraint.")
        lacking = {
            "watermark": "" if any(stage.detect for stage in scenario.chain().running()) else "a watermark_bias",
            "healing": "" if scenario.token_healing else "token_healing = true",
        }
        if needs := lacking.get(self.look):
            raise InputError(f"look = {self.look!r} needs {needs}.")
        own = (
            ("tree", "chart", "funnel")
            if strategy.stepwise
            else ("beams",)
            if strategy.rounds_are_tokens
            else ("round",)
        )
        if self.look in ("tree", "chart", "funnel", "beams", "round") and self.look not in own:
            raise InputError(f"look = {self.look!r} is not shown under the strategy {strategy.kind}; try {own[0]!r}.")
        if not self.stage:
            return
        if self.stage not in (*SAMPLERS, "orders"):
            raise InputError(f"it names the stage {self.stage!r}; the stages are {', '.join(SAMPLERS)} and orders.")
        if not strategy.stepwise:
            raise InputError(f"no stage is shown under the strategy {strategy.kind}.")
        if self.stage not in (*scenario.sampling.order, "orders"):
            raise InputError(f"the stage {self.stage!r} is not in its chain. Turn it on under sampling.")

    def unmet(self, name: str, value: Value) -> bool:
        wanted = self.expect[name]
        if isinstance(wanted, str) or isinstance(value, str):
            return not isinstance(wanted, str) or wanted not in str(value)
        return not wanted[0] <= value <= wanted[1]


class Question(LessonPart):
    measure: str
    card: Annotated[int, between(1, 100, whole=True)] = 1  # the one whose scenario the student starts from
    within: Annotated[float, between(0, 10**12)] = 0

    def measures(self) -> list[str]:
        return [self.measure]

    def check(self, scenario: Scenario) -> None:
        _refuse_measures(self.text)
        super().check(scenario)

    def is_right(self, answer: str, value: Value) -> bool:
        return marking.is_right(answer, value, self.within, self.measure in PERCENTAGES)


class Paper(Format):
    authors: Annotated[str, text_up_to(200)]
    title: Annotated[str, text_up_to(300)]
    year: Annotated[int, between(1600, 2999, whole=True)]


class Lesson(Format):
    version: Version = 1
    title: str
    topic: Annotated[str, text_up_to(100)] = ""  # for the list, which must not give the claim away
    unit: Annotated[str, text_up_to(100)] = ""  # the heading that it is listed under
    predict: str
    example: str | None = None
    scenario: dict[str, Any] = Field(default_factory=dict)
    cases: Annotated[str, text_up_to(limits.TABLE_CHARS)] = ""  # to audit; by default, the example's
    cards: tuple[Card, ...] = Field(min_length=1)
    question: Question
    papers: tuple[Paper, ...] = ()

    @field_validator("predict")
    @classmethod
    def _quotes_no_measure(cls, predict: str) -> str:
        try:
            _refuse_measures(predict)
        except InputError as error:
            raise ValueError(f"has a mistake: {str(error).rstrip('.')}") from None
        return predict

    @model_validator(mode="after")
    def _everything_resolves(self) -> Self:
        if self.question.card > len(self.cards):
            raise ValueError(f"has no card {self.question.card} for its question to start from")
        for place, part in self.parts().items():
            try:
                part.check(self.scenario_of(part))
                if part.audits() and not self.own_cases():
                    raise InputError("an audit needs the lesson's `cases`")
            except InputError as error:
                raise ValueError(f"has a mistake in {place}: {str(error).rstrip('.')}") from None
        return self

    def own_cases(self) -> str:
        return self.cases or str(examples().get(self.example or "", {}).get("cases", ""))

    def parts(self) -> dict[str, LessonPart]:
        """By what a message calls each."""
        return {**{f"card {number}": card for number, card in enumerate(self.cards, 1)}, "the question": self.question}

    def models_named(self, part: LessonPart) -> list[str]:
        """Those that the lesson itself asks for, not a default or an example."""
        fields, scenario = ({} if part.example else self.scenario) | part.set, self.scenario_of(part)
        others = [
            name for key, name in scenario.strategy.values_of("model").items() if key in fields.get("strategy", {})
        ]
        others += scenario.sampling.models().values()
        return [fields["model"], *others] if "model" in fields else others

    def scenario_of(self, part: LessonPart) -> Scenario:
        example = part.example or self.example
        if example and example not in examples():
            raise InputError(f"there is no example {example!r}")
        base = (examples()[example]["scenario"] if example else {}) | ({} if part.example else self.scenario)
        fields = base | part.set
        if isinstance(base.get("sampling"), dict) and isinstance(fields["sampling"], dict):
            fields["sampling"] = base["sampling"] | fields["sampling"]
        if fields.get("constraint") is False:  # TOML has no null
            del fields["constraint"]
        return Scenario.read(fields)


def read_lessons(folder: Path) -> dict[Path, Lesson]:
    """In the order of their file names."""
    lessons = {}
    for path in sorted(folder.glob("*.toml")):
        try:
            text = plain_spaces(tidy(files.read_text(str(path))), JSON_STRING)
            lessons[path] = Lesson.read(tomllib.loads(text))
        except (InputError, tomllib.TOMLDecodeError) as error:
            # The format counts cards from 0, and people from 1.
            cause = re.sub(r"^cards\.(\d+)(\.?)", lambda card: f"card {int(card[1]) + 1}{card[2] and ': '}", str(error))
            raise InputError(f"{path}: {cause}") from None
    if not lessons:
        raise InputError(f"{folder} holds no lesson (a file ending in .toml).")
    return lessons
