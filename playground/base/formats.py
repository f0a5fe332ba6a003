"""What every input format shares: strict fields, and errors that name the key and its range."""

from __future__ import annotations

import difflib
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from playground.base import limits
from playground.base.errors import InputError


def between(low: float, high: float, *, above: bool = False, whole: bool = False) -> BeforeValidator:
    """A number from `low` (excluded if `above`) to `high`."""
    kind = "a whole number" if whole else "a number"
    allowed = f"{kind} above {low} and at most {high}" if above else f"{kind} from {low} to {high}"

    def check(value: Any) -> Any:
        is_number = hasattr(value, "__float__") and not isinstance(value, bool)
        if not is_number or not low <= value <= high or (above and value == low) or (whole and value % 1):
            raise ValueError(f"must be {allowed}, not {_brief(value)}")
        return value

    return BeforeValidator(check)


def text_up_to(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"has {len(text):,} characters; the limit is {limit:,}")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"holds half of a surrogate pair at character {error.start + 1}") from None
        return text

    return AfterValidator(check)


def _version_one(version: Any) -> Any:
    if not isinstance(version, int | float) or isinstance(version, bool):
        raise ValueError(f"must be the number 1, not {_brief(version)}")
    if version != 1:
        raise ValueError(f"is {_brief(version)}, but this release reads version 1; a newer one needs an upgrade")
    return version


Version = Annotated[int, BeforeValidator(_version_one)]
Text = Annotated[str, text_up_to(limits.TEXT_CHARS)]


class Record(BaseModel):
    """An immutable value that goes to plain JSON and back."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, value: Any) -> Self:
        """An instance from what `to_dict` gave; an instance passes through."""
        try:
            return cls.model_validate(value, context={"reading": cls})
        except ValidationError as error:
            raise explain_error(error) from None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Format(Record):
    """A record that people write, and so one that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid")

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise explain_error(error) from None

    # Tells pydantic that this __init__ adds nothing, so that nested records keep their full error path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, value: Any) -> Any:
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"it takes {', '.join(cls.model_fields)}"
                raise ValueError(f"has an unknown key {_brief(key)}; {hint}")
        return value


def _brief(value: Any) -> str:
    text = "empty" if value is None else repr(value)
    return text if len(text) <= 60 else text[:60] + "…"


def explain_error(error: ValidationError) -> InputError:
    first = error.errors()[0]
    field = ".".join(str(part) for part in first["loc"])
    context = first.get("ctx", {})
    match first["type"]:
        case "value_error":
            cause = str(context["error"])
        case "missing":
            cause = "is required"
        case "union_tag_invalid":
            cause = f"has the kind {_brief(context['tag'])}; it must be one of {context['expected_tags']}"
        case "union_tag_not_found":
            cause = "needs a 'kind'"
        case "model_type" | "model_attributes_type" | "dict_type":
            cause = f"must be a JSON object, not {_brief(first['input'])}"
        case _:
            rule = first["msg"].replace("Input should", "must").replace("valid tuple", "list")
            cause = f"{rule}, not {_brief(first['input'])}"
    subject = field or f"The {error.title.lower()}"
    return InputError(f"{subject} {cause}{'' if cause.endswith('?') else '.'}", field=field or None)
