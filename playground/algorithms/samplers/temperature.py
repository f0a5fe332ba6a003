"""Temperature: divide the scores by T before the softmax. At 0 it is greedy decoding.

From the Boltzmann distribution, as in Ackley et al., 1985, "A Learning Algorithm for Boltzmann Machines".
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Explanation, explains
from playground.engine.scores import Scores
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Slider

Temperature = Annotated[float, Field(ge=0, le=100), Slider(0, 3, 0.05, words={0: "greedy", 1: "1: off"})]


@sampler(
    "Temperature",
    "scale",
    monotone=True,
    leaves_one=lambda settings: settings.temperature == 0,
    processor="TemperatureLogitsWarper",
)
def temperature(scores: Scores, context: Context, temperature: Temperature = 1.0) -> Scores:
    """Below 1 sharpens the distribution and above 1 flattens it. 0 is greedy: always the best token."""
    if temperature == 0:
        only_best, best = np.full_like(scores, -np.inf), scores.argmax()  # the lowest id wins a tie
        only_best[best] = scores[best]
        return only_best
    return scores / max(temperature, 1e-100)  # anything smaller would overflow, to the same effect


@explains(temperature, when_off=True)
def _(result: StageResult) -> Explanation:
    value, score = result.settings.temperature, result.before.max()
    formula = "p′ ∝ exp(score ÷ T). The best score is {score:.2f}, and ÷ {value:g} = {scaled:.2f}: "
    return Explanation(
        (formula if value else "At T = 0 the best token takes everything: ")
        + "{best:token} goes from {before:percent} to {after:percent}.",
        score=score,
        value=value,
        scaled=result.after.max(),
        best=result.tokens[0],
        before=result.p[0],
        after=result.p_after[0],
    )
