"""A setting describes itself in its annotation. Validation, controls, sweeps and the manual all read that."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from playground.base.validation import brief, check_range

Kind = Literal["number", "switch", "choice", "text", "model", "constraint", "tokens", "json"]


@dataclass(frozen=True)
class Slider:
    """The useful part of a number's range. The box beside the slider takes all of it."""

    low: float
    high: float
    step: float
    start: float | None = None  # the value when its stage is added on the page
    words: Mapping[float | None, str] = field(default_factory=dict, hash=False)  # shown in place of these values
    sweep: tuple[float, ...] = ()  # the values to suggest for a sweep, if an even spread will not do


@dataclass(frozen=True)
class Control:
    """For a setting with no slider: the control that its type does not imply, and its value when added."""

    kind: Kind
    start: Any = None
    choices: Callable[[], Iterable[Any]] | None = None  # for a choice among what is loaded


@dataclass(frozen=True)
class Setting:
    name: str
    label: str
    help: str
    kind: Kind
    default: Any
    start: Any  # the value when its stage is added on the page
    list_choices: Callable[[], Iterable[Any]]
    bounds: dict[str, Any]  # a number's, as `check_range` takes them
    slider: Slider | None

    @property
    def choices(self) -> tuple[Any, ...]:
        return tuple(self.list_choices())

    def check(self, value: Any) -> Any:
        """pydantic would take "1" or true for a number, and its message would give only one end of the range."""
        if self.kind == "switch" and not isinstance(value, bool):
            raise ValueError(f"must be true or false, not {brief(value)}")
        if self.kind == "number" and not value is self.default is None:
            return check_range(value, **self.bounds)
        return value


def meaning_of(algorithm: object) -> str:
    """The first paragraph of its docstring."""
    return " ".join((inspect.getdoc(algorithm) or "").split("\n\n")[0].split())


def describe_setting(name: str, info: FieldInfo) -> Setting:
    """Raises TypeError for a type that has no control."""
    given = next((note for note in info.metadata if isinstance(note, Slider | Control)), None)
    choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
    types = set(get_args(info.annotation) or [info.annotation]) - {type(None)}
    kind: Kind
    if isinstance(given, Control):
        kind = given.kind
    elif not types:
        raise TypeError("needs an annotation, such as float | None")
    elif isinstance(info.default, float) and not math.isfinite(info.default):
        raise TypeError(f"cannot default to {info.default}, which JSON cannot hold. Make it float | None = None")
    elif types == {bool} and info.default is None:
        raise TypeError("is a switch, so its default must be True or False")
    elif choices:
        kind = "choice"
    elif get_origin(info.annotation) in (None, Union, UnionType) and types in ({bool}, {str}):
        kind = "switch" if bool in types else "text"
    elif get_origin(info.annotation) in (None, Union, UnionType) and types <= {int, float}:
        kind = "number"
    else:
        raise TypeError("must be a float, an int, a bool, a str or a Literal")
    bounds = _bounds(info, whole=types == {int}) if kind == "number" else {}
    implied = _slider_over(info.default, **bounds) if bounds and not given else None
    return Setting(
        name=name,
        label=info.title or name.replace("_", " ").capitalize(),
        help=info.description or "",
        kind=kind,
        default=info.default,
        start=given.start if given and given.start is not None else info.default,
        list_choices=given.choices if isinstance(given, Control) and given.choices else lambda: choices,
        bounds=bounds,
        slider=given if isinstance(given, Slider) else implied,
    )


def _bounds(info: FieldInfo, whole: bool) -> dict[str, Any]:
    found = {
        name: value
        for note in info.metadata
        for name in ("ge", "gt", "le", "lt")
        if (value := getattr(note, name, None)) is not None
    }
    low, high = found.get("ge", found.get("gt", -math.inf)), found.get("le", found.get("lt", math.inf))
    return {"low": low, "high": high, "above": "gt" in found, "below": "lt" in found, "whole": whole}


def _slider_over(default: float | None, low: float, high: float, above: bool, below: bool, whole: bool) -> Slider:
    """About a hundred steps over the range or, where that has no end, over a span around the default."""
    span = max(10, 2 * abs(default or 0))
    low = low if math.isfinite(low) else min(0, 2 * (default or 0), high - span)
    high = high if math.isfinite(high) else max(low + span, span)
    step = 1 if whole else 10.0 ** math.floor(math.log10((high - low or 1) / 50))
    return Slider(low + step if above else low, high - step if below else high, step)
