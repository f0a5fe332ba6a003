"""A scenario is the whole input: the example, the saved file and the API's argument."""

from __future__ import annotations

from typing import Annotated

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    StrictBool,
)

from playground.base import limits
from playground.base.formats import Format, Text, Version, between, text_up_to
from playground.base.tokens import TokenId
from playground.constraints.source import Constraint
from playground.core.sampling import Sampling
from playground.core.strategy import DEFAULT_STRATEGY, Strategy, read_strategy
from playground.model.registry import DEFAULT_MODEL


class Scenario(Format):
    """One decoding experiment. docs/api.md describes each field."""

    version: Version = 1
    model: Annotated[str, text_up_to(1000)] = DEFAULT_MODEL
    prompt: Text
    chat: StrictBool = False
    prefill: Text = ""
    path: tuple[TokenId, ...] = Field(default=(), max_length=limits.MAX_TOKENS)
    constraint: Constraint | None = None
    constraint_off: Constraint | None = Field(default=None, exclude_if=lambda kept: kept is None)  # never applied
    sampling: Sampling = Field(default_factory=lambda: Sampling.read({}))
    strategy: Annotated[SerializeAsAny[Strategy], BeforeValidator(read_strategy)] = Field(
        default_factory=lambda: read_strategy({"kind": DEFAULT_STRATEGY})
    )
    max_tokens: Annotated[int, between(1, limits.MAX_TOKENS, whole=True)] = 64
    seed: Annotated[int, between(0, limits.SEED, whole=True)] = 0

    def model_names(self) -> list[str]:
        """Its own model, then any that its strategy needs."""
        return [self.model, *self.strategy.values_of("model").values()]

    def chain(self) -> Sampling:
        """The stages that its strategy applies."""
        return self.sampling.only(self.strategy.uses) if self.strategy.unused else self.sampling
