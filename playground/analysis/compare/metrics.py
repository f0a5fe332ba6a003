"""What can be counted over many runs, each with a 95% interval."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from playground.analysis.compare.runs import Result
from playground.base.tokens import Tokens

Z = 1.96
METRICS = {
    "right": ("right answers", "The share of replies whose answer is the expected one."),
    "valid": ("valid", "The share of replies that satisfy the constraint or validator."),
    "distinct": (
        "distinct 2-grams",
        "Different token pairs ÷ all token pairs, over all replies. Higher is more varied.",
    ),
    "repetition": ("repetition", "The share of a reply's 4-token runs that came earlier in it."),
    "logprob": ("mean log-probability", "The model's own, for each token. Nearer 0 is more predictable."),
    "calls": ("model calls", "What one reply costs."),
}


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None  # None from a single run


def wilson(share: float, count: int) -> Estimate:
    middle = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return Estimate(
        share, (max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))) if count > 1 else None
    )


def _student(count: int) -> float:
    """The 97.5% point of Student's t for `count` values: tabulated for few, else by its expansion in 1/df."""
    freedom = count - 1
    expansion = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    return {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}.get(freedom, expansion)


def _around(value: float, error: float, count: int, low: float, high: float) -> Estimate:
    half = _student(count) * error
    return Estimate(value, (max(low, value - half), min(high, value + half)))


def mean(values: Sequence[float], low: float = -math.inf, high: float = math.inf) -> Estimate:
    if len(values) == 1:
        return Estimate(values[0], None)
    return _around(fmean(values), stdev(values) / math.sqrt(len(values)), len(values), low, high)


def ngrams(tokens: Tokens, size: int) -> list[Tokens]:
    return [tokens[start : start + size] for start in range(len(tokens) - size + 1)]


def repeated(tokens: Tokens) -> list[bool]:
    """For each 4-token run, whether it came earlier."""
    first: dict[Tokens, int] = {}
    return [first.setdefault(gram, index) < index for index, gram in enumerate(ngrams(tokens, 4))]


def in_loop(tokens: Tokens) -> list[bool]:
    """For each token, whether it is part of such a run."""
    flags = repeated(tokens)
    return [any(flags[max(0, index - 3) : index + 1]) for index in range(len(tokens))]


def _distinct(groups: Sequence[Sequence[Result]]) -> Estimate:
    """Not a mean over runs, so its error comes from leaving out one group at a time (the jackknife)."""
    own = [Counter(gram for run in group for gram in ngrams(run.tokens, 2)) for group in groups]
    pooled = sum(own, Counter[Tokens]())
    value = len(pooled) / (pooled.total() or 1)
    if len(groups) == 1:
        return Estimate(value, None)
    without = [len(pooled - counts) / ((pooled.total() - counts.total()) or 1) for counts in own]
    return _around(value, stdev(without) * (len(groups) - 1) / math.sqrt(len(groups)), len(groups), 0, 1)


def summarise(groups: Sequence[Sequence[Result]], right: Sequence[float] = ()) -> dict[str, Estimate]:
    """A group is one independent unit: a seed's run or, with many prompts, all the runs of one prompt."""

    def each(measure: Callable[[Result], float]) -> list[float]:
        return [fmean(map(measure, group)) for group in groups]

    found = {"right": wilson(fmean(right), len(right))} if right else {}
    if groups[0][0].valid is not None:
        found["valid"] = wilson(fmean(each(lambda run: bool(run.valid))), len(groups))
    return found | {
        "distinct": _distinct(groups),
        "repetition": mean(each(lambda run: fmean(repeated(run.tokens) or [0])), 0, 1),
        "logprob": mean(each(lambda run: run.total / max(1, len(run.tokens))), high=0),
        "calls": mean(each(lambda run: run.calls), low=0),
    }
