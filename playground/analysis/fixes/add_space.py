"""After a colon or a word, a model writes a space first. Options that lack one lose nearly all their probability."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import InputError
from playground.constraints.closed_fields import REPLY
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario


@fix("Start the options with a space", rank=5)
def add_space(evidence: Evidence) -> Scenario:
    """Puts a space before each option, where that is what the model wanted to write."""
    options = [] if evidence.targets.is_json else evidence.targets.options(REPLY)
    if not options or all(option.startswith(" ") for option in options) or evidence.scenario.prefill:
        raise InputError("It is for a reply that is one of a few texts, which start with no space.")
    if sum(seen.wants_a_space for seen in evidence.seen) < len(evidence.seen) / 2:
        raise InputError("The model does not want a space there.")
    spaced = Constraint.read({"source": [f" {option.lstrip(' ')}" for option in options]})
    return evidence.constrained_by(spaced.source, kind=spaced.kind)
