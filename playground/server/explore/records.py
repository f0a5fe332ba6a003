"""Recorded positions, remembered so that a repaint redoes only what a control changed."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from playground.base.caches import Budgeted
from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.positions import record_position, record_step
from playground.core.sampling import Sampling
from playground.core.trace import Position, Step

_lock = threading.Lock()
_known: Budgeted[tuple[Position, int]] = Budgeted("records", lambda entry: entry[1])


@dataclass(frozen=True)
class Wanted:
    path: Tokens
    chosen: int | None = None  # makes the record a step
    also: Tokens = ()  # tokens to record whatever their rank


def records(decoder: Decoder, wanted: Sequence[Wanted]) -> list[Position]:
    """Those not yet known share a pass of the model, if they need one at all."""
    start = decoder.key()
    with _lock:
        found = {want: entry[0] for want in wanted if (entry := _known.get((start, want)))}
    missing = [want for want in wanted if want not in found]
    for want, row in zip(missing, decoder.rows([want.path for want in missing]), strict=True):
        filtered = decoder.filter(want.path, row)
        if want.chosen is None:
            found[want] = record_position(decoder, filtered, want.also)
        else:
            found[want] = record_step(decoder, filtered, want.chosen, also=want.also)
        with _lock:
            _known[start, want] = found[want], 1500 * len(found[want].candidates) + 8 * len(decoder.prompt + want.path)
    return [found[want] for want in wanted]


def reply_steps(decoder: Decoder, tokens: Tokens, forced: Sequence[int], first: int = 0) -> list[Step]:
    """The reply's steps from place `first` on, under the mask alone, which no slider changes."""
    wanted = [Wanted(tokens[:index], token) for index, token in enumerate(tokens[first:], first)]
    steps = [step for step in records(decoder.under(Sampling()), wanted) if isinstance(step, Step)]
    for index, step in enumerate(steps):
        if first + index in forced:
            steps[index] = step.model_copy(update={"by": "visitor"})
        elif decoder.scenario.strategy.jumps and step.by == "grammar":
            steps[index] = step.model_copy(update={"jumped": True})
    return steps


def refiltered(decoder: Decoder, path: Tokens, shown: Step | None) -> tuple[Position, int | None]:
    """One position under the current settings, and the token that they would draw there."""
    filtered = decoder.filter(path)
    drawn = None if filtered.dead_end else filtered.draw()
    also = () if drawn is None else (drawn,)
    if shown is None:
        return record_position(decoder, filtered, also), drawn
    return shown.model_copy(update=dict(record_position(decoder, filtered, (shown.token_id, *also)))), drawn
