"""How a strategy describes itself, and the registry of all of them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import ValidationInfo, field_validator

from playground.base.errors import InputError
from playground.base.validation import Format, brief
from playground.constraints.closed_fields import Closed
from playground.formats.examples import Priors
from playground.formats.sampler_registry import Sampler
from playground.formats.sampling import Sampling
from playground.formats.settings import Kind, Setting, describe_setting

DEFAULT_STRATEGY = "sample"
STRATEGIES: dict[str, type[Strategy]] = {}


class Strategy(Format):
    """A subclass is a scenario's `strategy`: `kind` is its name, its fields its settings, its docstring its meaning.

    Its loop is a function beside it, registered with `playground.engine.run.decode`.
    """

    label: ClassVar[str]
    group: ClassVar[str] = "Others"  # its heading in the page's menu
    purpose: ClassVar[str] = ""  # its line there
    rank: ClassVar[int] = 99  # where it is listed
    stepwise: ClassVar[bool] = False  # it never takes a token back and can go on from any path, so it has a tree
    batches: ClassVar[bool] = False  # each round starts with `Run.next_logits`, so many runs can share a pass
    draws: ClassVar[bool] = True  # the seed matters
    drafts: ClassVar[bool] = (
        False  # it aims at plain sampling's replies in fewer calls, so it can be timed against that
    )
    rounds_are_tokens: ClassVar[bool] = False  # round n is about token n of the reply
    corrects_mask: ClassVar[bool] = False  # it changes how often each valid reply is sampled: see `weighted_plans`
    chooses_options: ClassVar[bool] = False  # at a closed field, among the whole options; an endpoint can do that too
    unused: ClassVar[str] = ""  # why `uses` leaves stages out; it ends the sentence "Top-k has no effect …"

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        STRATEGIES[cls.model_fields["kind"].default] = cls

    @classmethod
    @cache
    def settings(cls) -> dict[str, Setting]:
        return {name: describe_setting(name, info) for name, info in cls.model_fields.items() if name != "kind"}

    @field_validator("*", mode="before")
    @classmethod
    def _check(cls, value: Any, info: ValidationInfo) -> Any:
        setting = cls.settings().get(info.field_name or "")
        return setting.check(value) if setting else value

    def values_of(self, kind: Kind) -> dict[str, Any]:
        """Its settings of one kind, such as the other models that it needs."""
        return {name: getattr(self, name) for name, setting in self.settings().items() if setting.kind == kind}

    @classmethod
    def uses(cls, stage: Sampler) -> bool:
        return True

    @property
    def jumps(self) -> bool:
        """Whether it appends forced text without asking the model."""
        return False

    def calibration_of(self, closed: Closed) -> tuple[list[float], float]:
        """What to subtract from each option's log-probability, and what then multiplies them all."""
        return [0.0] * len(closed.names), 1

    def with_priors(self, priors: Priors) -> Self:
        """For a strategy that chooses among whole options."""
        return self

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        """A sentence for each of its own settings that can do nothing as things stand."""
        return []

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        """The arguments for the same strategy in `transformers.generate`, and a sentence on any difference."""
        raise InputError(f"transformers has no strategy like {self.label}.")


def strategies() -> dict[str, type[Strategy]]:
    return dict(sorted(STRATEGIES.items(), key=lambda entry: entry[1].rank))


def read_strategy(given: Any, context: Any = None) -> Any:
    if not isinstance(given, Mapping):
        return given  # a strategy already, or else its field gives the message
    if "kind" not in given:
        raise ValueError("needs a 'kind'")
    if not isinstance(given["kind"], str) or given["kind"] not in STRATEGIES:
        raise ValueError(f"has the kind {brief(given['kind'])}; it must be one of {', '.join(map(repr, strategies()))}")
    return STRATEGIES[given["kind"]].model_validate(given, context=context)
