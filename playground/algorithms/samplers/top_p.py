"""Top-p, or nucleus, sampling: Holtzman et al., 2020, "The Curious Case of Neural Text Degeneration"."""

from typing import Annotated

import numpy as np
from pydantic import Field

from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, keep_best, softmax
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Slider

Mass = Annotated[float, Field(ge=0, le=1, title="Top-p"), Slider(0, 1, 0.01)]


@sampler(
    "Top-p", "tail", monotone=True, candidate_count=lambda result: result.output_count, processor="TopPLogitsWarper"
)
def top_p(scores: Scores, context: Context, top_p: Mass = 1.0) -> Scores:
    """Keeps the fewest top tokens whose probabilities add up to p."""
    probabilities = np.sort(softmax(scores))[::-1]  # best first
    cumulative = np.cumsum(probabilities)
    count = 1 + int(np.searchsorted(cumulative[:-1], top_p))  # up to the first token at which the sum reaches p
    return keep_best(scores, count)


@explains(top_p, when_off=True)
def _(result: StageResult) -> Explanation:
    p, left, totals = result.settings.top_p, result.output_count, np.minimum(np.cumsum(result.p), 1)
    sums = "Keep the fewest top tokens with Σp ≥ {p:close4}: " + {
        1: "the best alone has {enough:close4}.",
        2: "the best has {short:close4}, and 2 add up to {enough:close4}.",
    }.get(left, "{fewer:,} add up to {short:close4}, and {left:,} to {enough:close4}.")
    return Explanation(
        sums if p < 1 else "Keep the fewest top tokens with Σp ≥ 1: all {left:,}.",
        Dots(totals, "running total", "share", levels={"top-p": p}, stairs=True),
        p=p,
        fewer=left - 1,
        short=totals[left - 2],
        left=left,
        enough=totals[left - 1],
    )
