"""A constraint as its author wrote it."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from playground.base import limits
from playground.base.formats import Format, text_up_to

ConstraintKind = Literal["lark", "json_schema", "regex", "choices", "gbnf"]
Whitespace = Literal["compact", "bounded", "free"]


class Constraint(Format):
    kind: ConstraintKind
    source: Annotated[str, text_up_to(limits.CONSTRAINT_CHARS)]
    whitespace: Whitespace = "bounded"

    @model_serializer(mode="wrap")
    def _whitespace_only_for_schemas(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = dump(self)
        if self.kind != "json_schema":
            del fields["whitespace"]
        return fields
