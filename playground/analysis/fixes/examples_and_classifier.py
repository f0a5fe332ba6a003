"""Examples show a small model that null is an answer, but it still gives null too seldom.

A plain classifier soon learns which words go with which option, and so notices when none is there. The two are joined
as a product of experts (Hinton, 2002): an option's score is the sum of their log-probabilities.
"""

from dataclasses import replace

from playground.algorithms.strategies.lookahead import Lookahead
from playground.analysis.cases.scoring import alternatives, as_text, option_for
from playground.analysis.fixes.labelled_examples import labelled_examples
from playground.analysis.fixes.nearest_examples import SHOWN
from playground.analysis.fixes.registry import Evidence, fix
from playground.analysis.fixes.require_keys import with_keys_required
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import Frozen
from playground.formats.examples import Examples
from playground.formats.scenario import Scenario

_MODEL_WEIGHT = 0.5  # a small model is far too sure of itself


@fix(
    "Show the nearest labelled cases, and ask a classifier",
    rank=11,
    scores_options="best",
    fitted=True,
    needs_labels=True,
)
def examples_and_classifier(evidence: Evidence) -> Scenario:
    """Shows the nearest labelled cases, and weighs each option by a plain classifier. It is for fields with nulls."""
    options = {name: own for name in evidence.targets.names if (own := evidence.targets.options(name))}
    if not any(case.expected.get(name, "") is None for case in evidence.cases for name in options):
        raise InputError("It is for a closed field whose label is sometimes null.")
    scenario, pool = with_keys_required(evidence), []
    assert scenario.constraint
    required = replace(evidence, scenario=scenario, constraint=scenario.constraint)
    for case, example in labelled_examples(required, limits.EXAMPLES):
        texts = {name: as_text(alternatives(case.expected[name])[0]) for name in options if name in case.expected}
        labels = {name: option for name, text in texts.items() for option in option_for(text, options[name])[:1]}
        pool.append(example.replace(labels=Frozen(labels)))
    strategy = Lookahead(scales={name: _MODEL_WEIGHT for example in pool for name in example.labels or ()})
    return scenario.replace(examples=Examples(pool=tuple(pool), nearest=SHOWN), strategy=strategy)
