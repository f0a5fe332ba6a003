"""Contrastive decoding: favour what a large model likes more than a small one does.

A small model has a large one's faults, such as repetition, only more so. Subtracting it leaves what the large one
knows. That would also reward nonsense that the small model hates, so only tokens that the large one finds plausible
may win.

Li et al., 2022, "Contrastive Decoding: Open-ended Text Generation as Optimization". The rule here is from O'Brien and
Lewis, 2023, "Contrastive Decoding Improves Reasoning in Large Language Models".
"""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from playground.base.validation import text_up_to
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Bars, Explanation, explains
from playground.engine.scores import Scores, alive, log_softmax, softmax
from playground.formats.sampler_registry import MASK, sampler
from playground.formats.scenario import Scenario
from playground.formats.settings import Control, Slider
from playground.model.registry import DEFAULT_MODEL, full_name

SmallModel = Annotated[
    Annotated[str, text_up_to(1000)] | None,
    AfterValidator(lambda name: name or None),
    Field(title="Small model", description="It must share the chosen model's vocabulary."),
    Control("model", start=DEFAULT_MODEL),
]
Alpha = Annotated[
    float,
    Field(ge=0, le=1, title="Floor α", description="A token must be at least this share as likely as the best."),
    Slider(0, 1, 0.01),
]
Beta = Annotated[
    float,
    Field(ge=0, le=100, title="Strength β", description="How much of the small model is subtracted."),
    Slider(0, 3, 0.1),
]


def _remark(scenario: Scenario) -> str:
    small = scenario.sampling.contrast_model
    if small and full_name(small) == full_name(scenario.model):
        return "Contrasting a model with itself only cuts the tail. Choose a larger model as the main one."
    if not small and (scenario.sampling.contrast_alpha, scenario.sampling.contrast_beta) != (0.1, 0.5):
        return "Contrastive decoding has no effect until it has a small model."
    return ""


@sampler(
    "Contrastive decoding",
    "steer",
    engine="the paper",
    switches=("contrast_model",),
    after=(MASK,),  # ahead of the mask, its floor could remove every token that the grammar allows
    second=lambda decoder: decoder.with_other_model(decoder.settings.contrast_model, "sampling.contrast_model"),
    remark=_remark,
)
def contrastive(
    scores: Scores,
    context: Context,
    contrast_model: SmallModel = None,
    contrast_alpha: Alpha = 0.1,
    contrast_beta: Beta = 0.5,
) -> Scores:
    """Among the plausible tokens, favours those that this model likes more than a smaller model does."""
    large, small = softmax(scores), log_softmax(context.second_logits())
    plausible = alive(scores) & (large >= contrast_alpha * large.max())
    result = np.full_like(scores, -np.inf)
    result[plausible] = (1 + contrast_beta) * scores[plausible] - contrast_beta * small[plausible]
    return result


@explains(contrastive)
def _(result: StageResult) -> Explanation:
    large, small = log_softmax(result.before), log_softmax(result.context.second_logits())
    contrasted, token, beta = softmax(result.after), int(result.after.argmax()), result.settings.contrast_beta
    return Explanation(
        "Keep p ≥ α × p(best) = {alpha:g} × {best:percent}, which leaves {left:tokens}. Then score′ = (1 + β) × large "
        "− β × small, in log-probabilities. For {token:token}: {weight:g} × {large:operand} − {beta:g} × "
        "{small:operand} = {score:.2f}, so it goes from {before:percent} to {after:percent}.",
        Bars({"small model": softmax(small), "large model": softmax(large), "contrasted": contrasted}),
        alpha=result.settings.contrast_alpha,
        best=result.p[0],
        left=result.output_count,
        token=token,
        weight=1 + beta,
        large=large[token],
        beta=beta,
        small=small[token],
        score=(1 + beta) * large[token] - beta * small[token],
        before=softmax(large)[token],
        after=contrasted[token],
    )
