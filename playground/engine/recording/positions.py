"""Record what the sampler chain did at one position."""

from collections.abc import Iterable

import numpy as np

from playground.base.tokens import Tokens
from playground.constraints.language import last_word
from playground.constraints.masks import Mask
from playground.engine.chain import ChainResult
from playground.engine.decoder import Decoder
from playground.engine.run import Run
from playground.engine.scores import Scores, alive, best, keep, probabilities_or_zeros
from playground.engine.steps import DecodeStep
from playground.formats.sampler_registry import MASK
from playground.formats.trace import Candidate, Position, Stage, Step

TOP_RAW = 8
TOP_SURVIVING = 10
TOP_ALLOWED = 6
_FEW_TOKENS = 1000  # which are quicker to pick out than to mask


def record_position(decoder: Decoder, filtered: ChainResult, also: Iterable[int] = ()) -> Position:
    logits, allowed, shown = filtered.logits, filtered.state.allowed, shown_scores(filtered)
    probabilities, after = filtered.model_probabilities(), probabilities_or_zeros(shown)
    stages, mask = _stages(filtered, probabilities), filtered.stages.get(MASK)
    if mask and mask.ran and mask.before is logits:  # as by default, so the chain has done this work
        masked, mask_mass = mask.after, next(stage.kept_mass for stage in stages if stage.name == MASK)
    else:
        masked, mask_mass = keep(logits, allowed), _mass(probabilities, allowed)
    tokens = {*best(logits, TOP_RAW), *best(shown, TOP_SURVIVING), *also}
    if decoder.masks and masked is not shown:  # what the constraint would have liked, even if another stage cut it
        tokens.update(best(masked, TOP_ALLOWED))

    ranked = _ranked(logits, list(tokens))
    return Position(
        stages=stages,
        candidates=[_candidate(filtered, token, rank, probabilities[token], after[token]) for rank, token in ranked],
        vocabulary_size=len(shown),
        mask_kept=int(np.count_nonzero(allowed)),
        mask_mass=mask_mass,
        after_kept=int(np.count_nonzero(alive(shown))),
        rest_probability=_mass_of_the_rest(probabilities, tokens),
        rest_after=_mass_of_the_rest(after, tokens),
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
        logprob=filtered.model_logprob(token),
        by="visitor" if by_visitor else "sampler" if had_choice else "grammar",
        jumped=jumped,
        real_choice=real_choice,
        begun=last_word(decoder.vocabulary.data(filtered.state.reply[-60:])),
        settles=settles,
        field=field,
    )


def replay(run: Run, decoded: DecodeStep, by_visitor: int = 0, first: int = 0) -> list[Step]:
    """The steps of a reply from position `first` on. Its first `by_visitor` tokens were the visitor's."""
    decoder, latest, tokens = run.decoder, run.latest_chain or {}, decoded.tokens
    keys = [(decoder, tokens[:position], decoded.sample) for position in range(first, len(tokens))]
    rows = decoder.iter_logits([key[1] for key in keys if key not in latest])
    chains = (latest.pop(key) if key in latest else decoder.filter(key[1], next(rows), decoded.sample) for key in keys)
    return [
        record_step(decoder, filtered, tokens[position], position < by_visitor, position in decoded.jumped)
        for position, filtered in enumerate(chains, first)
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
            left = alive(result.after)
            previous, kept, mass = result.after, int(np.count_nonzero(left)), _mass(probabilities, left)
        stages.append(Stage(name=name, kept=kept, kept_mass=mass))
    return stages


def _ranked(logits: Scores, tokens: list[int]) -> list[tuple[int, int]]:
    """Each token after its rank in the model's own order, best first. The lower id wins a tie."""
    rivals = np.flatnonzero(logits >= logits[tokens].min())  # usually a few dozen
    scores, ranked = logits[rivals], []
    for token, at in zip(tokens, np.searchsorted(rivals, tokens).tolist(), strict=True):
        ahead = np.count_nonzero(scores[:at] >= scores[at]) + np.count_nonzero(scores[at:] > scores[at])
        ranked.append((int(ahead) + 1, token))
    return sorted(ranked)


def _candidate(filtered: ChainResult, token: int, rank: int, probability: float, after: float) -> Candidate:
    named = filtered.state.vocabulary.token(token)
    return Candidate(
        token_id=token,
        hex=named.hex,
        role=named.role,
        rank=rank,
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
    if (count := np.count_nonzero(tokens)) == len(tokens):
        return 1.0
    return min(1.0, float((probabilities[tokens] if count < _FEW_TOKENS else probabilities * tokens).sum()))


def _mass_of_the_rest(probabilities: Scores, tokens: set[int]) -> float:
    """Summed, since one minus the others would lose a small mass in rounding."""
    rest = probabilities.copy()
    rest[list(tokens)] = 0
    return min(1.0, float(rest.sum()))
