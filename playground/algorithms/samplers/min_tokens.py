"""A minimum length for the reply. It has no paper, and follows vLLM's `min_tokens`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from playground.base import limits
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Explanation, Moved, explains
from playground.engine.scores import Scores, remove
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Slider

Length = Annotated[int, Field(ge=0, le=limits.MAX_TOKENS), Slider(0, 100, 1, start=20)]


@sampler(
    "Min tokens",
    "ban",
    engine="vLLM",
    before="penalties",
    processor="MinNewTokensLengthLogitsProcessor",
    processor_arguments=lambda decoder: (
        f"ids.shape[1] - {len(decoder.scenario.path)}, {decoder.settings.min_tokens}, "
        "model.generation_config.eos_token_id"
    ),
)
def min_tokens(scores: Scores, context: Context, min_tokens: Length = 0) -> Scores:
    """Removes the end token until the reply has this many tokens, not counting a prefill."""
    return remove(scores, context.vocabulary.end_tokens) if context.position < min_tokens else scores


@explains(min_tokens)
def _(result: StageResult) -> Explanation:
    ends = np.isin(result.tokens, result.context.vocabulary.end_tokens)
    short = result.context.position < result.settings.min_tokens
    case = "fewer than {least:,}, so it may not end" if short else "at least {least:,}, so it may end"
    return Explanation(
        "The reply has {length:tokens}, " + case + ". Entering, the end had {share:percent}.",
        Moved("the end", result.tokens[ends].tolist()),
        length=result.context.position,
        least=result.settings.min_tokens,
        share=result.p[ends].sum(),
    )
