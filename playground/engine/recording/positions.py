"""Record what the sampler chain did at one position."""

from collections.abc import Iterable

import numpy as np

from playground.base.tokens import Tokens
from playground.constraints.language import last_word
from playground.constraints.masks import Mask
from playground.engine.chain import ChainResult
from playground.engine.decoder import Decoder
from playground.engine.scores import Scores, alive, best, keep, log_softmax, probabilities_or_zeros, softmax
from playground.engine.steps import DecodeStep
from playground.formats.trace import Candidate, Position, Stage, Step

TOP_RAW = 8
TOP_SURVIVING = 10
TOP_ALLOWED = 6


def record_position(decoder: Decoder, filtered: ChainResult, also: Iterable[int] = ()) -> Position:
    logits, allowed, shown = filtered.logits, filtered.state.allowed, shown_scores(filtered)
    probabilities, after = softmax(logits), probabilities_or_zeros(shown)
    tokens = {*best(logits, TOP_RAW), *best(shown, TOP_SURVIVING), *also}
    if decoder.masks:  # what the constraint would have liked, even if another stage cut it
        tokens.update(best(keep(logits, allowed), TOP_ALLOWED))
    rest = np.ones(len(shown), dtype=bool)
    rest[list(tokens)] = False

    candidates = [_candidate(filtered, token, probabilities[token], after[token]) for token in tokens]
    return Position(
        stages=_stages(filtered, probabilities),
        candidates=sorted(candidates, key=lambda candidate: candidate.rank),
        vocabulary_size=len(shown),
        mask_kept=int(np.count_nonzero(allowed)),
        mask_mass=_mass(probabilities, allowed),
        after_kept=int(np.count_nonzero(alive(shown))),
        rest_probability=_mass(probabilities, rest),
        rest_after=_mass(after, rest),
    )


def record_step(
    decoder: Decoder,
    filtered: ChainResult,
    token: int,
    by_visitor: bool = False,
    jumped: bool = False,
    also: Tokens = (),
) -> Step:
    path = filtered.state.reply[len(decoder.prefill) :]
    before, settles, field = decoder.data(path), "", None
    had_choice, real_choice = decoder.offers_choice(path, token)
    if decoder.masks:
        language, piece = decoder.masks.language, decoder.piece(path, token)
        settles, field = language.settled_word(before + piece) if piece else "", language.field(before, piece)
    return Step(
        **dict(record_position(decoder, filtered, also=(token, *also))),
        token_id=token,
        logprob=float(log_softmax(filtered.logits)[token]),
        by="visitor" if by_visitor else "sampler" if had_choice else "grammar",
        jumped=jumped,
        real_choice=real_choice,
        begun=last_word(decoder.vocabulary.data(filtered.state.reply[-60:])),
        settles=settles,
        field=field,
    )


def replay(decoder: Decoder, decoded: DecodeStep, by_visitor: int = 0, first: int = 0) -> list[Step]:
    """The steps of a reply from position `first` on. Its first `by_visitor` tokens were the visitor's."""
    paths = [decoded.tokens[:position] for position in range(first, len(decoded.tokens))]
    return [
        record_step(
            decoder,
            decoder.filter(path, row, decoded.sample),
            decoded.tokens[position],
            position < by_visitor,
            position in decoded.jumped,
        )
        for position, (path, row) in enumerate(zip(paths, decoder.iter_logits(paths), strict=True), first)
    ]


def shown_scores(filtered: ChainResult) -> Scores:
    """Greedy leaves one token at 100%, which shows nothing, so show what it chose from."""
    stage, second = filtered.settings.greedy_stage(), filtered.second_try
    if stage is None:
        return filtered.scores
    entering = (second if second and stage in second.stages else filtered).stages[stage].before
    masked_later = any(other.role == "constraint" for other in filtered.settings.replaced().values())
    return keep(entering, filtered.state.allowed) if masked_later else entering


def _stages(filtered: ChainResult, probabilities: Scores) -> list[Stage]:
    stages, previous, kept, mass = [], None, 0, 0.0
    for name, result in filtered.stages.items():
        if result.after is not previous:
            previous, kept, mass = result.after, result.output_count, _mass(probabilities, alive(result.after))
        stages.append(Stage(name=name, kept=kept, kept_mass=mass))
    return stages


def _candidate(filtered: ChainResult, token: int, probability: float, after: float) -> Candidate:
    logits = filtered.logits
    ahead = np.count_nonzero(logits[:token] >= logits[token]) + np.count_nonzero(logits[token:] > logits[token])
    return Candidate(
        **dict(filtered.state.vocabulary.token(token)),
        rank=int(ahead) + 1,
        probability=float(probability),
        after=float(after),
        removed_by=remover(filtered, token),
        allowed=bool(filtered.state.allowed[token]),
    )


def remover(filtered: ChainResult, token: int) -> str | None:
    """The stage that removed a token. If the chain ran twice (see redraw.py), the second run counts."""
    if filtered.scores[token] > -np.inf:
        return None
    results = list(filtered.stages.values())
    if second := filtered.second_try:
        results = (list(second.stages.values()) if filtered.state.allowed[token] else []) + results[
            len(second.stages) :
        ]
    return next(result.stage.name for result in results if result.after[token] == -np.inf)


def _mass(probabilities: Scores, tokens: Mask) -> float:
    return 1.0 if tokens.all() and probabilities.any() else min(1.0, float((probabilities * tokens).sum()))
