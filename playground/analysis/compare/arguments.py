"""The arguments of `playground.compare`, in the forms that Python gives them."""

import difflib
import os
from collections.abc import Iterable, Mapping
from itertools import islice
from string import ascii_uppercase
from typing import Any

from playground.analysis.compare.experiment import Sweep, sweepable
from playground.base import files, limits
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.formats.scenario import Scenario


def named_variants(given: Any) -> dict[str, Any]:
    """Those of a list are called A, B and so on. A lone scenario or request is a list of one."""
    given = [given] if _is_one_variant(given) else given
    if not isinstance(given, Iterable) or isinstance(given, bytes):
        raise InputError(f"variants must be a list of scenarios, or a dict of them by name, not {brief(given)}.")
    named = dict(given) if isinstance(given, Mapping) else dict(zip(ascii_uppercase, given, strict=False))
    if not 1 <= len(named) <= limits.VARIANTS:
        size = f"over {limits.VARIANTS}" if named else "none"
        raise InputError(f"variants must hold from 1 to {limits.VARIANTS} scenarios, and holds {size}.", "variants")
    for name in named:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A variant's name must be a text that is not empty, not {brief(name)}.", "variants")
    return named


def _is_one_variant(given: Any) -> bool:
    if isinstance(given, Mapping):
        return any(key in given and not isinstance(given[key], Mapping | Scenario) for key in ("prompt", "messages"))
    return isinstance(given, Scenario | str)


def read_sweep(given: Any, variants: int) -> Sweep | None:
    """From `{setting: values}`."""
    if given is None:
        return None
    if not isinstance(given, Mapping) or len(given) != 1:
        raise InputError(f'sweep must be one setting and its values, as in {{"top_p": [0.5, 1]}}, not {brief(given)}.')
    if variants > 1:
        raise InputError(f"A sweep takes one variant, and there are {variants}.", "sweep")
    [(setting, values)] = given.items()
    if setting not in (known := [name for group in sweepable().values() for name in group]):
        close = [name for name in known if name.endswith(f".{setting}")] or difflib.get_close_matches(
            str(setting), known, n=1
        )
        hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else f"It takes {', '.join(known)}."
        raise InputError(f"sweep has no setting {brief(setting)}. {hint}", "sweep")
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, Iterable) or isinstance(values, str | bytes | Mapping):
        raise InputError(f"The values of {setting} must be a list of numbers, not {brief(values)}.", "sweep")
    numbers = [value.item() if hasattr(value, "item") and not value.ndim else value for value in islice(values, 1000)]
    return Sweep(setting=setting, values=tuple(numbers))


def questions_from(given: Any) -> Any:
    """A text of one line with no `=>` can hold no answer, so it is a path."""
    is_path = isinstance(given, str) and given.strip() and "\n" not in given and "=>" not in given
    if is_path or isinstance(given, os.PathLike):
        return files.read_bytes(os.fspath(given))
    return "" if given is None else given
