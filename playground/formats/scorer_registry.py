"""How a scorer describes itself, and the registry of all that are loaded. Best of N ranks its samples by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Samples:
    prompt: str
    texts: Sequence[str]
    totals: Sequence[float]  # the model's own log-probability of each
    lengths: Sequence[int]  # in tokens
    answers: Sequence[str | None]  # the part of each that `answer` names; None if it has none, or is not valid


@dataclass(frozen=True)
class Scoring:
    scores: Sequence[float]  # higher is better
    utilities: Sequence[Sequence[float]] | None = None  # of each sample against each, if the scores are their means


@dataclass(frozen=True, eq=False)
class Scorer:
    score: Callable[[Samples], Scoring]
    measure: str  # what its number is, as in "the best mean log-probability"
    reads_answers: bool = False
    scores_prefixes: bool = False  # it can rank replies that are still growing
    users_function: Callable[..., Any] | None = None


SCORERS: dict[str, Scorer] = {}


def scorer(measure: str, **traits: Any) -> Callable[[Function], Function]:
    """Register a built-in scorer under its function's name. `traits` are fields of `Scorer`."""

    def register(function: Function) -> Function:
        SCORERS[function.__name__] = Scorer(function, measure, **traits)
        return function

    return register
