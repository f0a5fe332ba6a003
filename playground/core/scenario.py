"""A scenario is the whole input: the example, the saved file and the API's argument."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

from pydantic import (
    Field,
    StrictBool,
    field_validator,
)

from playground.base import limits
from playground.base.formats import Format, Text, Version, between, text_up_to
from playground.base.tokens import TokenId
from playground.constraints.source import Constraint
from playground.model.registry import DEFAULT_MODEL

StageName = Literal["penalties", "mask", "temperature", "top_k", "top_p", "min_p", "typical"]
STAGES: tuple[StageName, ...] = get_args(StageName)
STAGE_SETTINGS: dict[StageName, tuple[str, ...]] = {
    "penalties": ("repetition_penalty", "frequency_penalty", "presence_penalty"),
    "mask": (),
    "temperature": ("temperature",),
    "top_k": ("top_k",),
    "top_p": ("top_p",),
    "min_p": ("min_p",),
    "typical": ("typical_p",),
}


class Sampling(Format):
    """The sampler chain. Every default leaves its stage off."""

    temperature: Annotated[float, between(0, 100)] = 1.0
    top_k: Annotated[int, between(0, 10**9, whole=True)] = 0
    top_p: Annotated[float, between(0, 1)] = 1.0
    min_p: Annotated[float, between(0, 1)] = 0.0
    typical_p: Annotated[float, between(0, 1, above=True)] = 1.0
    repetition_penalty: Annotated[float, between(0.01, 100)] = 1.0
    frequency_penalty: Annotated[float, between(-100, 100)] = 0.0
    presence_penalty: Annotated[float, between(-100, 100)] = 0.0
    order: tuple[StageName, ...] = STAGES

    @field_validator("order")
    @classmethod
    def _each_stage_once(cls, order: tuple[StageName, ...]) -> tuple[StageName, ...]:
        if sorted(order) != sorted(STAGES):
            raise ValueError(f"must name each of these stages once: {', '.join(STAGES)}")
        return order

    def for_beam_search(self) -> Sampling:
        """Beam search draws nothing, so of the chain it applies only the penalties and the mask."""
        return Sampling(order=self.order, **{name: getattr(self, name) for name in STAGE_SETTINGS["penalties"]})

    def is_on(self, stage: StageName) -> bool:
        """Whether any setting of this stage differs from its default. The mask has no setting."""
        return any(getattr(self, name) != _OFF[name] for name in STAGE_SETTINGS[stage])


_OFF = Sampling().to_dict()


class Sample(Format):
    kind: Literal["sample"] = "sample"
    jump_forward: StrictBool = Field(default=False, exclude_if=lambda on: not on)


class Beam(Format):
    kind: Literal["beam"] = "beam"
    width: Annotated[int, between(1, limits.BEAM_WIDTH, whole=True)] = 4
    length_penalty: Annotated[float, between(-10, 10)] = 1.0
    renormalise: StrictBool = Field(default=False, exclude_if=lambda on: not on)


class BestOfN(Format):
    kind: Literal["best_of_n"] = "best_of_n"
    n: Annotated[int, between(1, limits.BEST_OF, whole=True)] = 8
    score: Literal["mean", "total"] = "mean"
    validator: Constraint | None = None


class Speculative(Format):
    kind: Literal["speculative"] = "speculative"
    draft_model: Annotated[str, text_up_to(1000)] = DEFAULT_MODEL
    k: Annotated[int, between(1, limits.DRAFT_TOKENS, whole=True)] = 5


class Scenario(Format):
    """One decoding experiment. docs/api.md describes each field."""

    version: Version = 1
    model: Annotated[str, text_up_to(1000)] = DEFAULT_MODEL
    prompt: Text
    chat: StrictBool = False
    prefill: Text = ""
    path: tuple[TokenId, ...] = Field(default=(), max_length=limits.MAX_TOKENS)
    constraint: Constraint | None = None
    sampling: Sampling = Sampling()
    strategy: Sample | Beam | BestOfN | Speculative = Field(default=Sample(), discriminator="kind")
    max_tokens: Annotated[int, between(1, limits.MAX_TOKENS, whole=True)] = 64
    seed: Annotated[int, between(0, limits.SEED, whole=True)] = 0
