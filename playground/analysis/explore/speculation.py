"""Figures about speculative sampling that its record does not hold."""

from __future__ import annotations

from dataclasses import dataclass

from playground.formats.trace import Drafted

_JITTER = 1.05  # one timing cannot tell a smaller ratio from none


def acceptance_chance(drafted: Drafted) -> float:
    return min(1.0, (drafted.p or 0) / drafted.q)


@dataclass(frozen=True)
class Pace:
    """In milliseconds a token."""

    with_draft: float
    alone: float

    @classmethod
    def of(cls, speculative: tuple[float, int], alone: tuple[float, int]) -> Pace:
        """Each argument is seconds and tokens."""
        return cls(*(1000 * seconds / max(1, tokens) for seconds, tokens in (speculative, alone)))

    @property
    def ratio(self) -> float:
        """The slower over the faster."""
        return max(self.with_draft, self.alone) / min(self.with_draft, self.alone)

    @property
    def draft_wins(self) -> bool | None:
        return self.with_draft < self.alone if self.ratio > _JITTER else None
