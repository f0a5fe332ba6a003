"""Mark one lesson's answers on the model, and explain a wrong one by the student's own scenario."""

from dataclasses import dataclass
from typing import Any

from playground.base.cancellation import Caller, StoppedError
from playground.base.errors import InputError
from playground.base.validation import Record, brief
from playground.formats.scenario import Scenario
from playground.model.registry import Models, full_name
from playground.teaching.homework.answers import Answer
from playground.teaching.lessons.catalogue import Listed
from playground.teaching.lessons.measures import MEASURES, Subject, Value

SCENARIO_SECONDS = 10  # for one student's scenario
_NAMED_DIFFERENCES = 3


@dataclass(frozen=True)
class Mark:
    right: bool
    note: str = ""


class _HandedIn(Record):
    scenario: Scenario  # not by `Scenario.read`, which takes a request too, and may look for the request's model


class Marker:
    """It measures the lesson's answer once, when first needed, and each different scenario once."""

    def __init__(self, models: Models, listed: Listed) -> None:
        self._models, self._lesson, self._question = models, listed.lesson, listed.lesson.question
        self._asked = listed.scenario_of(self._question)
        self._measured: dict[str, Value | InputError] = {}
        self.failure = ""  # why the lesson's own answer could not be measured

    def mark(self, given: Answer) -> Mark:
        """Raises InputError if the lesson's own answer cannot be measured."""
        try:
            value = self._measure(self._asked)
        except InputError as error:
            self.failure = str(error)
            raise InputError(f"Not marked, since the right answer could not be measured. {error}") from None
        try:
            if self._question.is_right(given.answer, value):
                return Mark(True)
        except InputError:
            return Mark(False, f"{brief(given.answer)} is not a number.")
        return Mark(False, f"{brief(given.answer)} is wrong. {self._explanation(given)}".strip())

    def _explanation(self, given: Answer) -> str:
        if given.scenario is None or self._question.audits():  # an audit rests on cases, which the file lacks
            return ""
        try:
            own = _HandedIn.read({"scenario": given.scenario}).scenario
            if others := set(map(full_name, own.model_names())) - set(self._asked.model_names()):
                return f"Their scenario was not run: {brief(min(others))} is not this question's model."
            if not (differences := _differences(own, self._asked)):
                return "Their scenario is the question's."
            with Caller(SCENARIO_SECONDS).as_current():
                explains = self._question.is_right(given.answer, self._measure(own))
        except StoppedError:
            return f"Their scenario was stopped after {SCENARIO_SECONDS} seconds."
        except Exception as error:  # it is only a note, and no student's file may cost the class its marks
            return f"Their scenario could not be measured: {error}"
        verdict = "It is what their own scenario gives" if explains else "Their own scenario does not give it either"
        return f"{verdict}; that has {differences}."

    def _measure(self, scenario: Scenario) -> Value:
        question, key = self._question, scenario.model_dump_json()
        if key not in self._measured:
            cases = self._lesson.own_cases()
            subject = Subject(self._models, scenario, question.position, question.outcome, cases, question.fix)
            try:
                self._measured[key] = MEASURES[question.measure](subject)
            except InputError as error:
                self._measured[key] = type(error)(str(error))  # without the traceback, which holds the whole run
        if isinstance(result := self._measured[key], InputError):
            raise result.with_traceback(None)
        return result


def _settings(scenario: Scenario) -> dict[str, Any]:
    fields = scenario.to_dict()
    sampling, strategy = fields.pop("sampling"), fields.pop("strategy")
    del fields["constraint_off"]  # never applied
    # An order that differs only in the stages that are off is the same order.
    sampling["order"] = [stage.name for stage in scenario.sampling.running()]
    return {"strategy": strategy.pop("kind"), **fields, **sampling, **strategy}


def _differences(own: Scenario, asked: Scenario) -> str:
    theirs, ours = _settings(own), _settings(asked)
    if sorted(theirs["order"]) != sorted(ours["order"]):  # the setting that turned a stage on says it better
        del theirs["order"]
    found = [_difference(key, theirs[key], ours[key]) for key in ours if key in theirs and theirs[key] != ours[key]]
    more = len(found) - _NAMED_DIFFERENCES
    return ", ".join(found[:_NAMED_DIFFERENCES]) + (f" and {more} more" if more > 0 else "")


def _difference(key: str, theirs: Any, ours: Any) -> str:
    if theirs is None:
        return f"no {key}"
    if isinstance(theirs, int | float) and isinstance(ours, int | float):
        return f"{key} {theirs} instead of {ours}"
    return f"a different {key}"
