"""For a model that invents keys, which a schema allows unless it says otherwise."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.formats.scenario import Scenario


@fix("Forbid extra keys", rank=6)
def forbid_extra_keys(evidence: Evidence) -> Scenario:
    """Sets additionalProperties to false on each object that leaves it out."""
    if evidence.constraint.kind != "json_schema":
        raise InputError("Only a JSON Schema has extra keys to forbid.")
    if not sandbox.call("schema_fields.leaves_keys_open", evidence.constraint):
        raise InputError("The schema already forbids them.")
    return evidence.constrained_by(sandbox.call("schema_fields.without_extra_keys", evidence.constraint))
