"""What every result offers a notebook: HTML, a DataFrame and a short repr."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from pydantic import AfterValidator

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

_T = TypeVar("_T")
_FIRST, _LAST = 8, 2


class NotebookViews(Protocol):
    """The package `views/notebook`, which the layers that hold results may not import."""

    def html(self, result: Any) -> str: ...
    def frame(self, result: Any, table: str | None) -> DataFrame: ...
    def figure(self, result: Any, which: Any, dark: bool) -> Figure: ...


class Displayable:
    """List it ahead of `Record`, whose repr has every field."""

    load_views: ClassVar[Callable[[], NotebookViews]]  # `playground/__init__.py` sets it

    def _repr_html_(self) -> str:
        return Displayable.load_views().html(self)

    def to_frame(self, table: str | None = None) -> DataFrame:
        """Its main table, or the one that is named, as a pandas DataFrame. docs/notebooks.md lists them."""
        return Displayable.load_views().frame(self, table)

    def __str__(self) -> str:
        return repr(self)


class ShortList(list[_T]):
    """A list whose repr leaves out the middle."""

    def __repr__(self) -> str:
        if (hidden := len(self) - _FIRST - _LAST) < 2:
            return super().__repr__()
        return f"[{', '.join([*map(repr, self[:_FIRST]), f'… {hidden:,} more', *map(repr, self[-_LAST:])])}]"


ABRIDGED = AfterValidator(lambda items: ShortList(items))


def short_repr(name: str, /, **fields: Any) -> str:
    """Fields that are None are left out."""
    return f"{name}({', '.join(f'{key}={_short(value)}' for key, value in fields.items() if value is not None)})"


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else value[:59] + "…")
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value[:4]))}{', …' if len(value) > 4 else ''}]"
    return repr(value)
