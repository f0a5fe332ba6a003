"""Add the search's leaves and probes up into each outcome's probability, with its bounds and its error."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from playground.algorithms.corrections.smc import effective_size
from playground.analysis.bias.probes import Probe
from playground.analysis.bias.report import Outcome, Precision
from playground.analysis.bias.search import Leaf, Search

TIGHT = 0.01  # bounds this close need no estimate
_ENOUGH_PROBES = 5


@dataclass
class _Tally:
    leaves: list[Leaf] = field(default_factory=list)  # found by the search
    others: dict[tuple[int, ...], Leaf] = field(default_factory=dict)  # met by chance, by a probe or a method
    probes: list[Probe] = field(default_factory=list)


class Truth:
    def __init__(self, search: Search, probes: list[Probe]) -> None:
        self.search, self.probes = search, probes
        self.exact = search.exact
        self.found = sum(leaf.model for leaf in search.leaves)
        self.valid_mass = self.found + sum(probe.model for probe in probes)
        self.dead_end_mass = search.dead_end_mass + sum(p.masked for p in probes if not p.valid and not p.cut_off)
        self.effective_probes = effective_size(np.array([probe.model for probe in probes]))
        self._open: defaultdict[bytes, np.typing.NDArray[np.float64]] = defaultdict(lambda: np.zeros(2))
        for prefix in search.prefixes.values():
            if not prefix.exhausted:
                self._open[search.lookup.data(prefix.path)] += prefix.unexplored()
        self.unexplored = sum(self._open.values(), np.zeros(2))

    @property
    def precision(self) -> Precision:
        return "exact" if self.exact else "estimated" if self.probes else "bounded"

    def is_tight(self) -> bool:
        model, masked = self.unexplored
        return bool(model <= TIGHT * (self.found + model) and masked <= TIGHT)

    def outcomes(self, group_of: Callable[[str], str] | None = None, met: Iterable[Leaf] = ()) -> list[Outcome]:
        """One for each text, or for each group of texts. `met` adds replies that a method sampled."""
        tallies: defaultdict[str, _Tally] = defaultdict(_Tally)

        def tally(leaf: Leaf) -> _Tally:
            text = self.search.lookup.text(leaf.path)
            return tallies[group_of(text) if group_of else text]

        for leaf in self.search.leaves:
            tally(leaf).leaves.append(leaf)
        for probe in self.probes:
            if probe.valid:
                tally(probe.leaf).probes.append(probe)
        for leaf in [*(probe.leaf for probe in self.probes if probe.valid), *met]:
            if leaf.path[:-1] not in self.search.prefixes:
                tally(leaf).others[leaf.path] = leaf
        found = [self._outcome(name, entry, grouped=bool(group_of)) for name, entry in tallies.items()]
        return sorted(found, key=lambda outcome: -max(outcome.probability.values()))

    def _outcome(self, name: str, tally: _Tally, grouped: bool) -> Outcome:
        model, masked = sum(leaf.model for leaf in tally.leaves), sum(leaf.masked for leaf in tally.leaves)
        if self.exact:
            return Outcome(text=name, probability={"true": model / self.valid_mass, "masked": masked})

        # At worst all the unexplored mass goes to others. At best, all that could lead here does.
        data = name.encode()
        starts = [data[:length] for length in range(len(data) + 1)]
        could = self.unexplored if grouped else sum((self._open[s] for s in starts if s in self._open), np.zeros(2))
        bounds = {
            "true": (_ratio(model, self.found + self.unexplored[0]), _ratio(model + could[0], self.found + could[0])),
            "masked": (masked, min(1.0, masked + float(could[1]))),
        }
        # A probe stands for many replies. That suits a group, or a text that many probes hit; for a
        # rare text, the exact mass of the paths that were met is far nearer.
        pooled = len(tally.probes) >= (1 if grouped else _ENOUGH_PROBES)
        extra: Iterable[Probe | Leaf] = tally.probes if pooled else list(tally.others.values())
        model, masked = model + sum(more.model for more in extra), masked + sum(more.masked for more in extra)
        point = {"true": _ratio(model, self.valid_mass), "masked": masked}
        point = {key: min(max(value, bounds[key][0]), bounds[key][1]) for key, value in point.items()}
        error = self._errors(point, tally.probes if pooled else [], grouped) if self.probes else None
        return Outcome(text=name, probability=point, bounds=bounds, error=error)

    def _errors(self, point: dict[str, float], own: list[Probe], grouped: bool) -> dict[str, float]:
        """Standard errors, the true one by the delta method for a ratio."""
        mine = {id(probe) for probe in own}
        hit = np.array([id(probe) in mine for probe in self.probes])
        weights = np.array([probe.model for probe in self.probes]) / (self.valid_mass or 1)
        masked = np.array([probe.masked for probe in self.probes])
        errors = [
            float(np.std(terms)) * math.sqrt(len(terms)) for terms in (weights * (hit - point["true"]), masked * hit)
        ]
        if grouped:
            # When a few probes carry the weight, their spread says too little. Count them as that few coin flips.
            flips = self.effective_probes
            share = (point["true"] * flips + 1) / (flips + 2)
            errors[0] = max(errors[0], float(weights.sum()) * math.sqrt(share * (1 - share) / (flips + 2)))
        return {"true": errors[0], "masked": errors[1]}


def _ratio(part: float, whole: float) -> float:
    return min(1.0, float(part / whole)) if whole else 0.0


def divergences(sampled: Mapping[str, float], true: Mapping[str, float]) -> tuple[float | None, float | None]:
    """KL(sampled ‖ true) in nats and the total variation, over the outcomes listed and one for all the rest."""
    pairs = [(sampled.get(name, 0.0), value) for name, value in true.items()]
    rest = (1 - sum(share for share, _ in pairs), 1 - sum(true.values()))
    if min(rest) > 1e-9:
        pairs.append(rest)
    pairs = [(share, value) for share, value in pairs if value > 0]
    totals = sum(share for share, _ in pairs), sum(value for _, value in pairs)
    if not totals[0]:
        return None, None
    pairs = [(share / totals[0], value / totals[1]) for share, value in pairs]
    kl = sum(share * math.log(share / value) for share, value in pairs if share)
    return max(kl, 0.0), sum(abs(share - value) for share, value in pairs) / 2
