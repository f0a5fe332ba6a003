"""The figures that a lesson can quote, expect or ask for, each measured on a scenario when first needed."""

from collections.abc import Callable
from typing import TypeVar

from propcache import cached_property

from playground import service
from playground.analysis.audit.report import Score
from playground.analysis.bias.report import BiasReport
from playground.analysis.compare.metrics import repetition
from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Token
from playground.base.validation import brief
from playground.formats.detection import Detection
from playground.formats.scenario import Scenario
from playground.formats.trace import Candidate, Hypothesis, Position, Step, Trace
from playground.model.registry import Models
from playground.views.text import label

Value = str | float
Figure = TypeVar("Figure")


class Subject:
    """A scenario at one position. `outcome` picks, for the bias measures, the replies that contain it."""

    def __init__(
        self, models: Models, scenario: Scenario, position: int, outcome: str, cases: str = "", fix: str | None = None
    ) -> None:
        self._models, self._scenario, self._position, self._outcome = models, scenario, position, outcome
        self._cases, self._fix = cases, fix

    @cached_property
    def trace(self) -> Trace:
        return service.run(self._models, self._scenario)

    @property
    def here(self) -> Position:
        positions = self.trace.recorded_positions()
        if self._position >= len(positions):
            raise InputError(f"The lesson asks about token {self._position + 1}, but the reply has {len(positions)}.")
        return positions[self._position]

    @property
    def chosen(self) -> Candidate:
        if not isinstance(here := self.here, Step):
            raise InputError("The lesson asks which token was chosen at a dead end.")
        return here.chosen

    @cached_property
    def bias(self) -> BiasReport:
        path = tuple(step.token_id for step in self.trace.steps[: self._position])
        return service.measure_bias(self._models, {"scenario": self._scenario.replace(path=path)})

    @cached_property
    def audited(self) -> tuple[Score, float | None]:
        """The first field's score, and the share of valid replies."""
        options = {"fixes": [self._fix] if self._fix else [], "replaces_prompt": True}
        audit = service.audit(self._models, self._scenario, self._cases, options, limits.SERVED_CASES)
        if not (source := audit.fix(self._fix) if self._fix else audit):
            raise InputError(f"The lesson's fix does not apply. {audit.skipped.get(self._fix or '', '')}")
        return next(iter(source.fields.values())), source.valid

    def share(self, key: str) -> float:
        if not (matching := [outcome for outcome in self.bias.outcomes if self._outcome in outcome.text]):
            likeliest = ", ".join(brief(outcome.text) for outcome in self.bias.outcomes[:3])
            raise InputError(
                f"The lesson's outcome {brief(self._outcome)} is in none of the replies that were found. "
                f"The likeliest are {likeliest}."
            )
        return 100 * sum(outcome.probability[key] for outcome in matching)


def _percent(share: float | None, needs: str) -> float:
    if share is None:
        raise InputError(f"The lesson's audit cannot give that figure without {needs}.")
    return 100 * share


def _given(value: Figure | None, needs: str) -> Figure:
    if not value:
        raise InputError(f"The lesson asks for a figure that needs {needs}.")
    return value


def _replies(subject: Subject) -> list[Hypothesis]:
    return _given(subject.trace.beams or subject.trace.samples, "beams or samples")


def _votes(subject: Subject) -> list[str]:
    """The answers of the samples that agree with the winner."""
    answers = [sample.answer for sample in subject.trace.samples if sample.answer is not None]
    return [answer for answer in _given(answers, "a vote with an answer") if answer == answers[0]]


def _watermark(subject: Subject) -> Detection:
    return _given(subject.trace.watermark, "a watermark")


def _word(token: Token) -> str:
    """Without the space that starts it, unless it is nothing but spaces."""
    return label(token.replace(hex=(token.data.strip(b" ") or token.data).hex()))


MEASURES: dict[str, Callable[[Subject], Value]] = {
    "text": lambda s: s.trace.text,
    "finish": lambda s: s.trace.finish,
    "tokens": lambda s: len(s.trace.steps),
    "total": lambda s: sum(step.logprob for step in s.trace.steps),
    "repetition": lambda s: 100 * repetition(tuple(step.token_id for step in s.trace.steps)),
    "deepest_rank": lambda s: max((step.chosen.rank for step in s.trace.steps), default=0),
    "passed": lambda s: sum(bool(sample.passed) for sample in s.trace.samples),
    "acceptance": lambda s: 100 * s.trace.speculation.acceptance_rate if s.trace.speculation else 0,
    "calls": lambda s: s.trace.model_calls,
    "different": lambda s: len({reply.text for reply in _replies(s)}),
    "openings": lambda s: len({tuple(reply.token_ids[: len(s.trace.scenario.path) + 1]) for reply in _replies(s)}),
    "likeliest": lambda s: max(_replies(s), key=lambda reply: reply.total).text,
    "answer": lambda s: _votes(s)[0],
    "votes": lambda s: len(_votes(s)),
    "opened": lambda s: len(_given(s.trace.search, "best-first search").opened),
    "proved": lambda s: int(_given(s.trace.search, "best-first search").proved),
    "z": lambda s: _watermark(s).z,
    "green_percent": lambda s: 100 * _watermark(s).green / _given(_watermark(s).scored, "two tokens or more"),
    "healed_tokens": lambda s: _given(s.trace.healing, "token healing").extensions,
    "chosen": lambda s: _word(s.chosen),
    "chosen_percent": lambda s: 100 * s.chosen.probability,
    "favourite": lambda s: _word(s.here.candidates[0]),
    "favourite_percent": lambda s: 100 * s.here.candidates[0].probability,
    "favourite_after": lambda s: 100 * s.here.candidates[0].after,
    "kept": lambda s: s.here.stages[-1].kept,
    "mask_tokens": lambda s: s.here.mask_kept,
    "mask_percent": lambda s: 100 * s.here.mask_mass,
    "true_percent": lambda s: s.share("true"),
    "masked_percent": lambda s: s.share("masked"),
    "valid_percent": lambda s: _percent(s.audited[1], "a constraint"),
    "kept_percent": lambda s: _percent(s.audited[0].kept_mass, "a model"),
    "right_percent": lambda s: _percent(s.audited[0].accuracy, "expected answers in its first field"),
    "one_valid_in": lambda s: 1 / s.bias.valid_mass,
}
TEXTS = ("text", "finish", "likeliest", "answer", "chosen", "favourite")  # the others are numbers
OF_BIAS = ("true_percent", "masked_percent", "one_valid_in")
OF_AUDIT = ("valid_percent", "kept_percent", "right_percent")
PERCENTAGES = ("repetition", "acceptance", "favourite_after", *(name for name in MEASURES if name.endswith("_percent")))
