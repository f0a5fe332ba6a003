"""A model can use only what it has already written, so an answer that comes first gets no thought."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.base import limits
from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.formats.scenario import Scenario


@fix("Put a reasoning field first", rank=13, by_default=False)
def reason_first(evidence: Evidence) -> Scenario:
    """Makes a short text called reasoning the first field of the schema."""
    if evidence.constraint.kind != "json_schema":
        raise InputError("Only a JSON Schema has fields to add to.")
    scenario = evidence.constrained_by(
        sandbox.call("schema_fields.with_reasoning_first", evidence.constraint, "reasoning")
    )
    max_tokens = min(limits.MAX_TOKENS, scenario.max_tokens + limits.REASONING_CHARS)
    return scenario.replace(prefill="", path=(), max_tokens=max_tokens)
