"""Sum the search's finished replies and the probes into each outcome's probability, with bounds and an interval."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from playground.algorithms.corrections.smc import effective_size
from playground.analysis import intervals
from playground.analysis.bias.probes import Probe
from playground.analysis.bias.report import Outcome, Precision
from playground.analysis.bias.search import Leaf, Search

TIGHT = 0.01  # bounds this close need no estimate
_ENOUGH_PROBES = 5
_FEW_EFFECTIVE = 10
_UNSEEN = 3  # the model's weights have a long tail: a probe that did not come may be this many times the heaviest
_KEYS = ("true", "masked")
Pair = np.typing.NDArray[np.float64]  # the model's mass, and masked sampling's


@dataclass
class _Tally:
    leaves: list[Leaf] = field(default_factory=list)  # found by the search
    others: dict[tuple[int, ...], Leaf] = field(default_factory=dict)  # met by chance, by a probe or a method
    probes: list[Probe] = field(default_factory=list)

    def beyond_the_search(self, grouped: bool) -> Pair:
        """A probe stands for many replies. That suits a group, or a text that many probes hit; for a rare text,
        the exact mass of the paths that were met is far nearer."""
        is_pooled = len(self.probes) >= (1 if grouped else _ENOUGH_PROBES)
        return _masses(self.probes if is_pooled else self.others.values())


def _masses(parts: Iterable[Leaf | Probe]) -> Pair:
    return np.array([(part.model, part.masked) for part in parts]).reshape(-1, 2).sum(axis=0)  # type: ignore[no-any-return]


class Truth:
    def __init__(self, search: Search, probes: list[Probe]) -> None:
        self.search, self.probes = search, probes
        self.exact = search.exact
        self.found = sum(leaf.model for leaf in search.leaves)
        self.valid_mass = self.found + sum(probe.model for probe in probes)
        self.dead_end_mass = search.dead_end_mass + sum(p.masked for p in probes if not p.valid and not p.cut_off)
        self.effective_probes = effective_size(np.array([probe.model for probe in probes]))
        self._open: defaultdict[bytes, Pair] = defaultdict(lambda: np.zeros(2))
        for prefix in search.prefixes.values():
            if not prefix.exhausted:
                self._open[search.masked_model.data(prefix.path)] += prefix.unexplored()
        self.unexplored = sum(self._open.values(), np.zeros(2))
        self._weights = np.array([(probe.model, probe.masked) for probe in probes]).reshape(-1, 2)

    @property
    def precision(self) -> Precision:
        return "exact" if self.exact else "estimated" if self.probes else "bounded"

    def is_rough(self) -> bool:
        """Most of the valid mass is estimated, and from only a few probes that count."""
        return self.valid_mass > 2 * self.found and self.effective_probes < _FEW_EFFECTIVE

    def is_tight(self) -> bool:
        model, masked = self.unexplored
        return bool(model <= TIGHT * (self.found + model) and masked <= TIGHT)

    def outcomes(
        self, group_of: Callable[[str], str] | None = None, met: Iterable[Leaf] = (), names: Iterable[str] = ()
    ) -> list[Outcome]:
        """One for each text, or for each group of texts. `met` adds replies that a method sampled, and `names`
        those to list even if they were never met."""
        tallies: defaultdict[str, _Tally] = defaultdict(_Tally, {name: _Tally() for name in names})

        def tally(leaf: Leaf) -> _Tally:
            text = self.search.masked_model.text(leaf.path)
            return tallies[group_of(text) if group_of else text]

        for leaf in self.search.leaves:
            tally(leaf).leaves.append(leaf)
        for probe in self.probes:
            if probe.valid:
                tally(probe.leaf).probes.append(probe)
        for leaf in [*(probe.leaf for probe in self.probes if probe.valid), *met]:
            if leaf.path[:-1] not in self.search.prefixes:
                tally(leaf).others[leaf.path] = leaf
        if self.exact:
            sums = {name: _masses(entry.leaves).tolist() for name, entry in tallies.items()}
            found = [
                Outcome(text=name, probability={"true": model / (self.valid_mass or 1), "masked": masked})
                for name, (model, masked) in sums.items()
            ]
        else:
            found = list(self._inexact(tallies, grouped=bool(group_of)))
        return sorted(found, key=lambda outcome: -max(outcome.probability.values()))

    def _inexact(self, tallies: Mapping[str, _Tally], grouped: bool) -> Iterator[Outcome]:
        # Pooled probes and exact paths can count the same mass twice, so together they are held to what there is.
        extras = {name: tally.beyond_the_search(grouped) for name, tally in tallies.items()}
        claimed = sum(extras.values(), np.zeros(2))
        available = np.maximum(0, self.unexplored - (0, self.dead_end_mass - self.search.dead_end_mass))
        scale = np.divide(available, claimed, out=np.ones(2), where=claimed > available)
        valid_mass = max(self.valid_mass, self.found + claimed[0] * scale[0])

        for name, tally in tallies.items():
            known = _masses(tally.leaves)
            bounds = self._bounds(known, self.unexplored if grouped else self._leading_to(name))
            model, masked = known + scale * extras[name]
            point = {"true": _ratio(model, valid_mass), "masked": float(masked)}
            point = {key: _clamped(value, bounds[key]) for key, value in point.items()}
            outcome = Outcome(text=name, probability=point, bounds=bounds)
            if self.probes:
                ranges = {
                    key: (_clamped(low, (bounds[key][0], point[key])), _clamped(high, (point[key], bounds[key][1])))
                    for key, (low, high) in zip(_KEYS, self._intervals(tally), strict=True)
                }
                outcome = outcome.replace(interval=ranges)
            yield outcome

    def _leading_to(self, text: str) -> Pair:
        data = text.encode()
        starts = (data[:length] for length in range(len(data) + 1))
        return sum((self._open[start] for start in starts if start in self._open), np.zeros(2))

    def _bounds(self, known: Pair, could: Pair) -> dict[str, intervals.Interval]:
        """At worst all the unexplored mass goes to others. At best, all that could lead here does."""
        model, masked = known.tolist()
        return {
            "true": (_ratio(model, self.found + self.unexplored[0]), _ratio(model + could[0], self.found + could[0])),
            "masked": (masked, min(1.0, masked + float(could[1]))),
        }

    def _intervals(self, tally: _Tally) -> tuple[intervals.Interval, intervals.Interval]:
        """Of the true share and of the masked one."""
        known, met, hit = _masses(tally.leaves), _masses(tally.others.values()), self._hit(tally.probes)
        unit = self.valid_mass or float(self.unexplored[0])  # squares of the masses themselves could underflow
        model, masked = self._weights[:, 0] / unit, self._weights[:, 1]
        heaviest_possible = 2 * float(self.unexplored[0]) / len(self.probes) / unit
        unseen = min(_UNSEEN * float(model.max()) or math.inf, heaviest_possible)
        mine, others = known[0] / unit, max(0, self.found - known[0]) / unit
        true = intervals.of_ratio(_mass(model[hit], mine), _mass(model[~hit], others), unseen)
        low, high = intervals.of_ratio(_mass(masked[hit]), _mass(masked[~hit]), float(masked.max()))
        least = known[1] + met[1]
        sampled = max(least, known[1] + low * self.unexplored[1]), max(least, known[1] + high * self.unexplored[1])
        if len(tally.probes) >= _ENOUGH_PROBES:
            return true, sampled
        # It may be listed only because a probe happened on it, so its few hits say nothing of how small it is.
        _, most_valid = intervals.of_ratio(_mass(model, self.found / unit), intervals.Mass(1, 0), unseen)
        floor = (known[0] + met[0]) / unit * (1 - most_valid) / most_valid
        return (floor, true[1]), (least, sampled[1])

    def _hit(self, own: list[Probe]) -> np.typing.NDArray[np.bool_]:
        mine = {id(probe) for probe in own}
        return np.array([id(probe) in mine for probe in self.probes])


def _mass(sampled: np.typing.NDArray[np.float64], certain: float = 0) -> intervals.Mass:
    return intervals.Mass(float(certain + sampled.sum()), float(sampled @ sampled))


def _clamped(value: float, within: intervals.Interval) -> float:
    return float(min(max(value, within[0]), within[1]))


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
