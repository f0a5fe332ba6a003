"""Scores are logits over the whole vocabulary, with removed tokens at minus infinity.

Only `softmax` turns them into probabilities, so a stage that removes tokens renormalises the rest for free.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from playground.constraints.masks import Mask

Scores = NDArray[np.float64]
_UNDERFLOW = -700.0


def softmax(scores: Scores) -> Scores:
    weights: Scores = scores - scores.max()
    # This is exp(weights), but exp is several times slower where its result underflows to 0.
    is_nonzero = weights >= _UNDERFLOW
    np.exp(np.maximum(weights, _UNDERFLOW, out=weights), out=weights)
    weights *= is_nonzero
    weights /= weights.sum()
    return weights


def log_softmax(scores: Scores) -> Scores:
    shifted: Scores = scores - scores.max()
    return shifted - float(np.log(np.exp(shifted).sum()))


def keep(scores: Scores, wanted: Mask) -> Scores:
    return np.where(wanted, scores, -np.inf)


def keep_best(scores: Scores, count: int) -> Scores:
    """Keep exactly `count` tokens. Among tokens tied at the cut, the lowest ids are removed, as in transformers."""
    worst_kept = np.partition(scores, -count)[-count]
    wanted = scores >= worst_kept
    too_many = int(wanted.sum()) - count
    wanted[np.flatnonzero(scores == worst_kept)[:too_many]] = False
    return keep(scores, wanted)


def remove(scores: Scores, tokens: Iterable[int]) -> Scores:
    result = scores.copy()
    result[list(tokens)] = -np.inf
    return result


def alive(scores: Scores) -> Mask:
    return scores > -np.inf


def is_dead(scores: Scores) -> bool:
    """Whether no token is left."""
    return bool(scores.max() == -np.inf)


def from_weights(weights: Scores) -> Scores:
    """Scores whose probabilities are in proportion to the weights."""
    with np.errstate(divide="ignore"):
        return np.log(weights)


def probabilities_or_zeros(scores: Scores) -> Scores:
    return np.zeros(len(scores)) if is_dead(scores) else softmax(scores)


def entropy(scores: Scores) -> float:
    """The mean surprisal, in nats."""
    surprisal = -log_softmax(scores[alive(scores)])
    return float(np.sum(np.exp(-surprisal) * surprisal))


def best(scores: Scores, count: int) -> list[int]:
    """The best tokens still alive, best first; the lower id on a tie."""
    # The count-th best of every 16th token is a lower bound on the cut, so only the tokens above it are sorted.
    thinned = np.sort(scores[::16])
    floor = thinned[-count] if count <= len(thinned) else -np.inf
    tokens = np.flatnonzero(scores >= floor if floor > -np.inf else scores > floor)
    return [int(token) for token in tokens[np.argsort(-scores[tokens], kind="stable")[:count]]]
