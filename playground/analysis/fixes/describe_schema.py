"""vLLM and llama.cpp do not show a schema to the model, so its descriptions do nothing unless the prompt has them."""

import re

from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario

_KINDS = {
    "lark": "follow this Lark grammar",
    "gbnf": "follow this GBNF grammar",
    "regex": "match this regex",
    "choices": "be one of these lines",
    "json_schema": "be JSON that fits this schema",
}


@fix("Put the schema in the prompt", rank=12, by_default=False)
def describe_schema(evidence: Evidence) -> Scenario:
    """Starts the prompt with the whole constraint, descriptions included."""
    if evidence.constraint.kind == "choices":
        raise InputError("For choices, that is the same as listing the options.")
    if (text := described(evidence.constraint)) in evidence.scenario.prompt:
        raise InputError("The prompt already has it.")
    return evidence.scenario.replace(prompt=text + evidence.scenario.prompt)


def described(constraint: Constraint) -> str:
    source = (
        sandbox.call("exporting.on_one_line", constraint) if constraint.kind == "json_schema" else constraint.text()
    )
    # A comment is the author's aside, and often gives the answer away.
    comment = {"lark": r"(?m)^\s*(//|#).*\n", "gbnf": r"(?m)^\s*#.*\n"}.get(constraint.kind)
    source = (re.sub(comment, "", source) if comment else source).strip("\n")
    return f"The answer must {_KINDS[constraint.kind]}:\n{source}\n\n"
