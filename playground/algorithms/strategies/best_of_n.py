"""Best of N: sample N replies as one batch, and keep the one that scores highest."""

from __future__ import annotations

from collections.abc import Iterator

from playground.algorithms.strategies.together import Reply, grow_together
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.constraints.language import Language, language_of
from playground.core.decoder import Decoder
from playground.core.scenario import BestOfN
from playground.core.trace import Hypothesis


def best_of_n(decoder: Decoder, strategy: BestOfN, start: Tokens = ()) -> Iterator[tuple[list[Hypothesis], bool]]:
    """The ranking after each step, and whether it is final."""
    validator = _validator(strategy)
    for replies in grow_together([Reply(decoder, sample, start) for sample in range(strategy.n)]):
        final = not any(reply.running for reply in replies)
        ranked = [_judge(reply, strategy, len(start), validator if final else None) for reply in replies]
        yield sorted(ranked, key=lambda h: (h.passed is False, h.finish == "dead_end", -h.score)), final


def _validator(strategy: BestOfN) -> Language | None:
    try:
        return language_of(strategy.validator) if strategy.validator else None
    except InputError as error:
        raise InputError(f"In the validator: {error}", "strategy.validator", error.line, error.column) from None


def _judge(reply: Reply, strategy: BestOfN, forced: int, validator: Language | None) -> Hypothesis:
    """The total favours short replies, since every token costs something. The mean does not."""
    drawn = max(1, len(reply.tokens) - forced)
    return Hypothesis(
        text=reply.decoder.text(reply.tokens),
        score=reply.total / drawn if strategy.score == "mean" else reply.total,
        total=reply.total,
        token_ids=list(reply.tokens),
        finish=reply.finish,
        # Unlike a mask, a validator only looks at the finished text. It cannot steer.
        passed=validator.check(reply.decoder.data(reply.tokens)).accepted if validator else None,
    )
