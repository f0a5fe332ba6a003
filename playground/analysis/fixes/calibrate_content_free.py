"""Contextual calibration (Zhao et al., 2021): what the model answers to no input at all is its bias."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.formats.scenario import Scenario


@fix("Lookahead, calibrated on empty inputs", rank=1, scores_options="all", by_default=False)
def calibrate_content_free(evidence: Evidence) -> Scenario:
    """Subtracts each option's log-probability for an input that is empty, N/A or [MASK]."""
    return evidence.calibrated_on(evidence.content_free)
