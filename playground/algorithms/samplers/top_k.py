"""Top-k sampling: Fan et al., 2018, "Hierarchical Neural Story Generation"."""

from typing import Annotated

import numpy as np
from pydantic import Field

from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, keep
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Slider

Count = Annotated[int, Field(ge=0, le=10**9, title="Top-k"), Slider(0, 100, 1)]


@sampler(
    "Top-k",
    "tail",
    monotone=True,
    leaves_one=lambda settings: settings.top_k == 1,
    candidate_count=lambda result: min(result.settings.top_k, result.candidate_count),
    processor="TopKLogitsWarper",
)
def top_k(scores: Scores, context: Context, top_k: Count = 0) -> Scores:
    """Keeps the k most likely tokens."""
    kth_best = np.sort(scores)[-min(top_k, len(scores))]
    return keep(scores, scores >= kth_best)  # tokens that tie with the kth stay too


@explains(top_k, when_off=True)
def _(result: StageResult) -> Explanation:
    return Explanation(
        "Keep rank ≤ {k:,}. The last token kept is {last:token}, at {share:percent}.",
        Dots(cut=True),
        k=result.settings.top_k or result.input_count,
        last=result.tokens[result.output_count - 1],
        share=result.p[result.output_count - 1],
    )
