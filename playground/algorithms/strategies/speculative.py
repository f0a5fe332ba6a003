"""Speculative sampling: a small model drafts k tokens, and the target checks them all in one call.

With p the target's distribution and q the draft's, both after the sampler chain, a drafted token x is
accepted with probability min(1, p(x) / q(x)). At the first rejection a token is drawn from the residual,
max(0, p - q), instead. Together these give exactly p, however bad the draft is.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.draw import draw
from playground.core.recorder import Filtered, best
from playground.core.scores import Scores, softmax
from playground.core.trace import Drafted, Residual, SpeculativeRound

_DRAFT, _TEST, _TARGET = 1, 2, 0  # three independent streams of noise


def speculate(target: Decoder, draft: Decoder, k: int, path: Tokens = ()) -> Iterator[SpeculativeRound]:
    seed, token_of = target.scenario.seed, target.vocabulary.token
    while not target.is_finished(path):
        start = len(path)
        guess, qs = _draft(draft, path, k)
        prefixes = [guess[:length] for length in range(start, len(guess) + 1) if not target.is_finished(guess[:length])]
        ps = [_distribution(target, *pair) for pair in zip(prefixes, target.scores(prefixes), strict=True)]

        drafted, rejected_at = [], None
        for index, (token, p, q) in enumerate(zip(guess[start:], ps, qs, strict=False)):
            luck = np.random.default_rng([_TEST, start + index, seed]).random() if rejected_at is None else None
            accepted = luck is not None and luck < p[token] / q[token]
            drafted.append(Drafted(**dict(token_of(token)), q=q[token], p=p[token], draw=luck, accepted=accepted))
            if accepted:
                path += (token,)
            elif rejected_at is None:
                rejected_at = index

        # One more token comes free with the call: from the residual, or if all were accepted, from p itself.
        extra, leftovers = None, []
        if not target.is_finished(path):
            p = ps[len(path) - start]
            q = np.zeros(len(p)) if rejected_at is None else qs[rejected_at]
            if (residual := np.maximum(p - q, 0)).any():
                with np.errstate(divide="ignore"):
                    scores = np.log(residual / residual.sum())
                extra = draw(scores, seed, _TARGET, len(path))
                leftovers = [
                    Residual(**dict(token_of(token)), p=p[token], q=q[token], share=float(np.exp(scores[token])))
                    for token in dict.fromkeys([*best(scores, 6), extra])
                ]
                path += (extra,)
        stuck = extra is None and not target.is_finished(path)
        yield SpeculativeRound(
            start=start, token_ids=list(path[start:]), drafted=drafted, residual=leftovers, extra=extra, dead_end=stuck
        )
        if stuck:
            return


def _draft(draft: Decoder, path: Tokens, k: int) -> tuple[Tokens, list[Scores]]:
    qs: list[Scores] = []
    while len(qs) < k and not draft.is_finished(path):
        filtered = Filtered(draft, path, draft.scores([path])[0])
        if filtered.dead_end:
            break
        qs.append(softmax(filtered.scores))
        path += (draw(filtered.scores, draft.scenario.seed, _DRAFT, len(path)),)
    return path, qs


def _distribution(decoder: Decoder, path: Tokens, logits: Scores) -> Scores:
    filtered = Filtered(decoder, path, logits)
    return np.zeros(len(logits)) if filtered.dead_end else softmax(filtered.scores)
