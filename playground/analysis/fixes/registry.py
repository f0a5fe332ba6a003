"""How a fix describes itself, what it is made from, and the register of all of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator

from playground.algorithms.strategies.lookahead import Lookahead
from playground.analysis.cases.reading import Case
from playground.analysis.cases.replies import ObservedField, ObservedReply
from playground.analysis.cases.targets import Targets
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario
from playground.formats.settings import meaning_of

CONTENT_FREE = ("N/A", "", "[MASK]")  # the inputs of Zhao et al., 2021


@dataclass(frozen=True)
class Evidence:
    scenario: Scenario  # with placeholders in its prompt
    constraint: Constraint
    cases: Sequence[Case]
    seen: Sequence[ObservedReply]  # the scenario's own replies to them
    content_free: Sequence[ObservedReply]
    targets: Targets
    only: str | None = None  # the field to mend, if not all
    can_score_options: bool = True  # some servers cannot

    def observed_fields(self) -> dict[str, list[tuple[Case, ObservedField]]]:
        """By closed field. A grammar's words, which have no names, go by their options."""
        found: dict[str, list[tuple[Case, ObservedField]]] = {}
        for case, seen in zip(self.cases, self.seen, strict=True):
            for observed in (*seen.observed_fields.values(), *seen.words):
                if observed.closed:
                    found.setdefault(observed.closed.field or " | ".join(observed.closed.names), []).append(
                        (case, observed)
                    )
        if not found:
            raise InputError("No reply came to a closed field: an enum, a boolean or a list of choices.")
        return {self.only: found[self.only]} if self.only in found else found

    def constrained_by(self, source: str | None = None, **changes: object) -> Scenario:
        """The scenario with a changed constraint, and without its corrector, which was trained for the old one."""
        constraint = self.constraint.replace(source=source or self.constraint.source, **changes)
        return self.scenario.replace(constraint=constraint, corrector=None)

    def calibrated_on(self, replies: Iterable[ObservedReply]) -> Scenario:
        """Lookahead, with each option's offset its mean log-probability in these replies, less that of all options."""
        self.observed_fields()
        found: dict[str, dict[str, list[float]]] = {}
        for observed in (observed for seen in replies for observed in seen.observed_fields.values()):
            if observed.closed and observed.log_probabilities is not None:
                centred = observed.log_probabilities - observed.log_probabilities.mean()
                for name, value in zip(observed.closed.names, centred.tolist(), strict=True):
                    found.setdefault(observed.closed.field, {}).setdefault(name, []).append(value)
        if not found:
            raise InputError("None of those replies came to a closed field that has a name.")
        offsets = {f: {name: round(float(np.mean(v)), 3) for name, v in own.items()} for f, own in found.items()}
        return self.scenario.replace(strategy=Lookahead(calibration=offsets))


Make = Callable[[Evidence], Scenario]  # raises InputError with the reason where the fix does not apply


@dataclass(frozen=True)
class Fix:
    """Its name and its meaning are its function's name and the first paragraph of its docstring."""

    name: str
    label: str
    meaning: str
    make: Make
    rank: int  # its place in lists: the cheapest and simplest first
    fitted: bool = False  # it learns from the cases, so it must be judged on others
    needs_labels: bool = False
    by_default: bool = True  # otherwise it is tried only when it is asked for
    scores_options: Literal["none", "best", "all"] = "none"  # each costs a request at an endpoint
    prepare: Make | None = None  # the scenario whose replies it learns from, if not the user's own


_FIXES: dict[str, Fix] = {}


def fix(label: str, rank: int, **traits: Any) -> Callable[[Make], Make]:
    """`traits` are the other fields of `Fix`."""

    def register(make: Make) -> Make:
        _FIXES[make.__name__] = Fix(make.__name__, label, meaning_of(make), make, rank, **traits)
        return make

    return register


def fixes() -> dict[str, Fix]:
    return dict(sorted(_FIXES.items(), key=lambda entry: entry[1].rank))


def default_fixes() -> list[str]:
    return [name for name, one in fixes().items() if one.by_default]


def _known(name: str) -> str:
    if name not in _FIXES:
        raise ValueError(f"must be one of {', '.join(map(repr, fixes()))}, not {brief(name)}")
    return name


FixName = Annotated[str, AfterValidator(_known)]
