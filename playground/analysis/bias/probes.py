"""Write down each draw of the estimate as its share of the masses that a report needs."""

from __future__ import annotations

import math
from dataclasses import dataclass

from playground.analysis.bias.estimate import Draw
from playground.analysis.bias.search import Leaf, Search


@dataclass(frozen=True)
class Probe:
    leaf: Leaf  # the very path that it took, with that path's exact masses
    model: float  # its share of the estimate of each mass
    masked: float
    valid: bool
    cut_off: bool
    reached: float  # like `model`, up to the first complete text and before any end token


def as_probes(search: Search, draws: list[Draw]) -> list[Probe]:
    probes = []
    for draw in draws:
        prefix, attempt, steps = draw.prefix, draw.attempt, _steps_to_a_complete_text(search, draw)
        masked = prefix.masked * attempt.probability / (math.prod(attempt.kept) or 1)
        probes.append(
            Probe(
                Leaf(attempt.path, prefix.model * attempt.probability, masked),
                model=draw.weight() / len(draws) if attempt.valid else 0.0,
                masked=draw.masked_weight() / len(draws),
                valid=bool(attempt.valid),
                cut_off=attempt.cut_off,
                reached=0.0 if steps is None else draw.weight(steps) / len(draws),
            )
        )
    return probes


def _steps_to_a_complete_text(search: Search, draw: Draw) -> int | None:
    """Past the child. None if it never got to one, or if the search had already counted one on its way."""
    start, attempt = len(draw.prefix.path) + 1, draw.attempt
    if any(search.prefixes[attempt.path[:length]].complete for length in range(start)):
        return None
    steps = range(len(attempt.kept) - 1)
    return next((n for n in steps if search.lookup.is_complete(attempt.path[: start + n])), None)
