"""What the sampler chain does at a step, as far as the top tokens decide it.

The tokens that were not reported could be a few that are nearly as likely as the last one seen, or very many small
ones, and the mask could keep all of them or none. The chain is run on each of those extremes. A stage that is
`monotone` lies between them for any other tail.
"""

import math
from dataclasses import dataclass

import numpy as np

from playground.base import limits
from playground.base.phrases import listing
from playground.constraints.masks import Mask
from playground.engine.chain import ChainResult, DecodeState
from playground.engine.recording.positions import remover, shown_scores
from playground.engine.scores import Scores, alive, from_weights, probabilities_or_zeros
from playground.formats.endpoint_trace import EndpointStep
from playground.formats.sampling import Sampling
from playground.model.vocabulary import Vocabulary

_NO_VOCABULARY = Vocabulary([b"a"], ())  # the stages that are run here never ask for one


@dataclass(frozen=True)
class Fate:
    removed_by: str | None = None
    bounds: tuple[float, float] | None = None  # of its share after the chain, if it is sure to be kept


def chain_on(scores: Scores, settings: Sampling, allowed: Mask, seed: int = 0, position: int = 0) -> ChainResult:
    return ChainResult(scores, settings, DecodeState((), (), position, allowed, _NO_VOCABULARY, seed))


def why_undecided(step: EndpointStep, settings: Sampling) -> str:
    """Empty if the top tokens can say anything about these settings."""
    if step.rest_probability is None:
        return "The server gave no top tokens here."
    idle = settings.after_greedy()
    if others := [stage.label for stage in settings.running() if not stage.monotone and stage not in idle]:
        return f"The top tokens are not enough to work out {listing(others)}."
    return ""


def fates(step: EndpointStep, settings: Sampling) -> list[Fate]:
    """For each candidate. A `Fate` with neither field depends on the tokens that were not reported."""
    if why_undecided(step, settings):
        return [Fate("mask" if one.allowed is False else None) for one in step.candidates]
    settings, count = settings.only(lambda stage: stage.monotone), len(step.candidates)
    uncut = settings.only(lambda stage: stage.role != "tail")
    outcomes, floors, reaches_tail = [], [], False
    for scores, allowed in _extremes(step):
        result = chain_on(scores, settings, allowed)
        shown = shown_scores(result)
        outcomes.append([None if shown[n] > -np.inf else remover(result, n) for n in range(count)])
        reaches_tail |= bool(alive(shown[count:]).any())
        scaled = shown if uncut == settings else shown_scores(chain_on(scores, uncut, allowed))
        floors.append(probabilities_or_zeros(scaled)[:count])
    removed = np.array([[name is not None for name in outcome] for outcome in outcomes])
    sure, maybe = removed.sum(axis=0) == 0, removed.sum(axis=0) < len(removed)
    if uncut == settings:
        low, high = np.min(floors, axis=0), np.max(floors, axis=0)
    else:
        weights = max(floors, key=lambda shares: np.count_nonzero(shares))
        high = weights / (weights[sure].sum() or 1)
        low = np.min(floors, axis=0) if reaches_tail else weights / (weights[maybe].sum() or 1)
    return [
        Fate(bounds=(float(low[n]), float(high[n]))) if sure[n] else Fate(None if maybe[n] else outcomes[0][n])
        for n in range(count)
    ]


def _extremes(step: EndpointStep) -> list[tuple[Scores, Mask]]:
    seen, rest = [one.probability or 0 for one in step.candidates], step.rest_probability or 0
    last = min(one.probability or 0 for one in step.candidates if one.rank) * (1 - 1e-9)  # no tie with it
    whole = min(limits.VOCABULARY, math.floor(rest / last)) if last else 0
    tails = [
        np.array([*[last] * whole, min(last, rest - whole * last)]).clip(0),
        np.full(limits.VOCABULARY, rest / limits.VOCABULARY),
    ]
    is_masked = step.figures != "after_mask" and any(one.allowed is not True for one in step.candidates)
    return [
        (
            from_weights(np.concatenate([seen, tail])),
            np.concatenate(
                [[keeps if one.allowed is None else one.allowed for one in step.candidates], np.full(len(tail), keeps)]
            ),
        )
        for tail in tails
        for keeps in ((True, False) if is_masked or step.mask_mass_bounds else (True,))
    ]
