"""A scenario's `sampling`: the settings of every sampler that is loaded, and the order of their stages."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import dropwhile
from typing import Any, Self

from pydantic import ConfigDict, TypeAdapter, ValidationInfo, model_validator

from playground.base.validation import Format, brief, unknown_key
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS, Sampler, owner_of, sampler_named, with_stages

_ORDER = TypeAdapter(dict[str, tuple[str, ...]])  # under its key, so that an error names it
HOW_TO_LOAD = "Load its file with --samplers FOLDER, or import it in Python"


class Sampling(Format):
    """Each setting is an attribute. Every default leaves its stage off."""

    model_config = ConfigDict(extra="allow")

    order: tuple[str, ...] = DEFAULT_ORDER

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any, info: ValidationInfo) -> Any:
        """Check the settings and complete the order. It overrides `Format`'s check, since samplers add keys."""
        if not isinstance(given, Mapping):
            return given
        order = _completed(_ORDER.validate_python({"order": given.get("order", DEFAULT_ORDER)})["order"])

        defaults = {key: setting.default for sampler in SAMPLERS.values() for key, setting in sampler.settings.items()}
        values = {key: value for key, value in given.items() if key != "order"}
        # A record of a run is only read, so it may name samplers that are not loaded here.
        if not getattr((info.context or {}).get("reading"), "holds_a_past_run", False):
            _check_loaded(order, values, defaults)
        for sampler in SAMPLERS.values():
            if own := {key: values[key] for key in sampler.settings if key in values}:
                values |= sampler.reader.validate_python(own)

        changed = {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}
        order = with_stages(order, [sampler.name for sampler in SAMPLERS.values() if sampler.is_turned_on_by(changed)])
        return (
            {key: defaults[key] for name in order for key in sampler_named(name).settings} | changed | {"order": order}
        )

    def __getattr__(self, name: str) -> Any:
        if owner := owner_of(name):
            return self.values_for(owner)[name]
        return super().__getattr__(name)  # type: ignore[misc]

    def __hash__(self) -> int:
        return hash((self.order, frozenset(map(repr, (self.model_extra or {}).items()))))

    def replace(self, **changes: Any) -> Self:
        return self.read({**dict(self), **changes})

    def check_loaded(self) -> None:
        """Raise if a sampler is not loaded. Settings read from a stored trace have not been checked for that."""
        self.read(dict(self))

    def values_for(self, sampler: Sampler) -> dict[str, Any]:
        listed = self.model_extra or {}
        return {key: listed.get(key, setting.default) for key, setting in sampler.settings.items()}

    def models(self) -> dict[str, str]:
        """The other models that its stages name, by setting."""
        settings = (one for name in self.order for one in sampler_named(name).settings.values() if one.kind == "model")
        return {one.name: name for one in settings if (name := getattr(self, one.name))}

    def is_on(self, stage: str) -> bool:
        """Whether its settings turn it on. A stage with no settings, such as the mask, is always on."""
        sampler = sampler_named(stage)
        return not sampler.settings or sampler.is_turned_on_by(self.model_extra or {})

    def replaced(self) -> dict[str, Sampler]:
        """The stages that are kept from running, each with the stage that does so."""
        stages = [sampler_named(name) for name in self.order]
        rules = {stage: stage.replaces for stage in stages if stage.replaces and self.is_on(stage.name)}
        # A stage that is itself replaced replaces nothing.
        rules = {owner: rule for owner, rule in rules.items() if not any(other(owner) for other in rules.values())}
        return {stage.name: owner for owner, rule in rules.items() for stage in stages if rule(stage)}

    def running(self, masked: bool = True) -> list[Sampler]:
        """The stages that do something, in order."""
        replaced = self.replaced()
        on = [sampler_named(name) for name in self.order if name not in replaced and self.is_on(name)]
        return [sampler for sampler in on if masked or sampler.role != "constraint"]

    def greedy_stage(self) -> str | None:
        """The stage that hands everything to the best token, if there is one."""
        return next(
            (sampler.name for sampler in self.running() if sampler.role == "scale" and sampler.leaves_one(self)), None
        )

    def after_greedy(self) -> list[Sampler]:
        """The stages that are given just one token."""
        greedy = self.greedy_stage()
        return list(dropwhile(lambda sampler: sampler.name != greedy, self.running()))[1:]

    def is_deterministic(self) -> bool:
        return self.greedy_stage() is not None and not any(sampler.is_random for sampler in self.running())

    def only(self, wanted: Callable[[Sampler], bool]) -> Sampling:
        """These settings, with only the wanted stages on."""
        kept = [sampler for sampler in map(sampler_named, self.order) if wanted(sampler)]
        values = {key: value for sampler in kept for key, value in self.values_for(sampler).items()}
        order = [name for name in self.order if name in DEFAULT_ORDER or sampler_named(name) in kept]
        return self.read(values | {"order": order})


def _completed(named: Sequence[str]) -> tuple[str, ...]:
    """The named stages take each other's places in the default order, and the rest keep theirs."""
    if twice := [name for name, count in Counter(named).items() if count > 1]:
        raise ValueError(f"has an order that names {brief(twice[0])} more than once")
    default, following = dict.fromkeys([*with_stages(DEFAULT_ORDER, named), *named]), iter(named)
    return tuple(next(following) if name in named else name for name in default)


def _check_loaded(order: Sequence[str], values: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name in order:
        if name not in SAMPLERS:
            close = difflib.get_close_matches(name, SAMPLERS, n=1, cutoff=0.75)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise ValueError(f"needs the sampler {brief(name)}, which is not loaded here. {hint}{HOW_TO_LOAD}")
    for key in values:
        if key not in defaults:
            cause = unknown_key(key, [*defaults, "order"])
            raise ValueError(f"{cause}{'' if cause.endswith('?') else '.'} Is it a sampler's own? {HOW_TO_LOAD}")
