"""Few-shot prompting with examples that are chosen for each input. formats/examples.py does the choosing."""

from playground.algorithms.strategies.lookahead import Lookahead
from playground.analysis.fixes.labelled_examples import labelled_examples
from playground.analysis.fixes.registry import Evidence, fix
from playground.base import limits
from playground.formats.examples import Examples
from playground.formats.scenario import Scenario

SHOWN = 5


@fix("Show the nearest labelled cases", rank=10, scores_options="best", fitted=True, needs_labels=True)
def nearest_examples(evidence: Evidence) -> Scenario:
    """Puts the five labelled cases most like the input before it, and chooses among whole options."""
    pool = tuple(example for _, example in labelled_examples(evidence, limits.EXAMPLES))
    scenario = evidence.scenario.replace(examples=Examples(pool=pool, nearest=SHOWN))
    has_options = any(observed.closed for seen in evidence.seen for observed in seen.observed_fields.values())
    # Any calibration was measured with no examples.
    looks_ahead = has_options and evidence.can_score_options and scenario.strategy.batches
    return scenario.replace(strategy=Lookahead()) if looks_ahead else scenario
