"""Every interval: against the textbook where there is one, and by how often it holds a value known from brute force."""

import numpy as np
import pytest
from scipy import stats
from toy_coverage import TABLES, bias_coverage, compare_coverage, rates

from playground.analysis import intervals


@pytest.mark.parametrize(("hits", "count"), [(0, 12), (1, 2), (8, 10), (12, 12), (37, 200)])
def test_a_share_has_clopper_and_pearsons_interval(hits, count):
    expected = stats.binomtest(hits, count).proportion_ci(method="exact")
    assert intervals.of_mean([1] * hits + [0] * (count - hits)) == pytest.approx(tuple(expected), abs=1e-9)


def test_students_interval():
    assert intervals.student(range(10)) == pytest.approx(tuple(stats.ttest_1samp(range(10), 0).confidence_interval()))


# The thresholds are 95% less about two standard errors of so many trials.
@pytest.mark.parametrize("seeds", [2, 12, 40])
@pytest.mark.parametrize("table", TABLES)
def test_compares_intervals_hold_the_exact_value(table, seeds):
    held = rates(compare_coverage(TABLES[table], seeds, 150))
    assert set(held) == {"valid", "variety", "repetition", "logprob", "calls", "share"}
    assert min(held.values()) >= 0.915, held


def test_they_hold_over_questions_too():
    held = rates(compare_coverage(None, 4, 150, prompts=16))
    assert min(held.values()) >= 0.915, held


@pytest.mark.parametrize("evenness", [2, 0.15])
def test_estimated_shares_fit_in_one_and_their_intervals_hold_the_exact_value(evenness):
    held, sums, widths = bias_coverage(evenness, range(20))
    assert len(held) == 4 and min(rates(held).values()) >= 0.85, rates(held)
    assert np.mean([flag for flags in held.values() for flag in flags]) >= 0.94
    assert max(sums.values()) <= 1 + 1e-9
    assert np.median(widths) < 0.15  # an interval from 0 to 1 would hold anything
