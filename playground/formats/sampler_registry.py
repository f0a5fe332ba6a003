"""How a sampler describes itself, and the registry of all that are loaded.

A sampler is a function: scores in, scores out, removed tokens at minus infinity. Its name is its stage's, its
docstring's first paragraph is its meaning, and each parameter after `context` is a key of `sampling`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from pydantic import BeforeValidator, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from playground.base.errors import InputError
from playground.formats.detection import Detection
from playground.formats.settings import Setting, describe_setting, meaning_of

Function = TypeVar("Function", bound=Callable[..., Any])
Role = Literal[
    "constraint",  # removes what the constraint forbids
    "ban",  # may remove some tokens, whatever the scores are
    "penalty",  # moves some tokens' scores, each by itself
    "steer",  # moves every token's score, by something that the scores do not hold
    "scale",  # sharpens or flattens, and keeps the ranks
    "tail",  # cuts the tail, and never the best token
    "cut",  # may cut the best token
    "user",  # a user's sampler, which may do anything
]

MASK = "mask"
# Every scenario's order names these, and by default runs them in this order.
DEFAULT_ORDER = ("penalties", MASK, "temperature", "top_k", "top_p", "min_p", "typical")


@dataclass(eq=False)
class Sampler:
    """The functions among its fields take the scenario's `Sampling`, unless they say otherwise."""

    name: str
    label: str
    meaning: str
    function: Callable[..., Any]
    settings: dict[str, Setting]
    reader: TypeAdapter[Any]  # of its settings
    role: Role = "user"
    engine: str = ""  # the engine whose names, defaults and meaning it has
    switches: tuple[str, ...] = ()  # the settings that turn it on, if not all of them do
    # Where no order names it, it follows the last of `after`, or else comes just before `before`, or else comes last.
    after: tuple[str, ...] = ()
    before: str = ""
    is_first: bool = False  # in place of those two
    monotone: bool = False  # it needs only the scores, and more probability in the tail can only keep more tokens
    is_random: bool = False  # it uses `context.rng`
    leaves_one: Callable[[Any], bool] = lambda _settings: False
    replaces: Callable[[Sampler], bool] | None = None  # picks the stages that do not run while it is on
    replaced_reason: str = ""  # for those stages, it ends the sentence "Top-k has no effect …"
    # From its `StageResult`, the next stage's `Context.candidate_count`.
    candidate_count: Callable[[Any], int] = lambda result: result.candidate_count
    processor: str = ""  # the name of transformers' logits processor for it
    processor_arguments: Callable[[Any], str] | None = None  # from the `Decoder`, if not just the first setting
    # From the `Decoder`, one with another prompt or model. Its logits come with each pass: see `Context.second_logits`.
    second: Callable[[Any], Any] | None = None
    detect: Callable[..., Detection] | None = None  # from tokens, the vocabulary and the `Sampling`, its mark on a text
    remark: Callable[[Any], str] = lambda _scenario: ""  # on a setting of its own that cannot do what was meant
    explain: Callable[[Any], Any] | None = None  # see `explains`
    explains_when_off: bool = False

    @property
    def short_name(self) -> str:
        """The label as it is written in the middle of a sentence."""
        if self.role == "constraint":
            return "grammar"
        return self.label if self.label.isupper() else self.label.lower()

    def is_turned_on_by(self, values: dict[str, Any]) -> bool:
        return any(
            key in values and values[key] != self.settings[key].default for key in self.switches or self.settings
        )


SAMPLERS: dict[str, Sampler] = {}


def sampler(label: str, role: Role, **traits: Any) -> Callable[[Function], Function]:
    """Register a built-in sampler. `traits` are fields of `Sampler`."""
    return partial(register, label=label, role=role, **traits)


def register(function: Function, **traits: Any) -> Function:
    """A user's own sampler may be registered again, as when a notebook's cell is run twice."""
    name = getattr(function, "__name__", "")
    if not inspect.isfunction(function) or not name.isidentifier():
        raise InputError("A sampler must be a function with a name, made with def.")
    if name == "orders" or (name in SAMPLERS and SAMPLERS[name].role != "user"):
        raise InputError(f"The sampler {name!r} has the name of a built-in stage. Give it another.")
    try:
        settings, reader = _settings_of(function)
    except (TypeError, NameError) as error:
        raise InputError(f"The sampler {name!r} cannot be used: {error}.") from None
    if not settings and "role" not in traits:
        raise InputError(f"The sampler {name!r} needs a setting after `context`, with a default that leaves it off.")
    for key in settings:
        if key in ("order", "keys") or ((owner := owner_of(key)) and owner.name != name):
            raise InputError(f"The sampler {name!r} has the setting {key!r}, which `sampling` has already. Rename it.")
    traits = {"label": name.replace("_", " ").strip().capitalize(), **traits}
    SAMPLERS[name] = Sampler(
        name, meaning=meaning_of(function), function=function, settings=settings, reader=reader, **traits
    )
    return function


def _settings_of(function: Callable[..., Any]) -> tuple[dict[str, Setting], TypeAdapter[Any]]:
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < 2 or any(p.default is not p.empty or p.kind > p.POSITIONAL_OR_KEYWORD for p in parameters[:2]):
        raise TypeError("its first two parameters must be `scores` and `context`")
    hints, settings, checked = get_type_hints(function, include_extras=True), {}, dict[str, Any]()
    for parameter in parameters[2:]:
        name = parameter.name
        if parameter.default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"its setting {name!r} needs a default that leaves it off")
        info = FieldInfo.from_annotated_attribute(hints.get(name, type(parameter.default)), parameter.default)
        try:
            settings[name] = describe_setting(name, info)
            checked[name] = Annotated[info.rebuild_annotation(), BeforeValidator(settings[name].check)]
            TypeAdapter(checked[name]).validate_python(info.default)
        except TypeError as error:
            raise TypeError(f"its setting {name!r} {error}") from None
        except ValidationError:
            raise TypeError(f"the default of its setting {name!r} does not fit its own annotation") from None
    return settings, TypeAdapter(TypedDict("Settings", checked, total=False))  # type: ignore[operator]


def owner_of(key: str) -> Sampler | None:
    """The sampler that has this setting."""
    return next((known for known in SAMPLERS.values() if key in known.settings), None)


def sampler_named(name: str) -> Sampler:
    """A stored trace can name a sampler that is not loaded here. It is then known by its name alone."""
    return SAMPLERS.get(name) or _absent(name)


@lru_cache(maxsize=64)
def _absent(name: str) -> Sampler:
    return Sampler(name, name, "A sampler that is not loaded here.", lambda: None, {}, TypeAdapter(dict))


def with_stages(order: Sequence[str], names: Iterable[str]) -> tuple[str, ...]:
    """The order, with each of `names` that it lacks at that stage's own place."""
    result, missing = list(order), set(names) - set(order)
    for new in (known for known in SAMPLERS.values() if known.name in missing):
        followed = [result.index(name) + 1 for name in new.after if name in result]
        place = max(followed) if followed else result.index(new.before) if new.before else len(result)
        result.insert(0 if new.is_first else place, new.name)
    return tuple(result)
