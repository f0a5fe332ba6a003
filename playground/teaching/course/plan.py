"""What a course records: the scenarios of its lessons and examples, and the stops of their sliders."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playground.base.errors import InputError
from playground.formats.sampler_registry import SAMPLERS
from playground.formats.scenario import Scenario
from playground.formats.settings import Setting
from playground.teaching.lessons.catalogue import Listed
from playground.teaching.lessons.lesson import Card
from playground.teaching.lessons.measures import OF_BIAS

Place = int | None  # a position, or wherever a run comes to rest
_SHARES, _WHOLE_SHARES = (0, 1 / 6, 1 / 3, 2 / 3, 1), (0, 0.05, 0.2, 0.5)  # of a slider's range


@dataclass
class ScenarioPlan:
    """What is recorded of one scenario, besides every position of its reply."""

    title: str
    stages: set[str | None] = field(default_factory=set)  # that may be open at any position
    entry_points: set[Place] = field(default_factory=set)  # where a student arrives, and so may look around and branch
    measured: set[Place] = field(default_factory=set)
    raced: set[Place] = field(default_factory=set)


@dataclass
class Plan:
    scenarios: dict[Scenario, ScenarioPlan] = field(default_factory=dict)
    sliders: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by the page's name for a workspace
    audits: dict[tuple[Scenario, str, str], str] = field(default_factory=dict)  # with cases and options, to a title
    compared: dict[Scenario, str] = field(default_factory=dict)  # by cards that name no ready comparison

    def add_example(self, name: str, example: Mapping[str, Any]) -> None:
        scenario, title = Scenario.read(example["scenario"]), f"the example {name}"
        planned = self._add_entry_point(scenario, title, None, example.get("position"))
        if "cases" in example:
            self.audits.setdefault((scenario, example["cases"], "{}"), title)
        if scenario.constraint:
            planned.measured.add(example.get("position"))
        self._add_sliders(name, scenario, title, None, dict.fromkeys(example.get("sliders", ()), ()))

    def add_tour_step(self, number: int, step: Mapping[str, Any]) -> None:
        planned = ScenarioPlan(f"the tour, step {number}", stages={None})
        self.scenarios.setdefault(Scenario.read(step["scenario"]), planned)

    def add_lesson(self, listed: Listed) -> None:
        lesson, question = listed.lesson, listed.lesson.question
        audited = lesson.own_cases(), json.dumps(listed.audit_options())
        numbers = [_numbers(listed.scenario_of(part)) for part in lesson.parts().values()]
        for number, card in enumerate(lesson.cards, 1):
            scenario, title = listed.scenario_of(card), f"lesson {listed.number}, card {number}"
            place = None if card.look in ("beams", "round") and not card.position else card.position
            planned = self._add_entry_point(scenario, title, card.stage, place)
            if card.look in ("bias", "race"):
                planned.measured.add(place)
                planned.raced.add(place)
            elif card.look in ("audit", "fixes"):
                self.audits.setdefault((scenario, *audited), title)
            elif card.look == "compare" and not card.comparison:
                self.compared.setdefault(scenario, title)
            about = _varied_settings(card, scenario, numbers)
            self._add_sliders(f"lesson/{listed.id}/{number}", scenario, title, card.stage, about)

        scenario, title = listed.scenario_of(question), f"lesson {listed.number}'s question"
        planned = self._add_entry_point(scenario, title, None, question.position)
        if question.measure in OF_BIAS:
            planned.measured.add(question.position)
        elif question.audits():
            self.audits.setdefault((scenario, *audited), title)

    def _add_entry_point(self, scenario: Scenario, title: str, stage: str | None, place: Place) -> ScenarioPlan:
        planned = self.scenarios.setdefault(scenario, ScenarioPlan(title))
        planned.stages |= {None, stage}
        planned.entry_points.add(place)
        return planned

    def _add_sliders(
        self, workspace: str, scenario: Scenario, title: str, stage: str | None, about: Mapping[str, Iterable[float]]
    ) -> None:
        for key, wanted in about.items():
            setting, own = _numbers(scenario)[key]
            for stop in sorted({*_spread(setting), *wanted, own} - {None}):
                with suppress(InputError):  # such as a top-p of 0
                    self.scenarios.setdefault(_with(scenario, key, stop), ScenarioPlan(title)).stages.add(stage)
                    self.sliders.setdefault(workspace, {}).setdefault(key, []).append(stop)


Numbers = dict[str, tuple[Setting, Any]]  # by the page's name for the field


def _numbers(scenario: Scenario) -> Numbers:
    """The numeric settings that the scenario's strategy uses, and that have a slider."""
    strategy = scenario.strategy
    stages = [SAMPLERS[name] for name in scenario.sampling.order] if strategy.stepwise else []
    groups = [("sampling", stage.settings, dict(scenario.sampling)) for stage in stages]
    return {
        f"{group}.{key}": (setting, values.get(key, setting.default))
        for group, settings, values in (*groups, (strategy.kind, strategy.settings(), dict(strategy)))
        for key, setting in settings.items()
        if setting.slider
    }


def _varied_settings(card: Card, scenario: Scenario, of_the_lesson: Sequence[Numbers]) -> dict[str, set[float]]:
    """The numbers that the lesson varies, or that the card's stage or strategy has set, each with its values there."""
    about = {}
    for key, (setting, own) in _numbers(scenario).items():
        values = {numbers[key][1] for numbers in of_the_lesson if key in numbers}
        is_shown = card.stage == "orders" or not key.startswith("sampling.")
        is_shown = is_shown or (card.stage in SAMPLERS and setting.name in SAMPLERS[card.stage].settings)
        if len(values) > 1 or (is_shown and own != setting.default):
            about[key] = values
    return about


def _spread(setting: Setting) -> list[float]:
    assert setting.slider
    low, high, step = setting.slider.low, setting.slider.high, setting.slider.step
    shares = _WHOLE_SHARES if setting.bounds["whole"] else _SHARES
    return [round(low + round((high - low) * share / step) * step, 6) for share in shares]


def _with(scenario: Scenario, key: str, value: float) -> Scenario:
    (group, _, name), fields = key.partition("."), scenario.to_dict()
    part = "sampling" if group == "sampling" else "strategy"
    return Scenario.read(fields | {part: fields[part] | {name: value}})
