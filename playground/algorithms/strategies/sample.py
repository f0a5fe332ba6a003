"""Ancestral sampling, the plain decoding loop: get the logits, filter them, draw a token, and repeat.

See Holtzman et al., 2020, "The Curious Case of Neural Text Degeneration". At temperature 0 it is greedy decoding.
Jump-forward is from Zheng et al., 2024, "SGLang: Efficient Execution of Structured Language Model Programs".
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from playground.base.phrases import listing
from playground.engine.batching import prefetch
from playground.engine.jump_forward import with_forced_text
from playground.engine.option_scoring import TokenPlan
from playground.engine.run import Run, decode, plan_ahead
from playground.engine.scores import Scores
from playground.engine.steps import DecodeStep
from playground.formats.sampling import Sampling
from playground.formats.strategy import Strategy


def sample(run: Run) -> Iterator[DecodeStep]:
    decoder, tokens, logprob = run.decoder, run.start, 0.0
    while not decoder.is_finished(tokens):
        logits = run.next_logits(tokens)
        filtered = run.filter(tokens, logits)  # the mask, temperature, top-k, top-p and so on
        if filtered.dead_end:  # no token is left
            yield DecodeStep(tokens, last=True, total=logprob)
            return
        token = filtered.draw()
        tokens += (token,)
        logprob += filtered.model_logprob(token)
        del logits, filtered  # megabytes each, and a batch keeps many of these loops paused at once
        yield DecodeStep(tokens, last=decoder.is_finished(tokens), total=logprob)


def sample_with_jumps(strategy: Sample, run: Run) -> Iterator[DecodeStep]:
    """Append the text that the constraint forces, without asking the model; then draw one token, and repeat."""
    step = DecodeStep(run.start, last=False)
    while not step.last:
        tokens = with_forced_text(run.decoder, step.tokens)
        jumped = range(len(step.tokens), len(tokens))
        if tokens not in run.prefetched:
            prefetch(strategy, [(run, step.tokens)])  # from before the jump, so the trace gets those logits too
        step = next(sample(run.resumed(tokens)), DecodeStep(tokens, last=True))
        yield replace(step, jumped=jumped, total=None)


class Sample(Strategy):
    """Draws one token at a time."""

    label = "Sample"
    group = "Draw at random"
    purpose = "one token at a time"
    rank = 0
    stepwise = True
    batches = True

    kind: Literal["sample"] = "sample"
    jump_forward: bool = Field(default=False, title="Jump-forward", description="Skips the model on forced text.")

    @property
    def jumps(self) -> bool:
        return self.jump_forward

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        if self.jump_forward and not masked:
            return ["Jump-forward has no effect without a constraint."]
        skipped = [stage.short_name for stage in settings.running(masked=False) if stage.role != "ban"]
        if self.jump_forward and skipped:
            return [f"Jump-forward writes forced text with no draw, so it does not apply {listing(skipped)} there."]
        return []

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        return {}, ""


@decode.register
def _(strategy: Sample, run: Run) -> Iterator[DecodeStep]:
    return sample_with_jumps(strategy, run) if strategy.jump_forward else sample(run)


@plan_ahead.register
def plan_forced_text(strategy: Sample, run: Run, logits: Scores) -> TokenPlan | None:
    """For the logits processor: the tokens that jump-forward would write next."""
    tokens = with_forced_text(run.decoder, run.start) if strategy.jump_forward else run.start
    return TokenPlan(tokens, run.decoder.vocabulary.exists) if tokens != run.start else None
