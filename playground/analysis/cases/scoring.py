"""Whether an answer is the expected one. The field's type decides how they are compared."""

import datetime
import json
import re
import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from playground.base.numbers import readings

_CODE = re.compile(r"[+-]?0\d")  # with a leading zero it is no number: 007 is not 7
_DECIMAL = r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?"
_PLACEHOLDER = re.compile(r"[._?*\s]*|(?s:.*)…|<[^\d=].*>|\[.*\]|\{.*\}")
_TYPOGRAPHY = str.maketrans("‘’“”−", "''\"\"-")
_SYNONYMS = {
    "true": ("yes", "y", "1"),
    "false": ("no", "n", "0"),
    "null": ("none",),
    "yes": ("true",),
    "no": ("false",),
}


@dataclass(frozen=True)
class FieldType:
    types: tuple[str, ...] = ()  # JSON's; none where no schema says
    options: tuple[Any, ...] = ()
    format: str = ""  # date, time or date-time
    nullable: bool = False  # it may be null, or left out
    is_whole: bool = False
    item: "FieldType | None" = None
    members: dict[str, "FieldType"] = field(default_factory=dict)

    @property
    def is_text(self) -> bool:
        return {*self.types} <= {"string", "null"} and not self.format

    @property
    def is_set(self) -> bool:
        """A list of options, whose order means nothing."""
        return bool(self.item and self.item.options)


class AnyOf(list[Any]):
    """The acceptable answers, for a field that takes one."""


def alternatives(label: Any) -> list[Any]:
    return label if isinstance(label, AnyOf) else [label]


def as_text(value: Any) -> str:
    if isinstance(value, str | Decimal):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=float)


def folded(text: str) -> str:
    """Without differences of letter case, spacing or typography."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def key(value: Any, kind: FieldType) -> Hashable:
    """Equal for two values that are the same answer."""
    if not kind.types and isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        return frozenset((k, key(v, kind.members.get(k, FieldType()))) for k, v in value.items() if v is not None)
    if isinstance(value, list) or (value is None and "array" in kind.types):
        items = (key(item, kind.item or FieldType()) for item in value or ())
        return frozenset(items) if kind.is_set else tuple(items)
    if isinstance(value, str) and "number" in kind.types and re.fullmatch(_DECIMAL, value):
        return float(value) if "." in value else int(value)  # as Pydantic writes a Decimal
    if not isinstance(value, str) and kind.types:
        return as_text(value).encode() if isinstance(value, bool | None) else value  # or True would equal 1
    if kind.options and isinstance(value, str) and (meant := option_for(value, kind.options)):
        return as_text(meant[0])
    text = folded(as_text(value))
    return text if kind.types else _untyped(text)


def _untyped(text: str) -> Hashable:
    """With no schema to say, a number is a number however it is written, and a sentence's own marks do not count."""
    text = text.lstrip("\"'* ").rstrip("\"'*.! ") or text
    return text if (number := number_in(text)) is None else number


def is_right(label: Any, value: Any, kind: FieldType) -> bool:
    if not kind.types and isinstance(value, list) and isinstance(label, str) and not label.startswith("["):
        label = re.split("[,;]", label)
    if not kind.types and isinstance(own := key(label, kind), tuple) and key(value, kind) in own:
        return True  # a list of acceptable answers
    if kind.format and isinstance(value, str):
        return any(_is_same_moment(one, value, kind.format) for one in alternatives(label))
    return key(value, kind) in (key(one, kind) for one in alternatives(label))


def _is_same_moment(label: Any, value: str, form: str) -> bool:
    """A label with no time zone is compared with the reply's own clock."""
    day = "2000-01-01T" if form == "time" else ""
    with suppress(TypeError, ValueError):
        wanted, got = (datetime.datetime.fromisoformat(day + text.upper()) for text in (label, value))
        return wanted == (got if wanted.tzinfo else got.replace(tzinfo=None))
    return bool(label == value)


def number_in(text: str) -> Decimal | None:
    return None if _CODE.match(text) else next(iter(readings(text)), None)


def option_for(text: str, options: Sequence[Any]) -> list[Any]:
    """The option that a text means, if there is one. To the letter first, since two may differ only in case."""
    own, are_texts = folded(text), [isinstance(option, str) for option in options]
    tests = (
        lambda name: name == text,
        lambda name: name.strip() == text.strip(),
        lambda name: folded(name) == own,
        lambda name: folded(name).strip(' ."!') == own.strip(' ."!') != "",
        lambda name: own in _SYNONYMS.get(folded(name), ()),
    )
    named = sorted(zip(are_texts, map(as_text, options), options, strict=True), key=lambda entry: not entry[0])
    return next(([option] for is_meant in tests for _, name, option in named if is_meant(name)), [])


def is_missing_option(wanted: str, options: Sequence[str]) -> bool:
    """Not another spelling of one, a text that was cut short, or a placeholder such as `...` or `<intent>`."""
    return not _PLACEHOLDER.fullmatch(wanted.strip()) and not option_for(wanted, options)
