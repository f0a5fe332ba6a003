"""Best of N: sample N replies as one batch, and keep the one that scores highest. scorers/ has the ways to score.

Also called sample-and-rank: Adiwardana et al., 2020, "Towards a Human-like Open-Domain Chatbot".
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from playground.algorithms.strategies.sample import Sample
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import brief, text_up_to
from playground.constraints.closed_fields import schema_fields
from playground.constraints.grouping import UNGROUPED, Grouping
from playground.constraints.language import Language, answer_in, language_of
from playground.constraints.source import Constraint
from playground.engine.batching import decode_batch
from playground.engine.decoder import Decoder
from playground.engine.run import Run, decode
from playground.engine.steps import DecodeStep, RankingStep, ScoredReply
from playground.formats.sampling import HOW_TO_LOAD, Sampling
from playground.formats.scorer_registry import SCORERS, Samples, Scorer
from playground.formats.settings import Control
from playground.formats.strategy import Strategy

_DEFAULT_SCORE = "mean"


class BestOfN(Strategy):
    """Samples N replies as one batch, and keeps the best: by log-probability, a vote, MBR or your own scorer."""

    label = "Best of N"
    group = "Choose among samples"
    purpose = "score, vote or MBR"
    rank = 4

    kind: Literal["best_of_n"] = "best_of_n"
    n: int = Field(default=8, ge=1, le=limits.BEST_OF, title="N", description="How many replies are sampled.")
    score: Annotated[str, text_up_to(1000), Control("choice", choices=SCORERS.keys)] = Field(
        default=_DEFAULT_SCORE,
        description="Log-probability, the commonest answer, the most typical one, or a scorer of your own.",
    )
    answer: Annotated[str, text_up_to(1000)] = Field(
        default="",
        title="Answer: field or /regex/",
        description="What a vote or MBR compares: a JSON field or a /regex/. If empty, the whole reply.",
    )
    validator: Annotated[Constraint | None, Control("constraint")] = Field(
        default=None, description="Checks the finished replies. Those that pass rank first."
    )

    @field_validator("score")
    @classmethod
    def _is_loaded(cls, name: str, info: ValidationInfo) -> str:
        if name not in SCORERS and not getattr((info.context or {}).get("reading"), "holds_a_past_run", False):
            known = ", ".join(map(repr, SCORERS))
            raise ValueError(f"must be one of {known}, not {brief(name)}. Is it a scorer of your own? {HOW_TO_LOAD}")
        return name

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        sentences = []
        if settings.is_deterministic():
            sentences.append("At temperature 0 all N samples are the same. Raise the temperature.")
        if self.answer and self.score in SCORERS and not SCORERS[self.score].reads_answers:
            sentences.append(f"The answer to vote on has no effect under the score {self.score}. Choose vote or mbr.")
        return sentences

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        return ({"num_return_sequences": self.n}, "generate returns the samples unranked.") if sampling else ({}, "")


@decode.register
def best_of_n(strategy: BestOfN, run: Run) -> Iterator[DecodeStep]:
    scorer, validator, grouping = _prepared(strategy, run)
    for steps in decode_batch([run.as_sample(index) for index in range(strategy.n)], Sample()):
        last = all(step.last for step in steps)
        replies = [_checked(run, step, validator if last else None) for step in steps]
        if last and scorer.reads_answers:
            replies = _with_answers(run, replies, grouping)
        used = scorer if last or scorer.scores_prefixes else SCORERS[_DEFAULT_SCORE]
        order, ranking = _ranked(run, replies, used)
        # The batch costs one call for each token of its longest reply.
        longest = max(len(reply.tokens) + reply.stuck for reply in replies) - len(run.start)
        run.usage.calls = longest * run.decoder.calls_per_token
        winner, note = ranking[0], _note(run, ranking, used)
        yield RankingStep(winner.tokens, last, ranking, used.measure, sample=order[0], total=winner.total, note=note)


def _ranked(run: Run, replies: Sequence[ScoredReply], scorer: Scorer) -> tuple[list[int], list[ScoredReply]]:
    """The best score first, and the likelier on a tie. One that failed the validator or is broken comes last."""
    scoring = scorer.score(
        Samples(
            prompt=run.decoder.scenario.prompt,
            texts=[run.decoder.text(reply.tokens) for reply in replies],
            totals=[reply.total for reply in replies],
            lengths=[len(reply.tokens) - len(run.start) for reply in replies],
            answers=[reply.answer for reply in replies],
        )
    )
    scores, utilities = scoring.scores, scoring.utilities
    invalid = [not scorer.scores_prefixes and run.decoder.is_valid(reply.tokens) is False for reply in replies]
    keys = [(one.passed is False, one.stuck, invalid[n], -scores[n], -one.total) for n, one in enumerate(replies)]
    order = sorted(range(len(replies)), key=keys.__getitem__)
    rows = [[utilities[row][column] for column in order] if utilities else None for row in order]
    return order, [replace(replies[n], score=scores[n], utilities=row) for n, row in zip(order, rows, strict=True)]


def _checked(run: Run, step: DecodeStep, validator: Language | None) -> ScoredReply:
    stuck = step.last and not run.decoder.is_finished(step.tokens)
    # Unlike a mask, a validator only looks at the finished text. It cannot steer.
    passed = validator.is_valid(run.decoder.reply_bytes(step.tokens)) if validator else None
    return ScoredReply(step.tokens, step.total or 0.0, 0.0, stuck, passed)


def _with_answers(run: Run, replies: Sequence[ScoredReply], grouping: Grouping | None) -> list[ScoredReply]:
    """A reply that is not valid has no say."""
    decoder, answered = run.decoder, []
    texts = [decoder.text(reply.tokens) for reply in replies]
    if grouping:
        grouping.learn(texts)
    for reply, text in zip(replies, texts, strict=True):
        answer = grouping(text) if grouping else _whole_answer(text, decoder)
        is_out = reply.stuck or reply.passed is False or decoder.is_valid(reply.tokens) is False or answer in UNGROUPED
        answered.append(reply if is_out else replace(reply, answer=answer.strip()))
    return answered


def _whole_answer(text: str, decoder: Decoder) -> str:
    """Under a schema, the layout and the order of the keys are no part of it."""
    answer = answer_in(text, decoder.masks.language if decoder.masks else None)
    if decoder.masks and decoder.masks.language.compiled.is_json:
        with suppress(ValueError):  # it was cut off
            return json.dumps(json.loads(answer, strict=False), sort_keys=True, ensure_ascii=False)
    return answer


def _note(run: Run, ranking: Sequence[ScoredReply], scorer: Scorer) -> str:
    if ranking[0].passed is False:
        return f"None of the {len(ranking)} samples passed the validator; the reply is only the best scoring."
    if scorer.reads_answers and all(reply.answer is None for reply in ranking):
        is_valid = not ranking[0].stuck and run.decoder.is_valid(ranking[0].tokens) is not False
        cause = "has the answer that was named" if is_valid else "is valid"
        return f"None of the {len(ranking)} samples {cause}, so the reply is only the likeliest."
    return ""


def _prepared(strategy: BestOfN, run: Run) -> tuple[Scorer, Language | None, Grouping | None]:
    """A mistake in any of these is reported before the sampling, not after it."""
    BestOfN.read(dict(strategy))  # one from a stored trace may name a scorer that is not loaded
    try:
        validator = language_of(strategy.validator) if strategy.validator else None
    except InputError as error:
        raise InputError(f"In the validator: {error}", "strategy.validator", error.line, error.column) from None
    try:
        return SCORERS[strategy.score], validator, _grouping(strategy.answer.strip(), run.decoder)
    except InputError as error:
        raise InputError(f"In the answer to vote on: {error}", "strategy.answer") from None


def _grouping(answer: str, decoder: Decoder) -> Grouping | None:
    if not answer:
        return None
    if not re.fullmatch("/.+/", answer, re.DOTALL):
        constraint = decoder.scenario.constraint
        fields = {one.pointer[0] for one in schema_fields(constraint) if one.pointer} if constraint else set()
        if answer.startswith("/"):
            raise InputError("A regex must end with a slash too. For flags, start it as in /(?i)yes/.")
        if fields and all(isinstance(name, str) for name in fields) and answer.partition(".")[0] not in fields:
            raise InputError(f"The schema has no field {brief(answer)}. It has {', '.join(sorted(map(str, fields)))}.")
    return Grouping(answer, decoder.masks.language if decoder.masks else None)
