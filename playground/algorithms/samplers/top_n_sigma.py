"""Top-nσ cuts by logits, not probabilities, so no temperature changes what it keeps.

Tang et al., 2024, "Top-nσ: Not All Logits Are You Need".
"""

from typing import Annotated

from pydantic import AfterValidator, Field

from playground.algorithms.samplers.edge import edge
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, alive, keep
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Slider

Sigmas = Annotated[
    float,
    Field(ge=-1, le=100, title="Top-n-sigma"),
    AfterValidator(lambda n: n if n > 0 else -1.0),
    Slider(0.05, 4, 0.05, start=1, words={0: "off"}),
]


@sampler("Top-n-sigma", "tail", engine="llama.cpp", before="top_k")
def top_n_sigma(scores: Scores, context: Context, top_n_sigma: Sigmas = -1.0) -> Scores:
    """Keeps the tokens whose scores are within n standard deviations of the best. 0 or less is off."""
    return keep(scores, scores >= scores.max() - top_n_sigma * scores[alive(scores)].std())


@explains(top_n_sigma)
def _(result: StageResult) -> Explanation:
    n, scores = result.settings.top_n_sigma, result.before[result.tokens]
    floor = scores[0] - n * scores.std()
    sides, values = edge(result, scores, "close2")
    return Explanation(
        "Keep score ≥ best − n × σ = {best:.2f} − {n:g} × {sigma:.2f} = {floor:close2}, where σ is the standard "
        "deviation of the scores that enter. That leaves {left:tokens}." + sides,
        Dots(scores, "score entering", "linear", levels={"the floor": floor}, band=(floor, scores[0])),
        best=scores[0],
        n=n,
        sigma=scores.std(),
        floor=floor,
        left=result.output_count,
        **values,
    )
