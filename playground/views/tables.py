"""A table of plain values, which a CSV file and a DataFrame are both made from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    columns: dict[str, type]  # `object` for JSON values of any type
    rows: list[dict[str, Any]]  # a value that is not known is None, or left out


def bounds_columns(name: str) -> dict[str, type]:
    return {f"{name}_low": float, f"{name}_high": float}


def bounds(name: str, limits: tuple[float, float] | None) -> dict[str, float]:
    return dict(zip(bounds_columns(name), limits, strict=True)) if limits else {}
