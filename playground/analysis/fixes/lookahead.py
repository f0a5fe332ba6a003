"""For a field that its first token decides wrongly."""

from playground.algorithms.strategies.lookahead import Lookahead
from playground.analysis.fixes.registry import Evidence, fix
from playground.formats.scenario import Scenario


@fix("Lookahead", rank=0, scores_options="best")
def lookahead(evidence: Evidence) -> Scenario:
    """Chooses among whole options, and not by their first token."""
    evidence.observed_fields()
    return evidence.scenario.replace(strategy=Lookahead())
