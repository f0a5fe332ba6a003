"""A comparison: two to four variants, or one variant with a setting swept, over seeds and prompts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from playground.analysis.compare.answers import check_scorable, read_questions
from playground.analysis.compare.metrics import Batch, Estimate
from playground.analysis.compare.runs import Result, run_many, run_many_at
from playground.analysis.compare.wording import ON_THE_PAGE, Wording
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import Format, Text, between, brief, check_range, text_up_to
from playground.constraints.grouping import UNGROUPED, Grouping
from playground.constraints.language import answer_in, language_of
from playground.engine.ineffective import ineffective_stages
from playground.engine.recording.recorder import record_run
from playground.engine.run import Run
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS, Sampler, owner_of, with_stages
from playground.formats.scenario import Scenario
from playground.formats.settings import Setting
from playground.formats.strategy import strategies
from playground.formats.trace import Trace
from playground.interop.endpoint.apis import Memo
from playground.interop.endpoint.decoding import Decoding
from playground.interop.endpoint.marking import explained
from playground.interop.endpoint.probe import EndpointModel
from playground.model.interface import Model

_COMMONEST = 4
ModelsFor = Callable[[Scenario], Sequence[Model]]  # its own, then any that its strategy needs


class Sweep(Format):
    setting: Annotated[str, text_up_to(200)]  # as `sweepable` names it
    values: tuple[Any, ...]

    def apply(self, scenario: Scenario, wording: Wording = ON_THE_PAGE) -> list[Scenario]:
        name = wording.variants[0]
        kind, _, key = self.setting.rpartition(".")
        self._check_values(key)
        if kind and scenario.strategy.kind != kind:
            raise InputError(f"To sweep {key}, variant {name} must use the strategy {kind}.")
        fields, part = scenario.to_dict(), "strategy" if kind else "sampling"
        swept = [Scenario.read({**fields, part: {**fields[part], key: value}}) for value in self.values]
        if not kind and (stage := owner_of(key)) and (reason := _why_idle(stage, swept, wording)):
            raise InputError(f"Sweeping {key} would change nothing: in variant {name}, {stage.short_name} {reason}.")
        return swept

    def _check_values(self, key: str) -> None:
        setting = next((group[self.setting] for group in sweepable().values() if self.setting in group), None)
        if not setting:
            raise InputError(f"There is no number called {brief(self.setting)} to sweep.")
        if len(self.values) > limits.SWEEP_VALUES:
            raise InputError(f"That is {len(self.values):,} values; a sweep takes {limits.SWEEP_VALUES} at most.")
        for value in self.values:
            try:
                check_range(value, **setting.bounds)
            except ValueError as error:
                raise InputError(f"Each value of {key} {error}.") from None
        if len(set(self.values)) < 2:
            raise InputError(f"A sweep needs at least two different values of {key}.")


def _why_idle(stage: Sampler, swept: Sequence[Scenario], wording: Wording) -> str:
    """Why the stage cannot matter at any of the values, or "" if it can."""
    if not (on := [one for one in swept if one.sampling.is_on(stage.name)]):
        switches = " or ".join(stage.switches or stage.settings)
        return f"is off. Set {switches} {wording.where_to_set}"
    reasons = [ineffective_stages(one).get(stage, "") for one in on]
    # At temperature 0 the stage is itself what leaves one token, so the other values say whether another does too.
    relevant = [reason for one, reason in zip(on, reasons, strict=True) if reason or not stage.leaves_one(one.chain())]
    return f"has no effect {relevant[0]}" if relevant and all(relevant) else ""


def sweepable() -> dict[str, dict[str, Setting]]:
    """Every number that an algorithm takes, by that algorithm's label and then by `key` or `kind.key`."""
    groups = {stage.label: stage.settings for stage in map(SAMPLERS.__getitem__, with_stages(DEFAULT_ORDER, SAMPLERS))}
    for kind, strategy in strategies().items():
        groups[strategy.label] = {f"{kind}.{key}": setting for key, setting in strategy.settings().items()}
    numbers = {label: {k: s for k, s in settings.items() if s.slider} for label, settings in groups.items()}
    return {label: settings for label, settings in numbers.items() if settings}


class Experiment(Format):
    variants: tuple[Scenario, ...] = Field(min_length=1, max_length=limits.VARIANTS)
    seeds: Annotated[int, between(1, limits.SEEDS, whole=True)] = 12
    questions: Text = ""
    answer: Annotated[str, text_up_to(1000)] = ""  # a JSON field or a /regex/; else the whole reply
    sweep: Sweep | None = None


