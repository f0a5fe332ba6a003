"""Ancestral sampling: ask the model, filter, draw one token, and go round again."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.draw import draw
from playground.core.recorder import Filtered
from playground.core.scenario import Sample
from playground.core.trace import Step


def sample(decoder: Decoder, path: Tokens = ()) -> Iterator[Step]:
    """The steps that follow `path`. They stop early at a dead end, where no token is left."""
    scenario = decoder.scenario
    jump_forward = isinstance(scenario.strategy, Sample) and scenario.strategy.jump_forward
    while not decoder.is_finished(path):
        start, path = len(path), _jump(decoder, path) if jump_forward else path
        # Jumped tokens need no answer from the model. Their rows, for the record, share the next pass.
        jumped = [path[:index] for index in range(start, len(path))]
        logits = None if decoder.is_finished(path) else decoder.scores([path], also_fetch=jumped)[0]
        for prefix, row in zip(jumped, decoder.peek(jumped), strict=True):
            yield Filtered(decoder, prefix, row.astype(np.float64)).step(path[len(prefix)], jumped=True)
        if logits is None:
            break

        filtered = Filtered(decoder, path, logits)
        if filtered.dead_end:
            break
        token = draw(filtered.scores, scenario.seed, sample=0, position=len(path))
        yield filtered.step(token)
        path += (token,)


def _jump(decoder: Decoder, path: Tokens) -> Tokens:
    """Append the text that the constraint forces, in the tokenizer's own tokens, up to the next choice."""
    while decoder.masks and not decoder.is_finished(path):
        language, reply = decoder.masks.language, decoder.data(path)
        forced = language.forced(reply)
        if not forced and not language.next_bytes(reply)[0]:
            return (*path, decoder.vocabulary.end_tokens[0])
        if not (tokens := decoder.vocabulary.encode_if_possible(forced)):
            break
        path += tokens[:1]  # one at a time, so that a run which is stepped cuts the text in the same places
    return path
