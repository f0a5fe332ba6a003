"""Classifier-free guidance: run the model with and without the prompt, and exaggerate the difference.

Sanchez et al., 2023, "Stay on topic with Classifier-Free Guidance".
"""

from typing import Annotated

from pydantic import Field

from playground.base import limits
from playground.base.validation import text_up_to
from playground.engine.chain import Context, StageResult
from playground.engine.decoder import Decoder
from playground.engine.explanation import Bars, Explanation, explains
from playground.engine.scores import Scores, alive, log_softmax, softmax
from playground.formats.sampler_registry import sampler
from playground.formats.scenario import Scenario
from playground.formats.settings import Slider

Scale = Annotated[
    float,
    Field(
        ge=-100, le=100, title="Scale γ", description="1 is the prompt as it is; more pushes away from the negative."
    ),
    Slider(0, 4, 0.1, start=1.5),
]
NegativePrompt = Annotated[
    str,
    text_up_to(limits.TEXT_CHARS),
    Field(title="Negative prompt", description="What to steer away from. If empty, the prompt's last token alone."),
]


def _with_negative_prompt(decoder: Decoder) -> Decoder:
    text = decoder.settings.negative_prompt
    return decoder.with_prompt(decoder.tokens_for_prompt(text) if text else decoder.prompt[-1:])


def _remark(scenario: Scenario) -> str:
    is_idle = scenario.sampling.negative_prompt and scenario.sampling.guidance_scale == 1
    return "The negative prompt has no effect while the guidance scale is 1." if is_idle else ""


def _processor_arguments(decoder: Decoder) -> str:
    negative = _with_negative_prompt(decoder).full_sequence(decoder.scenario.path)
    return f"{decoder.settings.guidance_scale}, model, torch.tensor([{list(negative)}])"


@sampler(
    "Guidance",
    "steer",
    engine="transformers",
    switches=("guidance_scale",),
    is_first=True,
    second=_with_negative_prompt,
    remark=_remark,
    processor="UnbatchedClassifierFreeGuidanceLogitsProcessor",
    processor_arguments=_processor_arguments,
)
def guidance(
    scores: Scores, context: Context, guidance_scale: Scale = 1.0, negative_prompt: NegativePrompt = ""
) -> Scores:
    """Favours the tokens that the prompt makes likelier than a negative prompt does."""
    tokens, result = alive(scores), scores.copy()
    prompted, negative = log_softmax(scores)[tokens], log_softmax(context.second_logits())[tokens]
    result[tokens] = negative + guidance_scale * (prompted - negative)
    return result


@explains(guidance)
def _(result: StageResult) -> Explanation:
    prompted, negative = log_softmax(result.before), log_softmax(result.context.second_logits())
    guided, token = softmax(result.after), int(result.after.argmax())
    return Explanation(
        "score′ = negative + γ × (prompted − negative), in log-probabilities. For {token:token}: {negative:.2f} + "
        "{scale:g} × ({prompted:.2f} − {negative:operand}) = {score:.2f}, so it goes from {before:percent} to "
        "{after:percent}.",
        Bars({"negative prompt": softmax(negative), "your prompt": softmax(prompted), "guided": guided}),
        token=token,
        negative=negative[token],
        scale=result.settings.guidance_scale,
        prompted=prompted[token],
        score=result.after[token],
        before=softmax(prompted)[token],
        after=guided[token],
    )
