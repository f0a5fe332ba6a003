"""A free draft, then a constrained copy (arXiv 2603.03305): the model answers in its own words before the mask."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.base import limits
from playground.base.errors import InputError
from playground.constraints.language import language_of
from playground.formats.scenario import Scenario


@fix("Put a free draft first", rank=14, by_default=False)
def draft_first(evidence: Evidence) -> Scenario:
    """Leaves the reply's first line free, and constrains the answer on the next."""
    if evidence.constraint.after:
        raise InputError("The reply already starts with free text.")
    # A model seldom starts a line with a space, so options that have one need a word before them.
    first_bytes, _ = language_of(evidence.constraint).next_bytes(b"")
    marker = "\nAnswer:" if first_bytes == [ord(" ")] else "\n"
    scenario = evidence.constrained_by(after=marker, free_tokens=limits.DRAFT_STEPS)
    max_tokens = min(limits.MAX_TOKENS, scenario.max_tokens + limits.DRAFT_STEPS + len(marker))
    return scenario.replace(prefill="", path=(), max_tokens=max_tokens)
