"""Stochastic beam search: sample several replies without replacement, at the cost of one beam search.

Add Gumbel noise to the log-probability of every possible reply, and the best k are a sample without replacement. There
are far too many replies for that, so the noise is drawn from the top down: a prefix's noisy score stands for the best
among all the replies that start with it. A beam search on those scores then finds exactly the best k.

Kool et al., 2019, "Stochastic Beams and Where to Find Them: The Gumbel-Top-k Trick for Sampling Sequences Without
Replacement".
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from playground.base import limits
from playground.base.tokens import Tokens
from playground.engine.run import Run, decode
from playground.engine.scores import Scores, best, log_softmax
from playground.engine.steps import DecodeStep, Extension, ScoredReply, StochasticBeamStep
from playground.formats.sampling import Sampling
from playground.formats.strategy import Strategy


class StochasticBeam(Strategy):
    """Samples several replies at once, and never the same tokens twice."""

    label = "Stochastic beams"
    group = "Draw at random"
    purpose = "samples, no repeats"
    rank = 1
    rounds_are_tokens = True

    kind: Literal["stochastic_beam"] = "stochastic_beam"
    width: int = Field(default=4, ge=1, le=limits.BEAM_WIDTH, description="How many replies are sampled.")

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        alone = "At temperature 0 only one reply can be drawn. Raise the temperature."
        return [alone] if settings.greedy_stage() and self.width > 1 else []


@decode.register
def stochastic_beam_search(strategy: StochasticBeam, run: Run) -> Iterator[DecodeStep]:
    decoder, width = run.decoder, strategy.width
    running, finished = [Extension(run.start, 0.0, offset=float(_gumbels(run, (), 1)[0]))], list[ScoredReply]()
    while running:
        candidates: list[Extension] = []
        for parent, logits in enumerate(run.logits(decoder, [beam.tokens for beam in running])):
            beam = running[parent]
            filtered = decoder.filter(beam.tokens, logits, run.sample)
            if filtered.dead_end:
                finished.append(ScoredReply(beam.tokens, beam.total, beam.score, stuck=True))
            else:
                candidates += _children(run, beam, parent, log_softmax(filtered.scores), 2 * width)
        candidates = sorted(candidates, key=lambda beam: -beam.score)[: 2 * width]

        # A finished reply keeps its score, and holds a place for as long as that is among the best.
        contenders: list[Extension | ScoredReply] = [*finished, *candidates]
        survivors = sorted(contenders, key=lambda one: -one.score)[:width]
        running = [beam for beam in candidates if beam in survivors and not decoder.is_finished(beam.tokens)]
        ended = [beam for beam in candidates if beam in survivors and decoder.is_finished(beam.tokens)]
        finished = [reply for reply in finished if reply in survivors]
        finished += [ScoredReply(beam.tokens, beam.total, beam.score) for beam in ended]
        results = sorted(finished, key=lambda reply: -reply.score)
        yield StochasticBeamStep(survivors[0].tokens, not running, candidates, running, ended, results)


def _children(run: Run, beam: Extension, parent: int, log_p: Scores, count: int) -> Iterator[Extension]:
    """The beam's best extensions, by log-probability plus noise."""
    noisy = beam.total + log_p + _gumbels(run, (len(beam.tokens), *beam.tokens), len(log_p))
    tokens = best(noisy, count)
    for token, score in zip(tokens, _with_maximum(noisy[tokens], beam.score), strict=True):
        total = beam.total + float(log_p[token])
        yield Extension((*beam.tokens, token), total, parent, float(log_p[token]), float(score) - total)


def _with_maximum(gumbels: Scores, maximum: float) -> Scores:
    """Move Gumbel draws so that their best is `maximum`: −log(exp(−maximum) − exp(−best) + exp(−draw)), made stable."""
    with np.errstate(divide="ignore"):
        gaps = maximum - gumbels + np.log(-np.expm1(gumbels - gumbels.max()))
    moved: Scores = maximum - np.logaddexp(0, gaps)
    return moved


def _gumbels(run: Run, key: Tokens, count: int) -> Scores:
    """Keyed by the prefix, so that a wider search draws the same first samples."""
    seed = np.random.SeedSequence([run.sample, run.decoder.scenario.seed], spawn_key=key)
    return -np.log(-np.log(np.random.default_rng(seed).random(count)))
