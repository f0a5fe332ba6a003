"""The grammar mask. `playground.constraints` works out which tokens are allowed.

See Willard and Louf, 2023, "Efficient Guided Generation for Large Language Models".
"""

from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Dots, Explanation, explains
from playground.engine.scores import Scores, keep
from playground.formats.sampler_registry import sampler


@sampler("Grammar mask", "constraint", monotone=True)
def mask(scores: Scores, context: Context) -> Scores:
    """Removes every token that would break the constraint."""
    return keep(scores, context.allowed)


@explains(mask, when_off=True)
def _(result: StageResult) -> Explanation:
    mass = min(1.0, float(result.p[result.kept].sum()))
    scale = "; each is multiplied by {scale:factor}." if mass else "."
    return Explanation(
        "p′(token) = p(token) ÷ kept mass, if allowed. Here {left:tokens} hold {mass:percent}" + scale,
        Dots(),
        left=result.output_count,
        mass=mass,
        scale=1 / (mass or 1),
    )
