"""Recorded positions, remembered so that a repaint redoes only what a control changed."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playground.base.caches import Budgeted
from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.draw import draw
from playground.core.recorder import Filtered
from playground.core.scenario import Sampling
from playground.core.trace import Position, Step

_NO_SAMPLING = Sampling()
_lock = threading.Lock()
_known: Budgeted[tuple[Position, int]] = Budgeted("records", lambda entry: entry[1])


@dataclass(frozen=True)
class Wanted:
    path: Tokens
    chosen: int | None = None  # makes the record a step
    also: Tokens = ()  # tokens to record whatever their rank


def records(decoder: Decoder, wanted: Sequence[Wanted], settings: Sampling) -> list[Position]:
    """Those not yet known share a pass of the model, if they need one at all."""
    start = (decoder.model, decoder.prompt, decoder.prefill, decoder.scenario.constraint, settings)
    with _lock:
        found = {want: entry[0] for want in wanted if (entry := _known.get((start, want)))}
    missing = [want for want in wanted if want not in found]
    for batch in (missing[n : n + 64] for n in range(0, len(missing), 64)):
        for want, row in zip(batch, decoder.peek([want.path for want in batch]), strict=True):
            filtered = Filtered(decoder, want.path, row.astype(np.float64), settings)
            record = filtered.position(want.also) if want.chosen is None else filtered.step(want.chosen, also=want.also)
            found[want] = record
            with _lock:
                _known[start, want] = (
                    record,
                    1500 * len(record.candidates) + 8 * len(decoder.prompt + want.path),
                )
    return [found[want] for want in wanted]


def reply_steps(decoder: Decoder, tokens: Tokens, forced: Sequence[int], jump_forward: bool = False) -> list[Step]:
    """The reply's steps under the mask alone, which no slider changes."""
    wanted = [Wanted(tokens[:index], token) for index, token in enumerate(tokens)]
    steps = [step for step in records(decoder, wanted, _NO_SAMPLING) if isinstance(step, Step)]
    for index, step in enumerate(steps):
        if index in forced:
            steps[index] = step.model_copy(update={"by": "visitor"})
        elif jump_forward and step.by == "grammar":
            steps[index] = step.model_copy(update={"jumped": True})
    return steps


def refiltered(decoder: Decoder, path: Tokens, shown: Step | None) -> tuple[Position, int | None]:
    """One position under the current settings, and the token that they would draw there."""
    filtered = Filtered(decoder, path, decoder.peek([path])[0].astype(np.float64))
    drawn = None if filtered.dead_end else draw(filtered.scores, decoder.scenario.seed, 0, len(path))
    also = () if drawn is None else (drawn,)
    if shown is None:
        return filtered.position(also), drawn
    return shown.model_copy(update=dict(filtered.position((shown.token_id, *also)))), drawn
