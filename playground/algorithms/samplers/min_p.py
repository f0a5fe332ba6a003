"""Min-p sampling: a floor that follows the model's confidence.

Nguyen et al., 2024, "Turning Up the Heat: Min-p Sampling for Creative and Coherent LLM Outputs".
"""

from typing import Annotated

from pydantic import Field

from playground.algorithms.samplers.edge import edge
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, keep, softmax
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Slider

Share = Annotated[float, Field(ge=0, le=1, title="Min-p"), Slider(0, 1, 0.01)]


@sampler(
    "Min-p", "tail", monotone=True, candidate_count=lambda result: result.output_count, processor="MinPLogitsWarper"
)
def min_p(scores: Scores, context: Context, min_p: Share = 0.0) -> Scores:
    """Keeps the tokens at least this share as likely as the best one."""
    probabilities = softmax(scores)
    return keep(scores, probabilities >= min_p * probabilities.max())


@explains(min_p, when_off=True)
def _(result: StageResult) -> Explanation:
    floor = result.settings.min_p * result.p[0]
    sides, values = edge(result, result.p, "close_percent")
    return Explanation(
        "Keep p ≥ min-p × p(best) = {share:g} × {best:percent} = {floor:close_percent}. That leaves {left:tokens}."
        + sides,
        Dots(levels={"the floor": floor}),
        share=result.settings.min_p,
        best=result.p[0],
        floor=floor,
        left=result.output_count,
        **values,
    )
