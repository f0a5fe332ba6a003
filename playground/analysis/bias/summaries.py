"""Figures read off a report or a running method, for the page to put into words."""

from collections.abc import Sequence

import numpy as np

from playground.algorithms.corrections.common.rollout import Snapshot
from playground.analysis.bias.report import BiasReport, ClosedField, OptionShare, Outcome
from playground.base.tokens import Tokens

_SLIGHT, _BIASED = 0.02, 0.05
_MANY, _MOST_COUNTED = 60, 150  # expected hits that make a count near normal; and a count that fewer never reach


def _excess(outcome: Outcome, key: str) -> float:
    return outcome.probability[key] - outcome.probability["true"]


def most_favoured(outcomes: Sequence[Outcome]) -> Outcome:
    """The one that gains most from masking."""
    return max(outcomes, key=lambda outcome: _excess(outcome, "masked"))


def clearly_biased(outcomes: Sequence[Outcome], key: str = "masked") -> Outcome | None:
    """The one that clearly gains most or, where many share the gain, the one that clearly loses most."""
    clear = [outcome for outcome in outcomes if _is_clearly_off(outcome, key)]
    gains = [outcome for outcome in clear if _excess(outcome, key) > 0]
    return max(gains or clear, key=lambda outcome: abs(_excess(outcome, key)), default=None)


def _is_clearly_off(outcome: Outcome, key: str) -> bool:
    """By more than a little, and by more than is uncertain."""
    lower, higher = sorted(outcome.range(one) or (outcome.probability[one],) * 2 for one in (key, "true"))
    return abs(_excess(outcome, key)) > _SLIGHT and lower[1] < higher[0]


def most_biased(fields: Sequence[ClosedField], only: str | None) -> tuple[ClosedField, OptionShare] | None:
    """The option that gains most from masking, if that is much. With `only`, that field's if it is among them."""
    fields = [field for field in fields if field.field == only] or fields
    gains = [(option.masked - option.whole, field, option) for field in fields for option in field.options]
    return max(gains, key=lambda gain: gain[0])[1:] if any(gain > _BIASED for gain, _, _ in gains) else None


def lists_next_to_nothing(report: BiasReport) -> bool:
    """The unlisted replies count as one outcome, so KL is then near 0 whatever the bias."""
    listed = sum(outcome.probability["masked"] for outcome in report.groups or report.outcomes)
    return not report.exact and listed < _SLIGHT


def noise_floor(report: BiasReport) -> tuple[float, int] | None:
    """The KL that an exact sampler would show, with the fewest samples that any method has; and that number."""
    fewest = min((result.samples for result in report.methods.values() if result.samples), default=0)
    shares = [outcome.probability["true"] for outcome in report.groups or report.outcomes]
    return (expected_kl([*shares, 1 - sum(shares)], fewest), fewest) if fewest else None


def expected_kl(shares: Sequence[float], samples: int) -> float:
    """The mean KL(frequencies ‖ shares) of so many exact samples. Each outcome's count is binomial."""
    from scipy.special import gammaln, xlog1py

    p = np.array([min(share, 1) for share in shares if share > 1e-12])
    common, rare = p[samples * p > _MANY], p[samples * p <= _MANY, None]
    hits = np.arange(1, min(samples, _MOST_COUNTED) + 1)
    log_binomials = gammaln(samples + 1) - gammaln(hits + 1) - gammaln(samples - hits + 1)
    chances = np.exp(log_binomials + hits * np.log(rare) + xlog1py(samples - hits, -rare))
    of_rare = np.sum(chances * hits / samples * np.log(hits / samples / rare))
    return max(0.0, float(of_rare + np.sum(1 - common) / (2 * samples)))


def particle_shares(snapshot: Snapshot) -> list[tuple[Tokens, int, float]]:
    """Each different particle, with its copies and their share of the weight; the heaviest first."""
    total = sum(weight for _, weight, _ in snapshot.particles) or 1
    alike: dict[Tokens, list[float]] = {}
    for path, weight, _ in snapshot.particles:
        alike.setdefault(path, []).append(weight)
    found = [(path, len(weights), min(1.0, sum(weights) / total)) for path, weights in alike.items()]
    return sorted(found, key=lambda entry: -entry[2])
