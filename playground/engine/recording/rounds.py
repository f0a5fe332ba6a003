"""Record one round of a strategy: its beams, its ranking, its accept tests or its options."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playground.base.sequences import shared_length
from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder
from playground.engine.recording.decisions import record_decision
from playground.engine.scores import best, from_weights
from playground.engine.steps import (
    BeamStep,
    DecodeStep,
    LookupStep,
    OptionStep,
    RankingStep,
    ScoredReply,
    SearchStep,
    SpeculativeStep,
)
from playground.formats.trace import (
    BeamCandidate,
    BestFirstSearch,
    Decision,
    Drafted,
    Hypothesis,
    Lookup,
    OpenedPrefix,
    Residual,
    SpeculativeRound,
)

_RESIDUAL_TOKENS = 6
_AROUND_A_MATCH = 4  # tokens


@dataclass(frozen=True)
class Round:
    """A `DecodeStep` without its large arrays, so that it can be kept. Each kind of step fills in its own part."""

    tokens: Tokens
    last: bool
    kind: type[DecodeStep] = DecodeStep
    note: str = ""
    candidates: list[BeamCandidate] | None = None
    beams: list[Hypothesis] = field(default_factory=list)
    samples: list[Hypothesis] = field(default_factory=list)
    ranked_by: str = ""
    speculation: SpeculativeRound | None = None
    decision: Decision | None = None
    search: SearchStep | None = None  # it has no arrays


def record_round(decoder: Decoder, step: DecodeStep) -> Round:
    parts: dict[str, Any] = {}
    match step:
        case BeamStep():
            parts = {"candidates": _candidates(decoder, step), "beams": _distinct(decoder, step.finished)}
        case RankingStep():
            parts = {"samples": [_hypothesis(decoder, reply) for reply in step.ranking], "ranked_by": step.by}
        case SpeculativeStep():
            parts = {"speculation": _speculation(decoder, step)}
        case LookupStep():
            parts = {"speculation": _lookup(decoder, step)}
        case SearchStep():
            parts = {
                "search": step,
                "beams": _distinct(decoder, [ScoredReply(*one, one.total) for one in step.finished]),
            }
        case OptionStep():
            parts = {"decision": record_decision(step)}
    return Round(step.tokens, step.last, type(step), step.note, **parts)


def search_record(rounds: Sequence[Round]) -> BestFirstSearch | None:
    if not (steps := [round_.search for round_ in rounds if round_.search]):
        return None
    (start, *others), last = [step.opened for step in steps], steps[-1]
    index = {step.opened.tokens: n for n, step in enumerate(steps)}
    opened = [OpenedPrefix(parent=None, token_id=None, total=start.total)]
    opened += [OpenedPrefix(parent=index[one.tokens[:-1]], token_id=one.tokens[-1], total=one.total) for one in others]
    return BestFirstSearch(
        opened=opened, proved=last.outcome == "proved", bound=last.frontier[0].total if last.frontier else None
    )


def _distinct(decoder: Decoder, replies: Sequence[ScoredReply]) -> list[Hypothesis]:
    """With each marked if a better one has the same text."""
    texts = [decoder.text(reply.tokens) for reply in replies]
    return [_hypothesis(decoder, reply, texts[n] in texts[:n]) for n, reply in enumerate(replies)]


def _hypothesis(decoder: Decoder, reply: ScoredReply, duplicate: bool = False) -> Hypothesis:
    return Hypothesis(
        text=decoder.text(reply.tokens),
        score=reply.score,
        total=reply.total,
        token_ids=list(reply.tokens),
        finish="dead_end" if reply.stuck else decoder.finish(reply.tokens),
        duplicate=duplicate,
        passed=reply.passed,
        answer=reply.answer,
        utilities=reply.utilities,
        group=reply.group,
    )


def _candidates(decoder: Decoder, step: BeamStep) -> list[BeamCandidate]:
    texts = [(decoder.data(beam.tokens), decoder.has_ended(beam.tokens), beam.group) for beam in step.candidates]
    return [
        BeamCandidate(
            **dict(decoder.vocabulary.token(beam.tokens[-1])),
            parent=beam.parent,
            step_score=beam.step_score,
            total=beam.total,
            fate="kept" if beam in step.kept else "finished" if beam in step.ended else "pruned",
            duplicate=texts[rank] in texts[:rank],
            offset=beam.offset,
            group=beam.group,
            penalty=beam.penalty,
            pushed_out=beam.pushed_out and beam not in step.kept,
        )
        for rank, beam in enumerate(step.candidates)
    ]


def _speculation(decoder: Decoder, step: SpeculativeStep) -> SpeculativeRound:
    token_of, uniforms = decoder.vocabulary.token, dict(enumerate(step.uniforms))
    drafted = [
        Drafted(
            **dict(token_of(token)), q=q[token], p=p[token], draw=uniforms.get(index), accepted=index < step.accepted
        )
        for index, (token, p, q) in enumerate(zip(step.drafted, step.p, step.q, strict=False))
    ]
    extra, residual = None, []
    if step.residual is not None:
        extra, p = step.tokens[-1], step.p[step.accepted]
        q = step.q[step.accepted] if step.accepted < len(step.q) else np.zeros(len(p))
        residual = [
            Residual(**dict(token_of(token)), p=p[token], q=q[token], share=step.residual[token])
            for token in dict.fromkeys([*best(from_weights(step.residual), _RESIDUAL_TOKENS), extra])
        ]
    return SpeculativeRound(
        start=step.start,
        token_ids=list(step.tokens[step.start :]),
        drafted=drafted,
        residual=residual,
        extra=extra,
        dead_end=step.last and not decoder.is_finished(step.tokens),
    )


def _lookup(decoder: Decoder, step: LookupStep) -> SpeculativeRound:
    token_of, added = decoder.vocabulary.token, step.tokens[step.start :]
    text, accepted = decoder.full_sequence(step.tokens[: step.start]), shared_length(step.drafted, added)
    chances = {index: p[token] for index, (token, p) in enumerate(zip(step.drafted, step.p, strict=False))}
    drafted = [
        Drafted(**dict(token_of(token)), q=1, p=chances.get(index), draw=None, accepted=index < accepted)
        for index, token in enumerate(step.drafted)
    ]
    residual = []
    for extra, p in zip(added[accepted:], step.p[accepted:], strict=True):  # there is at most one
        residual.append(
            Residual(**dict(token_of(extra)), p=p[extra], q=0, share=p[extra] / (1 - chances.get(accepted, 0) or 1))
        )
    before, after = Tokens(), Tokens()
    if step.source is not None:
        before = text[: step.source - step.ngram][-_AROUND_A_MATCH:]
        after = text[step.source + len(drafted) :][:_AROUND_A_MATCH]
    return SpeculativeRound(
        start=step.start,
        token_ids=list(added),
        drafted=drafted,
        residual=residual,
        extra=residual[0].token_id if residual else None,
        dead_end=step.last and not decoder.is_finished(step.tokens),
        lookup=Lookup(
            ngram=list(map(token_of, text[-step.ngram :])),
            source=step.source,
            in_prompt=step.source is not None and step.source < len(decoder.prompt),
            before=list(map(token_of, before)),
            after=list(map(token_of, after)),
        ),
    )
