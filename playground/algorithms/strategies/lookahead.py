"""Lookahead: at a closed field, weigh the whole options, and only then write one.

A mask commits to an option with its first token, which the model may have meant as the start of another word: the `s`
of `stormy` becomes `sunny`. Whole options do not have that fault, but the model still likes some whatever the input.
Calibration takes that liking, an offset measured beforehand, off each option's log-probability (Zhao et al., 2021).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from playground.algorithms.strategies.sample import Reply
from playground.base.formats import Frozen, between
from playground.base.tokens import Tokens
from playground.constraints.closed import Closed
from playground.core.admission import within_cache
from playground.core.bill import ask_together
from playground.core.chain import Filtered, Place
from playground.core.moves import Move, Weighed
from playground.core.run import Run, steer, walk, walk_together
from playground.core.sampler import STAGES, Sampler
from playground.core.sampling import Sampling
from playground.core.scores import Scores, keep
from playground.core.settings import Control
from playground.core.strategy import Strategy
from playground.core.whole_options import Fork, Plan

Offsets = dict[str, dict[str, Annotated[float, between(-1e6, 1e6)]]]


class Lookahead(Strategy):
    """At an enum, a boolean or choices, scores the whole options in one pass, and then chooses."""

    label = "Lookahead"
    rank = 4

    kind: Literal["lookahead"] = "lookahead"
    calibration: Annotated[Offsets | None, AfterValidator(Frozen.of), Control("json")] = Field(
        default=None,
        exclude_if=lambda offsets: not offsets,
        description="By field and then by option, what is taken off its log-probability. An audit measures it.",
    )

    def offsets(self, closed: Closed) -> Scores:
        known = (self.calibration or {}).get(closed.field, {})
        return np.array([known.get(name, 0.0) for name in closed.names])

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        if not masked:
            return ["Lookahead has no effect without a constraint."]
        others = [stage for stage in settings.running(masked=False) if not _suits_options(stage)]
        return [f"Lookahead does not apply {stage.short_name} to whole options." for stage in others]


@walk_together.register
def look_ahead_together(strategy: Lookahead, runs: Sequence[Run]) -> Iterator[list[Move]]:
    """A round is one token or, at a closed field, one whole option."""
    replies = [Reply(run, run.start) for run in runs]
    moves = [Move(reply.tokens, not reply.running) for reply in replies]
    while True:
        running = [(index, reply) for index, reply in enumerate(replies) if reply.running]
        running = running[: len(within_cache([reply for _, reply in running], Reply.place))]
        rows = ask_together([(reply.run.bill, reply.run.decoder, reply.tokens) for _, reply in running])
        for (index, reply), logits in zip(running, rows, strict=True):
            moves[index] = _advance(strategy, reply, logits)
            if isinstance(moves[index], Weighed) and index != running[-1][0]:
                yield moves  # each took a pass of its own, so let the caller pause
        yield moves
        if all(move.last for move in moves):
            return


@walk.register
def look_ahead(strategy: Lookahead, run: Run) -> Iterator[Move]:
    return (move for [move] in look_ahead_together(strategy, [run]))


@steer.register
def steer_to_an_option(strategy: Lookahead, run: Run, logits: Scores, sample: int) -> Plan | None:
    weighed = weigh(strategy, run, run.start, logits, sample)
    return weighed.fork.plan(weighed.chosen) if weighed else None


def weigh(strategy: Lookahead, run: Run, path: Tokens, logits: Scores, sample: int = 0) -> Weighed | None:
    """The model keeps its own layout: the field begins where its favourite allowed token would enter it."""
    decoder = run.decoder
    if not (fork := Fork.at(decoder, path, int(keep(logits, decoder.allowed(path)).argmax()))):
        return None
    log_probabilities = fork.log_probabilities(partial(run.ask, decoder))
    offsets = strategy.offsets(fork.closed)
    # The chain and the draw are the usual ones, with options in the place of tokens.
    place = Place((), (), len(path), np.full(len(offsets), True), decoder.vocabulary, decoder.scenario.seed, sample)
    chosen = Filtered(log_probabilities - offsets, decoder.settings.only(_suits_options), place).draw()
    return Weighed(path, False, fork, log_probabilities, offsets, chosen)


def _advance(strategy: Lookahead, reply: Reply, logits: Scores) -> Move:
    decoder = reply.run.decoder
    if not (weighed := weigh(strategy, reply.run, reply.tokens, logits)):
        _draw(reply, logits)
        return Move(reply.tokens, not reply.running)
    plan = weighed.fork.plan(weighed.chosen)
    reply.tokens = plan.path[: decoder.max_steps]
    if reply.running:
        _draw(reply, keep(decoder.logits([plan.path])[0], plan.closers))
    return replace(weighed, tokens=reply.tokens, last=not reply.running)


def _suits_options(stage: Sampler) -> bool:
    """Temperature and the usual cuts. The other stages need to know tokens."""
    return stage.name in STAGES and stage.role != "penalty"


def _draw(reply: Reply, logits: Scores) -> None:
    filtered = reply.run.decoder.filter(reply.tokens, logits)
    reply.stuck = filtered.dead_end
    reply.tokens += () if reply.stuck else (filtered.draw(),)
