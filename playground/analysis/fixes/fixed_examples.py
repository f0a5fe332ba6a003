"""Few-shot prompting (Brown et al., 2020). The examples never change, so a plain request can hold them."""

from playground.analysis.cases.scoring import alternatives, as_text
from playground.analysis.fixes.labelled_examples import labelled_examples
from playground.analysis.fixes.registry import Evidence, fix
from playground.base import limits
from playground.formats.examples import Examples
from playground.formats.scenario import Scenario

_FEWEST, _MOST = 4, 20


@fix("Show one example of each option", rank=9, fitted=True, needs_labels=True)
def fixed_examples(evidence: Evidence) -> Scenario:
    """Adds labelled cases as earlier turns of the chat, until every option has been shown, null included."""
    candidates, targets = labelled_examples(evidence, limits.EXAMPLES), evidence.targets
    shows = [
        {
            (name, as_text(one) if kind.options or kind.is_set or one is None else "")
            for name, label in case.expected.items()
            for kind in [targets.type_of(name)]
            for one in (label or [None] if kind.is_set else alternatives(label)[:1])
        }
        for case, _ in candidates
    ]
    unseen, left, chosen = set().union(*shows), list(range(len(candidates))), list[int]()
    while left and len(chosen) < _MOST and (unseen or len(chosen) < min(_FEWEST, len(candidates) - 1)):
        left.remove(best := max(left, key=lambda place: len(shows[place] & unseen)))
        unseen, chosen = unseen - shows[best], [*chosen, best]
    scenario = evidence.scenario.replace(examples=Examples(pool=tuple(candidates[place][1] for place in chosen)))
    return scenario.with_examples_written() if scenario.chat else scenario
