"""Many sampled replies at once: each step of all of them is one call to the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground.base.tokens import Tokens
from playground.core.chain import run_chain
from playground.core.decoder import Decoder
from playground.core.draw import draw
from playground.core.scores import log_softmax
from playground.core.trace import Finish


@dataclass(frozen=True)
class Reply:
    decoder: Decoder
    sample: int  # keys its noise; sample 0 is what plain sampling gives
    tokens: Tokens
    total: float = 0.0  # the model's own log-probability of the tokens drawn
    stuck: bool = False

    @property
    def running(self) -> bool:
        return not self.stuck and not self.decoder.is_finished(self.tokens)

    @property
    def finish(self) -> Finish:
        return "dead_end" if self.stuck else "eos" if self.decoder.has_ended(self.tokens) else "length"


def grow_together(replies: Sequence[Reply]) -> Iterator[list[Reply]]:
    """All the replies after each step. They share a model; the first one's decoder gets the bill."""
    replies, payer = list(replies), replies[0].decoder
    while running := [index for index, reply in enumerate(replies) if reply.running]:
        payer.cost.calls += 1
        payer.cost.positions += len(running)
        paths = [replies[index].decoder.whole(replies[index].tokens) for index in running]
        for index, row in zip(running, payer.model.logits(paths, payer.cost), strict=True):
            reply, logits = replies[index], row.astype(np.float64)
            scenario = reply.decoder.scenario
            *_, scores = run_chain(logits, scenario.sampling, reply.decoder.context(reply.tokens)).values()
            if scores.max() == -np.inf:
                replies[index] = replace(reply, stuck=True)
                continue
            token = draw(scores, scenario.seed, reply.sample, len(reply.tokens))
            total = reply.total + float(log_softmax(logits)[token])
            replies[index] = replace(reply, tokens=(*reply.tokens, token), total=total)
        yield list(replies)
