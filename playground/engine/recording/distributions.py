"""Work a recorded step out again, for every token of the vocabulary. A trace itself keeps only the top few."""

import difflib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.base.validation import brief
from playground.constraints.masks import Mask
from playground.engine.chain import ChainResult
from playground.engine.decoder import Decoder
from playground.engine.recording.positions import record_position, shown_scores
from playground.engine.scores import Scores, alive, probabilities_or_zeros, softmax
from playground.formats.trace import Position, Trace
from playground.model.vocabulary import Vocabulary

# Batching moves a logit by up to 1e-3. A low temperature magnifies that, and it can move a cut in the long tail.
_PROBABILITY_TOLERANCE, _AFTER_TOLERANCE, _COUNT_TOLERANCE = 0.005, 0.01, 0.01


@dataclass(frozen=True)
class Distribution:
    """Each array is by token id."""

    vocabulary: Vocabulary
    logits: Scores
    probabilities: Scores  # the model's own
    after: Scores
    kept: Mask
    allowed: Mask
    removed_by: NDArray[np.object_]


def check_stage(position: Position, stage: object) -> None:
    names = [one.name for one in position.stages]
    if stage is not None and not (isinstance(stage, str) and stage in names):
        close = difflib.get_close_matches(str(stage), names, n=1)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        raise InputError(f"This trace has no stage {brief(stage)}. {hint}Its stages are {', '.join(names)}.", "after")


def distribution(decoder: Decoder, trace: Trace, index: int, stage: str | None) -> Distribution:
    """With no stage, `after` is that of the trace's candidates."""
    path, recorded = tuple(step.token_id for step in trace.steps), trace.recorded_positions()
    if not _has_same_tokens(decoder, trace, recorded[index]):
        raise InputError(f"{trace.scenario.model} now has other tokens, or another prompt, than this trace recorded.")
    filtered = decoder.filter(path[:index], sample=_sample_index(decoder, trace, path))
    if difference := _difference(decoder, filtered, recorded[index]):
        raise InputError(
            f"Step {index} cannot be worked out again: {difference}. The model, its number type or a sampler has "
            "changed since the trace was made. Run trace.scenario again."
        )
    scores = filtered.stages[stage].after if stage else filtered.scores
    return Distribution(
        decoder.vocabulary,
        filtered.logits,
        softmax(filtered.logits),
        probabilities_or_zeros(scores if stage else shown_scores(filtered)),
        alive(scores),
        filtered.state.allowed,
        _removers(filtered, stage, scores),
    )


def _has_same_tokens(decoder: Decoder, trace: Trace, position: Position) -> bool:
    vocabulary, tokens = decoder.vocabulary, [*position.candidates, *(step.chosen for step in trace.steps)]
    return (
        decoder.full_sequence(()) == tuple(token.token_id for token in trace.prompt_tokens + trace.prefill_tokens)
        and len(vocabulary) == position.vocabulary_size
        and all(0 <= t.token_id < len(vocabulary) and vocabulary.token(t.token_id).hex == t.hex for t in tokens)
    )


def _sample_index(decoder: Decoder, trace: Trace, path: Tokens) -> int:
    """A trace does not say which of its samples won, so find the one whose random numbers give its steps."""
    if not any(stage.is_random for stage in decoder.settings.running()):
        return 0
    left = list(range(len(trace.samples) or 1))
    for index, position in enumerate(trace.recorded_positions()):
        if len(left) == 1:
            break
        [logits], fitting, drawing = decoder.logits([path[:index]]), [], []
        is_drawn = len(trace.scenario.path) <= index < len(path)
        for sample in left:
            if not _difference(decoder, filtered := decoder.filter(path[:index], logits, sample), position):
                fitting.append(sample)
                if is_drawn and filtered.draw() == path[index]:
                    drawing.append(sample)
        left = drawing or fitting or left[:1]
    return left[0]  # of samples that are alike, the first ranks highest


def _difference(decoder: Decoder, filtered: ChainResult, recorded: Position) -> str:
    """How the chain's result differs from the record by more than rounding, or ""."""
    now = record_position(decoder, filtered, [candidate.token_id for candidate in recorded.candidates])
    pairs = [(then, now.candidate(then.token_id)) for then in recorded.candidates]
    for then, one in pairs:
        if not math.isclose(then.probability, one.probability, rel_tol=_PROBABILITY_TOLERANCE, abs_tol=1e-12):
            return f"the model gave token {one.token_id} {then.probability:.4g}, and now gives it {one.probability:.4g}"
    stages = {stage.name: stage for stage in now.stages}
    for was in recorded.stages:
        if not (stage := stages.get(was.name)):
            return f"the chain has no stage {was.name} now"
        if not math.isclose(was.kept, stage.kept, rel_tol=_COUNT_TOLERANCE):
            return f"{was.name} kept {was.kept:,} tokens, and now keeps {stage.kept:,}"
        if abs(was.kept_mass - stage.kept_mass) > _PROBABILITY_TOLERANCE:
            return f"{was.name} kept {was.kept_mass:.4g} of the probability, and now keeps {stage.kept_mass:.4g}"
    for then, one in pairs:
        if abs(then.after - one.after) > _AFTER_TOLERANCE:
            return f"the chain left token {one.token_id} {then.after:.4g}, and now leaves it {one.after:.4g}"
    return ""


def _removers(filtered: ChainResult, last: str | None, scores: Scores) -> NDArray[np.object_]:
    """`positions.remover` for all tokens at once, as far as the stage `last`."""
    results = list(filtered.stages.values())[: list(filtered.stages).index(last) + 1 if last else None]
    reach = [(result, np.full(len(scores), True)) for result in results]
    if (second := filtered.second_try) and len(results) > len(second.stages):
        reach[: len(second.stages)] = [(result, filtered.state.allowed) for result in second.stages.values()]
    names = np.full(len(scores), None, dtype=object)
    for result, tokens in reversed(reach):
        names[tokens & ~alive(result.after) & ~alive(scores)] = result.stage.name
    return names
