"""Diverse beam search: split the beams into groups, and make each group pay for copying the groups before it.

Plain beams tend to be one reply with small changes. Here the groups take turns at each step, and a token's score falls
by λ for each beam of an earlier group that has just chosen it.

Vijayakumar et al., 2016, "Diverse Beam Search: Decoding Diverse Solutions from Neural Sequence Models". The details are
those of transformers 4.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from playground.algorithms.strategies.beam import Beam, beam_search, step_scores
from playground.base import limits
from playground.base.errors import InputError
from playground.engine.run import Run, decode
from playground.engine.scores import Scores, best
from playground.engine.steps import DecodeStep, DiverseBeamStep, Extension, ScoredReply
from playground.formats.sampling import Sampling
from playground.formats.settings import Slider


class DiverseBeam(Beam):
    """Keeps the few most likely replies going at once. In groups, they are pushed apart."""

    groups: Annotated[int, Slider(1, limits.BEAM_WIDTH, 1, sweep=(1, 2, 4))] = Field(
        default=1, ge=1, le=limits.BEAM_WIDTH, description="Above 1, diverse beams. It must divide the width."
    )
    diversity_penalty: Annotated[float, Slider(0, 6, 0.5)] = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Diversity λ",
        description="What a token costs for each earlier group's use of it.",
    )

    @field_validator("groups")
    @classmethod
    def _divides_the_width(cls, groups: int, info: ValidationInfo) -> int:
        if (width := info.data.get("width", groups)) % groups:
            raise ValueError(f"must divide the width, {width}, into equal groups, which {groups} does not")
        return groups

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        if self.groups == 1 and self.diversity_penalty not in (0, 1):
            return ["The diversity penalty has no effect with one group."]
        return (
            ["With no diversity penalty, all the groups are the same."]
            if self.groups > 1 and not self.diversity_penalty
            else []
        )

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        if self.groups > 1:
            raise InputError("transformers 5 has no diverse beams.")
        return super().generate_arguments(sampling)


@decode.register
def _(strategy: DiverseBeam, run: Run) -> Iterator[DecodeStep]:
    return diverse_beam_search(strategy, run) if strategy.groups > 1 else beam_search(strategy, run)


def diverse_beam_search(strategy: DiverseBeam, run: Run) -> Iterator[DecodeStep]:
    decoder, width = run.decoder, strategy.width // strategy.groups
    running, leader = [Extension(run.start, 0.0)], run.start  # the start is in no group, and every group extends it
    finished: list[list[ScoredReply]] = [[] for _ in range(strategy.groups)]
    for length in itertools.count(1):
        rows, normaliser = step_scores(run, running, strategy), length**strategy.length_penalty
        candidates, kept, ended = list[Extension](), list[Extension](), list[Extension]()
        uses = Counter[int]()  # of each token, by the groups that have had their turn in this round
        for group in range(strategy.groups):
            penalties = {token: strategy.diversity_penalty * count for token, count in uses.items()}
            own = _extensions(run, group, running, rows, penalties, width)
            going_on = [beam for beam in own if not decoder.has_ended(beam.tokens)][:width]
            uses.update(beam.tokens[-1] for beam in going_on)

            # From here on, the group is a plain beam search.
            complete = [beam for beam in own[:width] if decoder.is_finished(beam.tokens)]
            replies = [ScoredReply(one.tokens, one.total, one.score / normaliser, group=group) for one in complete]
            finished[group] = _best_first(finished[group] + replies)[:width]
            if own and (len(finished[group]) < width or own[0].score / normaliser > finished[group][-1].score):
                kept += [beam for beam in going_on if not decoder.is_finished(beam.tokens)]
            candidates += own
            ended += complete

        running, results = kept, _best_first([reply for replies in finished for reply in replies])
        leader = running[0].tokens if running else results[0].tokens if results else leader
        yield DiverseBeamStep(leader, not running, candidates, running, ended, results)
        if not running:
            return


def _extensions(
    run: Run, group: int, running: Sequence[Extension], rows: Sequence[Scores], penalties: dict[int, float], width: int
) -> list[Extension]:
    """The group's best extensions, best first, and then any others that only this round's penalties kept out."""
    count, extensions = width * (1 + len(run.decoder.vocabulary.end_tokens)), []
    for parent, (beam, scores) in enumerate(zip(running, rows, strict=True)):
        for token in best(scores, count + len(penalties)) if beam.group in (None, group) else ():
            step, penalty = float(scores[token]), penalties.get(token, 0.0)
            path, total = (*beam.tokens, token), beam.total + step
            extensions.append(Extension(path, total, parent, step, beam.offset - penalty, group, penalty))
    ranked = sorted(extensions, key=lambda beam: -beam.score)
    favourites = sorted(extensions, key=lambda beam: -(beam.score + beam.penalty))[:width]
    return [
        replace(beam, pushed_out=beam in favourites and place >= width)
        for place, beam in enumerate(ranked)
        if place < count or beam in favourites
    ]


def _best_first(replies: list[ScoredReply]) -> list[ScoredReply]:
    return sorted(replies, key=lambda reply: -reply.score)
