"""Which answers to trust: the lowest confidence above which the error rate is shown to be acceptable.

The method is Learn then Test (Angelopoulos et al., 2021). Take the answers from the most confident down. At a fixed
series of sizes, test whether the error among that many is under the limit, by an exact binomial test, and stop at the
first test that fails. Since the series is fixed beforehand, the chance of a false promise stays at 5% in all.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from playground.analysis.audit.report import Trust
from playground.analysis.audit.statistics import LEVEL

_FIRST_SHARE = 0.1  # with many cases, the first test takes this share of them, or one mistake would end the search
_WIDEST_GAP = 0.01  # between a threshold and the least confident answer that it was tested on
_MOST_NEEDED = 20  # times the labels that there are


def fewest_labels(max_error: float) -> int:
    """With no mistake among them."""
    return math.ceil(math.log(LEVEL) / math.log1p(-max_error))


def _passes(errors: float, size: int, max_error: float) -> bool:
    from scipy.special import bdtr

    return bool(bdtr(errors, size, max_error) <= LEVEL)


def _sizes(count: int, max_error: float) -> Iterator[int]:
    """Each is the least that allows one more mistake than the one before. The last is all the answers."""
    from scipy.special import bdtr

    errors = 0
    for size in range(1, count + 1):
        if bdtr(errors, size, max_error) <= LEVEL:
            errors += 1
            if _FIRST_SHARE * count <= size < count:
                yield size
    yield count


def _ranked(confidences: Sequence[float], right: Sequence[bool]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The confidences from the highest down, and the mistakes so far."""
    order = np.argsort(-np.array(confidences), kind="stable")
    return np.array(confidences)[order], np.cumsum(~np.array(right)[order])


def trust(confidences: Sequence[float], right: Sequence[bool], max_error: float) -> Trust | None:
    ranked, errors, found = *_ranked(confidences, right), None
    for size in _sizes(len(ranked), max_error):
        size = int((ranked >= ranked[size - 1]).sum())  # a threshold cannot part a tie
        if not _passes(errors[size - 1], size, max_error):
            break
        threshold = _round_number_in_gap(float(ranked[size - 1]), float(ranked[size:].max(initial=-1)))
        found = Trust(threshold=threshold, coverage=size / len(ranked), error=errors[size - 1] / size)
    return found


def _round_number_in_gap(lowest_trusted: float, highest_left: float) -> float:
    """It is clear of both, since a batch and a single run differ in the last digits of a probability."""
    floor = max(highest_left, lowest_trusted - _WIDEST_GAP, 0)
    middles = (round((floor + lowest_trusted) / 2, digits) for digits in range(1, 17))
    margin = (lowest_trusted - floor) / 4
    return next((one for one in middles if floor + margin < one < lowest_trusted - margin), lowest_trusted)


def labels_needed(confidences: Sequence[float], right: Sequence[bool], max_error: float) -> int | None:
    """About how many more like these would give a threshold. None if even the surest are too often wrong."""
    _, errors = _ranked(confidences, right)
    count = len(errors)
    most = max(_MOST_NEEDED * count, fewest_labels(max_error) * 10)
    for total in np.unique(np.geomspace(count + 1, most, 60).round().astype(int)).tolist():
        size = next(_sizes(total, max_error))
        known = max(math.ceil(size * count / total), min(count, 10))  # the top one or two would say nothing
        if _passes(math.ceil(errors[known - 1] / known * size), size, max_error):
            return int(total) - count
    return None


def error_by_coverage(confidences: Sequence[float], right: Sequence[bool]) -> list[tuple[float, float]]:
    """For each threshold, the share of the answers that it keeps, and the error among them."""
    ranked, errors = _ranked(confidences, right)
    sizes = [*(np.flatnonzero(np.diff(ranked)) + 1).tolist(), len(ranked)]
    return [(size / len(ranked), float(errors[size - 1] / size)) for size in sizes]


def reliability(confidences: Sequence[float], right: Sequence[bool], bins: int = 5) -> list[tuple[float, float, int]]:
    """For each band of confidence with answers: their mean confidence, the share that is right, and their number."""
    own, marks = np.array(confidences), np.array(right)
    bands = [np.minimum(own * bins, bins - 1).astype(int) == band for band in range(bins)]
    return [(float(own[band].mean()), float(marks[band].mean()), int(band.sum())) for band in bands if band.any()]
