"""Plain masking, the baseline: draw each token from the allowed ones, in the model's proportions."""

from __future__ import annotations

from playground.algorithms.corrections.common.attempt import Attempt, Method, in_batches
from playground.algorithms.corrections.common.lookup import Lookup, Options
from playground.core.scores import Scores


def masked(_attempt: Attempt, options: Options) -> Scores:
    return options.probabilities


def masking(lookup: Lookup) -> Method:
    return in_batches(lookup, masked)
