"""Batch calibration (Zhou et al., 2023). It needs no labels, but works against an option that really is common."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import InputError
from playground.formats.scenario import Scenario

_FEWEST = 4


@fix("Lookahead, calibrated on the inputs", rank=2, scores_options="all", fitted=True)
def calibrate_on_inputs(evidence: Evidence) -> Scenario:
    """Subtracts each option's mean log-probability over your inputs (batch calibration)."""
    if len(evidence.seen) < _FEWEST:
        raise InputError("It needs several inputs to average over.")
    return evidence.calibrated_on(evidence.seen)
