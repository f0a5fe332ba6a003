"""Every example, lesson card and ready comparison of the first release gives what it gave then."""

import pytest
from released import cases, near, of_report, of_trace

import playground

# Caching and another processor move the logits by about 1e-5, and with them a cut deep in the tail by a token or two.
TOLERANCE = 2e-3


@pytest.mark.parametrize("case", cases("real"))
def test_it_is_as_released(case):
    if "trace" in case:
        assert of_trace(playground.run(case["trace"]["scenario"]).to_dict()) == near(case["trace"], TOLERANCE)
    else:
        assert of_report(playground.measure_bias(case["report"]["scenario"]).to_dict()) == near(
            case["report"], TOLERANCE
        )
