"""How llama.cpp applies a grammar: it draws with no mask, and only if that token is invalid masks and draws again.

That saves computing most masks, and gives another distribution than masking first, since the first try's cuts are
made among invalid tokens too. The two tries are added up here, so what is shown and drawn from is exact.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

from playground.core.chain import Context, Work
from playground.core.explanation import Explanation, explains
from playground.core.sampler import MASK, sampler
from playground.core.scores import Scores, from_weights, keep, probabilities_or_zeros, softmax
from playground.core.settings import Control


@sampler(
    "Mask on redraw",
    "constraint",
    home="llama.cpp",
    replaces=lambda other: other.name == MASK,
)
def redraw(
    scores: Scores,
    context: Context,
    redraw: Annotated[bool, Field(title="Mask on redraw"), Control("switch", start=True)] = False,
) -> Scores:
    """Draws with no mask. If that token is invalid, masks the model's logits, runs the chain again and redraws."""
    first = softmax(scores)
    invalid = first[~context.allowed].sum()
    if not invalid:
        return keep(scores, context.allowed)
    second = probabilities_or_zeros(context.rerun(keep(context.logits, context.allowed)))
    return from_weights(first * context.allowed + invalid * second)


@explains(redraw)
def _(work: Work) -> Explanation:
    first, allowed = softmax(work.before), work.context.allowed
    invalid, token = float(first[~allowed].sum()), int(work.after.argmax())
    rule = "p′ = p(first draw), if valid, + P(it is invalid) × p(second draw). "
    if not invalid or not work.left:
        case = "No valid token is left for either draw." if invalid else "Here the first draw is always valid."
        return Explanation(rule + case)
    total = float(np.exp(work.after[token]))
    return Explanation(
        rule + "For {token:token}: {first:percent} + {invalid:percent} × {second:percent} = {total:percent}.",
        token=token,
        first=first[token],
        invalid=invalid,
        second=max(0.0, total - first[token]) / invalid,
        total=total,
    )
