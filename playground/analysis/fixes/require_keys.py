"""A model that may leave a key out often does, and once it is past a key, the mask does not let it come back."""

from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.constraints.closed_fields import schema_fields
from playground.formats.scenario import Scenario


@fix("Require every key", rank=7)
def require_keys(evidence: Evidence) -> Scenario:
    """Requires each key that can be null, so that the model writes null and does not skip it."""
    if (scenario := with_keys_required(evidence)) == evidence.scenario:
        raise InputError("No key that can be null may be left out.")
    return scenario


def with_keys_required(evidence: Evidence) -> Scenario:
    if not any(one.is_optional and "null" in one.types for one in schema_fields(evidence.constraint)):
        return evidence.scenario
    return evidence.constrained_by(sandbox.call("schema_fields.with_nullable_keys_required", evidence.constraint))
