"""Eta sampling: epsilon's floor, lowered where many tokens are plausible.

Hewitt et al., 2022, "Truncation Sampling as Language Model Desmoothing".
"""

import math
from typing import Annotated

from pydantic import Field

from playground.algorithms.samplers.edge import edge
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, entropy, keep, softmax
from playground.formats.sampler_registry import DEFAULT_ORDER, sampler
from playground.formats.settings import Slider

Cutoff = Annotated[float, Field(ge=0, lt=1, title="Eta"), Slider(0, 0.02, 0.0001, start=0.003)]


@sampler(
    "Eta",
    "tail",
    engine="transformers",
    after=(*DEFAULT_ORDER, "epsilon"),
    candidate_count=lambda result: result.output_count,
    processor="EtaLogitsWarper",
)
def eta(scores: Scores, context: Context, eta_cutoff: Cutoff = 0.0) -> Scores:
    """Keeps the tokens above a floor that is at most this probability, and sinks as the entropy rises."""
    probabilities = softmax(scores)
    return keep(scores, probabilities >= min(_floor(scores, eta_cutoff), probabilities.max()))


def _floor(scores: Scores, cutoff: float) -> float:
    return min(cutoff, math.sqrt(cutoff) * math.exp(-entropy(scores)))


@explains(eta)
def _(result: StageResult) -> Explanation:
    cutoff = result.settings.eta_cutoff
    floor = _floor(result.before, cutoff)
    sides, values = edge(result, result.p, "close_percent")
    return Explanation(
        "Keep p ≥ min(ε, √ε × exp(−entropy)) = min({cutoff:g}, √{cutoff:g} × exp(−{entropy:.2f})) = "
        "{floor:close_percent}, with the entropy in nats. That leaves {left:tokens}." + sides,
        Dots(levels={"the floor": floor}),
        cutoff=cutoff,
        entropy=abs(entropy(result.before)),
        floor=floor,
        left=result.output_count,
        **values,
    )