@dataclass
class Column:
    scenario: Scenario
    trace: Trace | None = None  # of the scenario's own seed and the first prompt
    runs: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    shares: dict[str, Estimate] = field(default_factory=dict)  # of the commonest outcomes
    metrics: dict[str, Estimate] = field(default_factory=dict)
    answers: list[Counter[tuple[str, bool]]] = field(default_factory=list)  # by question, each with whether it is right
    replies: int = 0  # a hash of their tokens, to tell whether two columns wrote the same

    def lacks_answers(self) -> bool:
        """No reply has the field or matches the regex, so there was nothing to score."""
        return bool(self.runs) and set(self.outcomes) <= set(UNGROUPED)


class Comparison:
    def __init__(
        self,
        experiment: Experiment,
        models_for: ModelsFor,
        endpoint_for: Callable[[Scenario], EndpointModel | None] = lambda _: None,
        questions: Any = None,
        wording: Wording = ON_THE_PAGE,
    ) -> None:
        """`questions` are rows or a file's bytes, in place of the experiment's text."""
        self.experiment, self._models_for, self._endpoint_for = experiment, models_for, endpoint_for
        self._memo = Memo()
        questions = experiment.questions if questions is None else questions
        self.questions = read_questions(questions, experiment.answer, experiment.variants, wording)
        if experiment.answer:
            Grouping(experiment.answer, None)  # a bad regex is reported before any run
        scenarios = experiment.sweep.apply(experiment.variants[0], wording) if experiment.sweep else experiment.variants
        check_scorable(scenarios, self.questions, experiment.answer, wording)
        self.columns = [Column(scenario) for scenario in scenarios]
        self.progress = "Starting"
        self._total = sum(map(self.runs_of, scenarios))
        if self._total > limits.RUNS:
            raise InputError(f"That is {self._total:,} runs; the limit is {limits.RUNS:,}. Use fewer seeds.")

    def runs_of(self, scenario: Scenario) -> int:
        return self._seeds(scenario) * (len(self.questions.cases) or 1)

    def _seeds(self, scenario: Scenario) -> int:
        return 1 if scenario.is_deterministic() else self.experiment.seeds

    def _groups(self, scenario: Scenario) -> list[list[Scenario]]:
        """The runs of each prompt. No two share a seed, since the same noise would make them alike."""
        seeds = self._seeds(scenario)
        prompted = [self.questions.asked(scenario, case) for case in self.questions.cases] or [scenario]
        return [
            [one.replace(seed=(scenario.seed + index * seeds + n) % (limits.SEED + 1)) for n in range(seeds)]
            for index, one in enumerate(prompted)
        ]

    def run(self) -> Iterator[None]:
        for column in () if self.experiment.sweep else self.columns:
            self.progress = "Running each variant once"
            first = self._groups(column.scenario)[0][0]
            if remote := self._endpoint_for(first):
                column.trace = explained(first, Decoding(remote, first, self._memo).reply())
                yield None
                continue
            for trace in record_run(Run.of(first, *self._models_for(first))):
                column.trace = trace
                yield None
        for column in self.columns:
            scenarios = [one for group in self._groups(column.scenario) for one in group]
            if remote := self._endpoint_for(column.scenario):
                running = run_many_at(remote, scenarios, self._memo)
            else:
                running = run_many(scenarios, self._models_for(column.scenario))
            try:
                while True:
                    self.progress = f"{sum(c.runs for c in self.columns) + next(running)} of {self._total} runs done"
                    yield None
            except StopIteration as stop:
                self._count(column, stop.value)
            yield None

    def _count(self, column: Column, runs: list[Result]) -> None:
        scenario, prompts = column.scenario, len(self.questions.cases) or 1
        size = limits.VOCABULARY if self._endpoint_for(scenario) else len(self._models_for(scenario)[0].vocabulary)
        batch = Batch(runs, prompts, scenario.is_deterministic(), scenario.max_tokens, size)
        language = language_of(scenario.constraint) if scenario.constraint else None
        if self.experiment.answer:
            grouping = Grouping(self.experiment.answer, language)
            grouping.learn(run.text for run in runs)
            answers = [grouping(run.text) for run in runs]
        else:
            answers = [answer_in(run.text, language) for run in runs]
        column.runs, column.outcomes, column.metrics = len(runs), Counter(answers), batch.metrics()
        column.replies = hash(
            frozenset((index * prompts // len(runs), run.tokens or run.text) for index, run in enumerate(runs))
        )
        for outcome, _ in column.outcomes.most_common(_COMMONEST):
            column.shares[outcome] = batch.share([answer == outcome for answer in answers])
        if self.questions.cases:
            marks, each = self.questions.marks(scenario, runs, answers), len(runs) // prompts
            column.metrics["right"], pairs = batch.share(marks), list(zip(answers, marks, strict=True))
            column.answers = [Counter(pairs[start : start + each]) for start in range(0, len(runs), each)]
