"""Estimate what the search left unexplored, by importance sampling.

Each probe starts at a random unexplored child and finishes by masked sampling. Its weight, the product
of the masses that its masks kept, is an unbiased estimate of the valid mass below that child.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from playground.algorithms.corrections.common.attempt import Attempt, finish
from playground.algorithms.corrections.masking import masked
from playground.analysis.bias.search import Leaf, Search
from playground.base import limits

_BATCH = 32
_FIRST_NUMBER = 10**9  # keeps these draws apart from those of the methods that they will judge


@dataclass(frozen=True)
class Probe:
    leaf: Leaf  # the very path that it took, with that path's exact masses
    model: float  # its share of the estimate of each mass
    masked: float
    valid: bool
    cut_off: bool
    reached: float  # like `model`, up to the first complete text and before any end token


def probe_frontier(search: Search, count: int) -> Generator[None, None, list[Probe]]:
    lookup = search.lookup
    frontier = [prefix for prefix in search.prefixes.values() if all(prefix.unexplored())]
    if not frontier:
        return []
    masses = np.array([prefix.unexplored() for prefix in frontier])
    chances = (masses / masses.sum(axis=0)).mean(axis=1)  # half by each mass, so that both estimates are good
    picks = np.random.default_rng([lookup.decoder.scenario.seed, 2]).choice(len(frontier), count, p=chances)

    probes: list[Probe] = []
    out_of_budget = lookup.distinct_positions + limits.METHOD_PREFIXES
    for first in range(0, count, _BATCH):
        if lookup.distinct_positions >= out_of_budget:
            break
        batch = picks[first : first + _BATCH]
        attempts: list[Attempt] = []
        for index, options in zip(batch, lookup([frontier[index].path for index in batch]), strict=True):
            prefix = frontier[index]
            attempt = Attempt(_FIRST_NUMBER + first + len(attempts), prefix.path)
            done = [*prefix.children[: prefix.explored], *lookup.decoder.vocabulary.end_tokens]
            weights = np.where(np.isin(options.tokens, done), 0, options.probabilities)
            attempt.add(lookup, options, lookup.pick(weights, attempt.number, len(attempt.path)))
            attempts.append(attempt)
        yield from finish(lookup, attempts, masked)

        for index, attempt in zip(batch, attempts, strict=True):
            prefix, (model, masked_mass) = frontier[index], masses[index] / chances[index]
            path_masses = prefix.model * attempt.probability, prefix.masked * attempt.probability
            leaf = Leaf(attempt.path, path_masses[0], path_masses[1] / (math.prod(attempt.kept) or 1))
            later = attempt.kept[1:]
            ends = (n for n in range(len(later)) if lookup.is_complete(attempt.path[: len(prefix.path) + 1 + n]))
            already = any(search.prefixes[prefix.path[:n]].complete for n in range(len(prefix.path) + 1))
            steps = None if already else next(ends, None)
            reached = 0.0 if steps is None else model * math.prod(later[:steps])
            weight = model * math.prod(later) * bool(attempt.valid)
            probes.append(Probe(leaf, weight, masked_mass, bool(attempt.valid), attempt.cut_off, reached))
    made = len(probes)
    return [replace(p, model=p.model / made, masked=p.masked / made, reached=p.reached / made) for p in probes]
