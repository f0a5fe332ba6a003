"""Beam search: extend the few best replies by every token, keep the few best results, and repeat.

See Sutskever et al., 2014, "Sequence to Sequence Learning with Neural Networks". The details are those of transformers
with `early_stopping=False`.
"""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from playground.base import limits
from playground.engine.run import Run, decode
from playground.engine.scores import Scores, best, is_dead, log_softmax
from playground.engine.steps import BeamStep, DecodeStep, Extension, ScoredReply
from playground.formats.sampler_registry import MASK, Sampler
from playground.formats.settings import Slider
from playground.formats.strategy import Strategy


class Beam(Strategy):
    """Keeps the few most likely replies going at once."""

    label = "Beam"
    group = "Search for a likely reply"
    purpose = "a few at once, plain or diverse"
    rank = 2
    draws = False
    rounds_are_tokens = True
    unused = "under beam search, which draws nothing and neither scales nor cuts the scores"

    kind: Literal["beam"] = "beam"
    width: int = Field(default=4, ge=1, le=limits.BEAM_WIDTH, description="How many replies are kept going at once.")
    length_penalty: Annotated[float, Slider(-2, 2, 0.5)] = Field(
        default=1.0,
        ge=-10,
        le=10,
        description="0 ranks by total log-probability, which favours short replies; 1 ranks by the mean.",
    )
    renormalise: bool = Field(default=False, description="Rescales to 100% after masking.")

    @classmethod
    def uses(cls, stage: Sampler) -> bool:
        return stage.role in ("penalty", "ban", "steer") or stage.name == MASK

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        arguments = {"num_beams": self.width, "length_penalty": self.length_penalty, "early_stopping": False}
        return arguments | {"renormalize_logits": self.renormalise}, ""


@decode.register
def beam_search(strategy: Beam, run: Run) -> Iterator[DecodeStep]:
    running, finished, leader = [Extension(run.start, 0.0)], list[ScoredReply](), run.start
    for length in itertools.count(1):
        candidates = _best_extensions(run, running, strategy)
        ended = [beam for beam in candidates[: strategy.width] if run.decoder.is_finished(beam.tokens)]
        running = [beam for beam in candidates if not run.decoder.is_finished(beam.tokens)][: strategy.width]

        normaliser = length**strategy.length_penalty
        finished = finished + [ScoredReply(beam.tokens, beam.total, beam.total / normaliser) for beam in ended]
        finished = sorted(finished, key=lambda reply: -reply.score)[: strategy.width]
        # Stop once the best running beam, if it ended now at no cost, would not make the list.
        last = not running or (len(finished) == strategy.width and running[0].total / normaliser <= finished[-1].score)

        leader = finished[0].tokens if last and finished else running[0].tokens if running else leader
        yield BeamStep(leader, last, candidates, running, ended, finished)
        if last:
            return


def _best_extensions(run: Run, running: list[Extension], strategy: Beam) -> list[Extension]:
    """Extend each beam by one token, and return the best results, best first."""
    # Each beam could use up one candidate for each end token; this many always leaves `width` running.
    count = strategy.width * (1 + len(run.decoder.vocabulary.end_tokens))
    extensions = []
    for parent, scores in enumerate(step_scores(run, running, strategy)):
        path, total = running[parent].tokens, running[parent].total
        for token in best(scores, count):
            extensions.append(Extension((*path, token), total + float(scores[token]), parent, float(scores[token])))
    return sorted(extensions, key=lambda extension: -extension.total)[:count]


def step_scores(run: Run, running: list[Extension], strategy: Beam) -> list[Scores]:
    """For each beam, what each token would add to its total."""
    rows = []
    for beam, logits in zip(running, run.logits(run.decoder, [beam.tokens for beam in running]), strict=True):
        # The chain works on log-probabilities here, and by default they are not renormalised after the mask.
        scores = run.decoder.filter(beam.tokens, log_softmax(logits)).scores
        if strategy.renormalise and not is_dead(scores):
            scores = log_softmax(scores)  # then a beam pays nothing for what the mask removed
        rows.append(scores)
    return rows
