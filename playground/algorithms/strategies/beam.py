"""Beam search, as transformers runs it with `early_stopping=False`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playground.base.tokens import Tokens
from playground.core.chain import run_chain
from playground.core.decoder import Decoder
from playground.core.recorder import best
from playground.core.scenario import Beam
from playground.core.scores import log_softmax
from playground.core.trace import BeamCandidate, Hypothesis


@dataclass(frozen=True)
class Path:
    tokens: Tokens
    total: float  # the sum of its step scores


@dataclass(frozen=True)
class Round:
    candidates: list[BeamCandidate]  # best first; none at a dead end
    running: list[Path]
    finished: list[Hypothesis]  # the best so far, best first
    last: bool


def beam_search(decoder: Decoder, beam: Beam, start: Tokens = ()) -> Iterator[Round]:
    """One round for each position after `start`."""
    running, finished = [Path(start, 0.0)], list[Hypothesis]()
    for length in range(1, decoder.max_steps - len(start) + 1):
        out_of_room = len(start) + length == decoder.max_steps
        normaliser = length**beam.length_penalty
        candidates, kept, spelt = [], list[Path](), []

        for rank, (total, parent, token, score) in enumerate(_extensions(decoder, running, beam)):
            tokens = (*running[parent].tokens, token)
            fate: Literal["kept", "pruned", "finished"] = "pruned"
            if decoder.has_ended(tokens) or out_of_room:
                if rank < beam.width:
                    fate = "finished"
                    finished.append(_hypothesis(decoder, tokens, total, total / normaliser))
            elif len(kept) < beam.width:
                fate = "kept"
                kept.append(Path(tokens, total))
            spelt.append((decoder.data(tokens), decoder.has_ended(tokens)))
            piece, twin = dict(decoder.vocabulary.token(token)), spelt[-1] in spelt[:-1]
            candidates.append(
                BeamCandidate(**piece, parent=parent, step_score=score, total=total, fate=fate, duplicate=twin)
            )

        running = kept
        finished = sorted(finished, key=lambda hypothesis: -hypothesis.score)[: beam.width]
        # Stop once the best running beam, if it ended now at no cost, would not make the list.
        last = not running or (len(finished) == beam.width and running[0].total / normaliser <= finished[-1].score)
        texts = [hypothesis.text for hypothesis in finished]
        marked = [h.model_copy(update={"duplicate": h.text in texts[:rank]}) for rank, h in enumerate(finished)]
        yield Round(candidates, running, marked, last)
        if last:
            return


def _extensions(decoder: Decoder, running: list[Path], beam: Beam) -> list[tuple[float, int, int, float]]:
    """The best one-token extensions as (total, parent, token, step score), best first."""
    # Each beam could use up one candidate for each end token; this many always leaves `width` running.
    count = beam.width * (1 + len(decoder.vocabulary.end_tokens))
    settings = decoder.scenario.sampling.for_beam_search()
    extensions = []
    for parent, logits in enumerate(decoder.scores([path.tokens for path in running])):
        # The chain works on log-probabilities here, and by default what the mask removes is not shared out again.
        *_, scores = run_chain(log_softmax(logits), settings, decoder.context(running[parent].tokens)).values()
        if beam.renormalise and scores.max() > -np.inf:
            scores = log_softmax(scores)  # then a beam pays nothing for what the mask removed
        for token in best(scores, count):
            extensions.append((running[parent].total + float(scores[token]), parent, token, float(scores[token])))
    return sorted(extensions, key=lambda extension: -extension[0])[:count]


def _hypothesis(decoder: Decoder, tokens: Tokens, total: float, score: float) -> Hypothesis:
    return Hypothesis(
        text=decoder.text(tokens),
        score=score,
        total=total,
        token_ids=list(tokens),
        finish="eos" if decoder.has_ended(tokens) else "length",
    )


def leader(rounds: list[Round], start: Tokens, done: bool) -> Tokens:
    """The winner of a finished search; otherwise the best beam that was still running."""
    if done and rounds and rounds[-1].finished:
        return tuple(rounds[-1].finished[0].token_ids)
    return next((round_.running[0].tokens for round_ in reversed(rounds) if round_.running), start)
