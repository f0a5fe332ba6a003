"""Comparing texts and token paths."""

from __future__ import annotations

from collections.abc import Sequence


def shared_length(*sequences: Sequence[object]) -> int:
    """How many items from the start are the same in all of them."""
    columns = enumerate(zip(*sequences, strict=False))
    return next((n for n, items in columns if len(set(items)) > 1), min(map(len, sequences), default=0))
