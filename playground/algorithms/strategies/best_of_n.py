"""Best of N: sample N replies as one batch, and keep the one that scores highest.

Also called sample-and-rank: Adiwardana et al., 2020, "Towards a Human-like Open-Domain Chatbot".
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from playground.algorithms.strategies.sample import Sample
from playground.base import limits
from playground.base.errors import InputError
from playground.constraints.language import Language, language_of
from playground.constraints.source import Constraint
from playground.engine.batching import decode_batch
from playground.engine.run import Run, decode
from playground.engine.steps import DecodeStep, RankingStep, ScoredReply
from playground.formats.sampling import Sampling
from playground.formats.settings import Control
from playground.formats.strategy import Strategy


class BestOfN(Strategy):
    """Samples N replies as one batch, and keeps the one with the best log-probability."""

    label = "Best of N"
    rank = 2

    kind: Literal["best_of_n"] = "best_of_n"
    n: int = Field(default=8, ge=1, le=limits.BEST_OF, title="N", description="How many replies are sampled.")
    score: Literal["mean", "total"] = Field(
        default="mean", title="Log-probability", description="The total favours short replies; the mean does not."
    )
    validator: Annotated[Constraint | None, Control("constraint")] = Field(
        default=None, description="Checks the finished replies. Those that pass rank first."
    )

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        same = "At temperature 0 all N samples are the same. Raise the temperature."
        return [same] if settings.is_deterministic() else []

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        return ({"num_return_sequences": self.n}, "generate returns the samples unranked.") if sampling else ({}, "")


@decode.register
def best_of_n(strategy: BestOfN, run: Run) -> Iterator[DecodeStep]:
    validator = _validator(strategy)
    for steps in decode_batch([run.as_sample(index) for index in range(strategy.n)], Sample()):
        last = all(step.last for step in steps)
        replies = [_score(run, step, strategy, validator if last else None) for step in steps]
        order = sorted(range(strategy.n), key=lambda index: _rank(replies[index]))
        ranking = [replies[index] for index in order]
        # The batch costs one call for each token of its longest reply.
        run.usage.calls = max(len(reply.tokens) + reply.stuck for reply in replies) - len(run.start)
        winner, by = ranking[0], f"{strategy.score} log-probability"
        yield RankingStep(winner.tokens, last, ranking, by, sample=order[0], total=winner.total)


def _score(run: Run, step: DecodeStep, strategy: BestOfN, validator: Language | None) -> ScoredReply:
    total, length = step.total or 0.0, max(1, len(step.tokens) - len(run.start))
    score = total / length if strategy.score == "mean" else total
    stuck = step.last and not run.decoder.is_finished(step.tokens)
    # Unlike a mask, a validator only looks at the finished text. It cannot steer.
    passed = validator.is_valid(run.decoder.reply_bytes(step.tokens)) if validator else None
    return ScoredReply(step.tokens, total, score, stuck, passed)


def _rank(reply: ScoredReply) -> tuple[bool, bool, float]:
    """The best score first, but a reply that failed the validator or met a dead end comes after all others."""
    return reply.passed is False, reply.stuck, -reply.score


def _validator(strategy: BestOfN) -> Language | None:
    try:
        return language_of(strategy.validator) if strategy.validator else None
    except InputError as error:
        raise InputError(f"In the validator: {error}", "strategy.validator", error.line, error.column) from None
