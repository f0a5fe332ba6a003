"""Epsilon sampling, a fixed floor: Hewitt et al., 2022, "Truncation Sampling as Language Model Desmoothing"."""

from typing import Annotated

from pydantic import Field

from playground.algorithms.samplers.edge import edge
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, keep, softmax
from playground.formats.sampler_registry import DEFAULT_ORDER, sampler
from playground.formats.settings import Slider

Cutoff = Annotated[float, Field(ge=0, lt=1, title="Epsilon"), Slider(0, 0.02, 0.0001, start=0.003)]


@sampler(
    "Epsilon",
    "tail",
    engine="transformers",
    after=DEFAULT_ORDER,
    candidate_count=lambda result: result.output_count,
    processor="EpsilonLogitsWarper",
)
def epsilon(scores: Scores, context: Context, epsilon_cutoff: Cutoff = 0.0) -> Scores:
    """Keeps the tokens with at least this probability, and always the best one."""
    probabilities = softmax(scores)
    return keep(scores, probabilities >= min(epsilon_cutoff, probabilities.max()))


@explains(epsilon)
def _(result: StageResult) -> Explanation:
    floor = result.settings.epsilon_cutoff
    sides, values = edge(result, result.p, "close_percent")
    return Explanation(
        "Keep p ≥ ε = {floor:close_percent}, and always the best token. That leaves {left:tokens}, which held "
        "{held:percent}." + sides,
        Dots(levels={"the floor": floor}),
        floor=floor,
        left=result.output_count,
        held=result.p[result.kept].sum(),
        **values,
    )
