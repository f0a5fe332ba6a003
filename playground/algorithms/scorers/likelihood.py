"""Rank samples by the model's own log-probability. The total favours short replies; the mean does not."""

from playground.formats.scorer_registry import Samples, Scoring, scorer


@scorer("mean log-probability", scores_prefixes=True)
def mean(samples: Samples) -> Scoring:
    return Scoring([total / max(1, length) for total, length in zip(samples.totals, samples.lengths, strict=True)])


@scorer("total log-probability", scores_prefixes=True)
def total(samples: Samples) -> Scoring:
    return Scoring(samples.totals)
