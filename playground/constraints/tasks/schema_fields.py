"""Questions about a schema's fields, and the edits that the audit's fixes make."""

from typing import Any

from playground.constraints.compiled import SchemaField
from playground.constraints.json_source import Pointer
from playground.constraints.schema import fields, locations, traversal
from playground.constraints.source import Constraint
from playground.constraints.tasks.compiling import flat_schema


def without_extra_keys(constraint: Constraint) -> str:
    return locations.forbidding_extra_keys(flat_schema(constraint.text()))


def leaves_keys_open(constraint: Constraint) -> bool:
    objects = locations.open_objects(flat_schema(constraint.text()))
    return any(constraint.object_keys == "any" or not traversal.is_silent_on_other_keys(parts) for _, parts in objects)


def schema_fields(constraint: Constraint) -> list[SchemaField]:
    return fields.fields_of(flat_schema(constraint.text()))


def field_options(constraint: Constraint, pointer: Pointer) -> tuple[str, ...]:
    return fields.options_of(flat_schema(constraint.text()), pointer)


def field_allows(constraint: Constraint, pointer: Pointer, literals: list[str]) -> list[bool]:
    return fields.allows(flat_schema(constraint.text()), pointer, literals)


def with_option(constraint: Constraint, pointer: Pointer, option: Any) -> str:
    return fields.with_option(flat_schema(constraint.text()), pointer, option)


def with_key_order(constraint: Constraint, reply: str) -> str:
    return fields.with_key_order(flat_schema(constraint.text()), reply)


def with_nullable_keys_required(constraint: Constraint) -> str:
    return fields.with_nullable_keys_required(flat_schema(constraint.text()))


def with_reasoning_first(constraint: Constraint, name: str) -> str:
    return fields.with_reasoning_first(flat_schema(constraint.text()), name)
