"""The grammar mask. Which tokens are allowed is worked out in `playground.constraints`."""

from __future__ import annotations

from playground.core.chain import Context, Work
from playground.core.explanation import Dots, Explanation, explains
from playground.core.sampler import sampler
from playground.core.scores import Scores, keep


@sampler("Grammar mask", "constraint")
def mask(scores: Scores, context: Context) -> Scores:
    """Removes every token that would break the constraint."""
    return keep(scores, context.allowed)


@explains(mask)
def _(work: Work) -> Explanation:
    mass = min(1.0, float(work.p[work.kept].sum()))
    scale = "; each is multiplied by {scale:factor}." if mass else "."
    return Explanation(
        "p′(token) = p(token) ÷ kept mass, if allowed. Here {left:tokens} hold {mass:percent}" + scale,
        Dots(),
        left=work.left,
        mass=mass,
        scale=1 / (mass or 1),
    )
