"""The stages. Each takes scores over the whole vocabulary and returns new ones, removed tokens at -inf.

Scores are logits: only `softmax` turns them into probabilities, so a stage that removes tokens
renormalises the rest for free. Every stage assumes that at least one token is still alive.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from playground.constraints.masks import Mask

Scores = NDArray[np.float64]


def softmax(scores: Scores) -> Scores:
    weights: Scores = np.exp(scores - scores.max())
    weights /= weights.sum()
    return weights


def log_softmax(scores: Scores) -> Scores:
    shifted: Scores = scores - scores.max()
    return shifted - float(np.log(np.exp(shifted).sum()))


def mask(scores: Scores, allowed: Mask) -> Scores:
    return np.where(allowed, scores, -np.inf)


def repetition_penalty(scores: Scores, seen: Sequence[int], penalty: float) -> Scores:
    """Make each token already seen less likely, once, however often it appeared."""
    tokens = np.unique(np.array(seen, dtype=int))
    result = scores.copy()
    # Dividing a negative score would raise it, so those are multiplied.
    result[tokens] = np.where(scores[tokens] < 0, scores[tokens] * penalty, scores[tokens] / penalty)
    return result


def count_penalties(scores: Scores, reply: Sequence[int], frequency: float, presence: float) -> Scores:
    """Subtract `frequency` for each use of a token in the reply, and `presence` if it was used at all."""
    tokens, counts = np.unique(np.array(reply, dtype=int), return_counts=True)
    result = scores.copy()
    result[tokens] -= frequency * counts + presence
    return result


def temperature(scores: Scores, value: float) -> Scores:
    """Below 1 sharpens the distribution and above 1 flattens it. 0 is greedy: the lowest id wins a tie."""
    if value == 0:
        return mask(scores, np.arange(len(scores)) == scores.argmax())
    return scores / max(value, 1e-100)  # anything smaller would overflow, to the same effect


def top_k(scores: Scores, k: int) -> Scores:
    """Keep the k best tokens, and any that tie with the last of them."""
    kth_best = np.sort(scores)[-min(k, len(scores))]
    return mask(scores, scores >= kth_best)


def top_p(scores: Scores, p: float) -> Scores:
    """Keep the fewest best tokens whose probabilities add up to at least p."""
    ascending = np.sort(scores)
    tail_length = int(np.sum(np.cumsum(softmax(ascending))[:-1] <= 1 - p))
    worst_kept = ascending[tail_length]
    keep = scores >= worst_kept
    # Among tokens tied at the cut, the lowest ids go first, as in transformers.
    tied_in_tail = int(np.sum(ascending[:tail_length] == worst_kept))
    keep[np.flatnonzero(scores == worst_kept)[:tied_in_tail]] = False
    return mask(scores, keep)


def min_p(scores: Scores, share: float) -> Scores:
    """Keep the tokens at least `share` times as likely as the best one."""
    probabilities = softmax(scores)
    return mask(scores, probabilities >= share * probabilities.max())


def surprisal_and_entropy(scores: Scores) -> tuple[Scores, float]:
    """In nats, for tokens that are all alive. The entropy is the mean surprisal."""
    surprisal = -log_softmax(scores)
    return surprisal, float(np.sum(np.exp(-surprisal) * surprisal))


def typical(scores: Scores, p: float) -> Scores:
    """Keep the tokens whose surprisal is nearest the entropy, until their probabilities add up to p."""
    alive = np.flatnonzero(scores > -np.inf)
    surprisal, entropy = surprisal_and_entropy(scores[alive])
    probabilities, distance = np.exp(-surprisal), np.abs(surprisal - entropy)

    nearest_first = np.argsort(distance)
    last = int(np.sum(np.cumsum(probabilities[nearest_first])[:-1] < p))
    keep = np.zeros(len(scores), dtype=bool)
    keep[alive] = distance <= distance[nearest_first[last]]
    return mask(scores, keep)
