"""What can be counted over many runs, each with a 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from playground.analysis import intervals
from playground.analysis.compare.runs import Result
from playground.analysis.compare.variety import dissimilarities
from playground.base.tokens import Tokens

METRICS = {
    "right": ("right answers", "The share of replies whose answer is the expected one."),
    "valid": ("valid", "The share of replies that satisfy the constraint or validator."),
    "variety": ("variety", "The share of token pairs that two replies to one prompt do not have in common."),
    "repetition": ("repetition", "The share of a reply's 4-token runs that came earlier in it."),
    "logprob": ("mean log-probability", "The model's own, for each token. Nearer 0 is more predictable."),
    "calls": ("model calls", "What one reply costs."),
}


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: intervals.Interval | None  # None from a single run, and for a figure that is certain


def ngrams(tokens: Tokens, size: int) -> list[Tokens]:
    return [tokens[start : start + size] for start in range(len(tokens) - size + 1)]


def repeated(tokens: Tokens) -> list[bool]:
    """For each 4-token run, whether it came earlier."""
    first: dict[Tokens, int] = {}
    return [first.setdefault(gram, index) < index for index, gram in enumerate(ngrams(tokens, 4))]


def repetition(tokens: Tokens) -> float:
    return fmean(repeated(tokens) or [0])


def in_loop(tokens: Tokens) -> list[bool]:
    """For each token, whether it is part of such a run."""
    flags = repeated(tokens)
    return [any(flags[max(0, index - 3) : index + 1]) for index in range(len(tokens))]


@dataclass(frozen=True)
class Batch:
    """One variant's runs, prompt after prompt, with as many seeds for each."""

    runs: Sequence[Result]
    prompts: int
    deterministic: bool
    most_tokens: int
    vocabulary_size: int

    def share(self, values: Sequence[float]) -> Estimate:
        """The mean of a figure from 0 to 1, given for each run."""
        return _bounded(self._units(values))

    def metrics(self) -> dict[str, Estimate]:
        found = {}
        if self.runs[0].valid is not None:
            found["valid"] = self.share([bool(run.valid) for run in self.runs])
        if any(run.text and not run.tokens and run.calls is None for run in self.runs):  # bare text
            return found
        if variety := self._variety():
            found["variety"] = variety
        found["repetition"] = self.share([repetition(run.tokens) for run in self.runs])
        if all(run.total is not None for run in self.runs):
            found["logprob"] = self._logprob()
        return found | ({} if self.runs[0].calls is None else {"calls": self._calls()})

    def _units(self, values: Sequence[float]) -> list[float]:
        """The independent draws: the runs of a lone prompt, or else each prompt's mean."""
        table = np.reshape(np.array(values, dtype=float), (self.prompts, -1))
        return list((table[0] if self.prompts == 1 else table.mean(axis=1)).tolist())

    def _variety(self) -> Estimate | None:
        seeds = len(self.runs) // self.prompts
        if seeds == 1:  # no two replies to compare, unless they are bound to be the same
            return Estimate(0.0, None) if self.deterministic else None
        replies = [run.tokens for run in self.runs]
        each = [dissimilarities(replies[start : start + seeds]) for start in range(0, len(replies), seeds)]
        if self.prompts > 1:
            return _bounded(list(map(fmean, each)))
        # The pairs overlap. Their mean is at least as steady as that of seeds ÷ 2 separate ones (Hoeffding, 1948).
        value = fmean(each[0])
        return Estimate(value, intervals.from_moments(value, float(np.var(each[0])), seeds // 2))

    def _logprob(self) -> Estimate:
        lengths = [max(1, len(run.tokens)) for run in self.runs]
        units = self._units([(run.total or 0) / length for run, length in zip(self.runs, lengths, strict=True)])
        # It has no floor. Allow for a reply that falls below the worst seen by their spread, by one token picked
        # blindly, or by a lone token so rare that this many draws could miss it.
        worse = max(float(np.std(units)), math.log(self.vocabulary_size) / fmean(lengths), math.log(len(units) + 1))
        return _open_ended(units, (min(units) - worse, 0), (-math.inf, 0))

    def _calls(self) -> Estimate:
        units = self._units(calls := [run.calls or 0 for run in self.runs])
        if max(calls) <= self.most_tokens:
            return _bounded(units, self.most_tokens)
        return _open_ended(units, (0, 2 * max(units)), (0, math.inf))  # it makes several calls for a token


def _bounded(units: Sequence[float], high: float = 1) -> Estimate:
    return Estimate(fmean(units), intervals.of_mean(units, 0, high) if len(units) > 1 else None)


def _open_ended(units: Sequence[float], likely: intervals.Interval, possible: intervals.Interval) -> Estimate:
    """The `likely` range is a guess from the draws, which very few draws make badly. Student's t covers that case."""
    if len(units) == 1:
        return Estimate(units[0], None)
    ends = [*intervals.of_mean(units, *likely), *intervals.student(units)]
    return Estimate(fmean(units), (max(min(ends), possible[0]), min(max(ends), possible[1])))
