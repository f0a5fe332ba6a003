"""Speculative sampling: a small model drafts some tokens, and the target model checks them in one call.

With p the target's distribution and q the draft's, both after the sampler chain, a drafted token x is
accepted with probability min(1, p(x) / q(x)). At the first rejection a token is drawn from the residual,
max(0, p - q), instead. Together these give exactly p, however bad the draft is.

Leviathan et al., 2023, "Fast Inference from Transformers via Speculative Decoding", and Chen et al., 2023,
"Accelerating Large Language Model Decoding with Speculative Sampling".
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from playground.base import limits
from playground.base.tokens import Tokens
from playground.base.validation import text_up_to
from playground.engine.decoder import Decoder
from playground.engine.draw import draw
from playground.engine.run import Run, decode
from playground.engine.scores import Scores, from_weights, probabilities_or_zeros, softmax
from playground.engine.steps import DecodeStep, SpeculativeStep
from playground.formats.settings import Control
from playground.formats.strategy import Strategy
from playground.model.registry import DEFAULT_MODEL

_TARGET, _DRAFT, _TEST = range(3)  # three independent streams of noise


class Speculative(Strategy):
    """A small model drafts k tokens, and the chosen model checks them all in one call."""

    label = "Speculative"
    group = "Save model calls"
    purpose = "a small model drafts"
    rank = 5
    drafts = True

    kind: Literal["speculative"] = "speculative"
    draft_model: Annotated[str, text_up_to(1000), Control("model")] = Field(
        default=DEFAULT_MODEL, description="It must share the chosen model's vocabulary."
    )
    k: int = Field(
        default=5, ge=1, le=limits.DRAFT_TOKENS, title="k", description="How many tokens are drafted in each round."
    )

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        return {"assistant_model": f"transformers.AutoModelForCausalLM.from_pretrained({self.draft_model!r})"}, ""


@decode.register
def speculate(strategy: Speculative, run: Run) -> Iterator[DecodeStep]:
    target, draft = run.decoder, run.decoder.as_draft(strategy.draft_model, "strategy.draft_model")
    path, seed, last = run.start, target.scenario.seed, False
    while not last:
        start = len(path)
        guess, q = _propose(run, draft, path, strategy.k)
        p = _check(run, target, path, guess)

        # Accept each token with probability min(1, p / q), up to the first that fails.
        n, uniforms = 0, []
        for x in guess:
            uniforms.append(np.random.default_rng([_TEST, start + n, seed]).random())
            if uniforms[n] >= p[n][x] / q[n][x]:
                break
            n += 1
        path += guess[:n]

        # The same call gives one more token: from the residual or, if all were accepted, from p itself.
        residual = None
        if not target.is_finished(path):
            residual = _normalised(np.maximum(p[n] - q[n], 0) if n < len(guess) else p[n])
        if residual is not None:
            path += (draw(from_weights(residual), seed, _TARGET, len(path)),)

        last = residual is None or target.is_finished(path)
        yield SpeculativeStep(path, last, start, guess, p, q, uniforms, n, residual)


def _propose(run: Run, draft: Decoder, path: Tokens, k: int) -> tuple[Tokens, list[Scores]]:
    """Up to k tokens from the draft, a call each, with the distributions that they were drawn from."""
    guess: Tokens = ()
    q: list[Scores] = []
    while len(guess) < k and not draft.is_finished(path + guess):
        filtered = draft.filter(path + guess, run.logits(draft, [path + guess])[0])
        if filtered.dead_end:
            break
        q.append(softmax(filtered.scores))
        guess += (filtered.draw(_DRAFT),)
    return guess, q


def _check(run: Run, target: Decoder, path: Tokens, guess: Tokens) -> list[Scores]:
    """The target's distribution before each drafted token and after the last, all from one call."""
    prefixes = [path + guess[:n] for n in range(len(guess) + 1) if not target.is_finished(path + guess[:n])]
    rows = zip(prefixes, run.logits(target, prefixes), strict=True)
    return [probabilities_or_zeros(target.filter(prefix, logits).scores) for prefix, logits in rows]


def _normalised(weights: Scores) -> Scores | None:
    """None at a dead end."""
    return weights / weights.sum() if weights.any() else None
