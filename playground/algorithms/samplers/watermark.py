"""A watermark: at each step a secret key and the last token colour a share γ of the vocabulary green, and green tokens
get δ added to their scores. Anyone with the key can count the green tokens of a text, with no model and no prompt.

Kirchenbauer et al., 2023, "A Watermark for Large Language Models". The green lists are those of transformers'
`lefthash` scheme on a CPU.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from playground.base import limits
from playground.base.tokens import Tokens
from playground.constraints.masks import Mask
from playground.engine.chain import Context, StageResult
from playground.engine.decoder import Decoder
from playground.engine.explanation import Bars, Explanation, explains
from playground.engine.scores import Scores, softmax
from playground.formats.detection import Detection, MarkedToken
from playground.formats.sampler_registry import sampler
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.formats.settings import Control, Slider
from playground.model.vocabulary import Vocabulary

_RATIO, _KEY = 0.25, 15485863  # transformers' defaults
Bias = Annotated[
    float,
    Field(ge=0, le=100, title="Bias δ", description="What is added to a green token's score."),
    Slider(0, 6, 0.25, start=2),
]
Ratio = Annotated[
    float,
    Field(gt=0, lt=1, title="Green share γ", description="The share of the vocabulary that is green at each step."),
    Slider(0.05, 0.95, 0.05),
]
Key = Annotated[
    int,
    Field(ge=1, le=limits.SEED, title="Key", description="The secret that seeds the green lists."),
    Control("number"),
]


def green_list(previous: int, size: int, ratio: float, key: int) -> Mask:
    """The tokens that are green after the token `previous`."""
    return np.unpackbits(_packed_green_list(previous, size, ratio, key), count=size).view(np.bool_)


@lru_cache(maxsize=2048)
def _packed_green_list(previous: int, size: int, ratio: float, key: int) -> NDArray[np.uint8]:
    import torch  # for the very shuffle that transformers makes

    shuffled = torch.randperm(size, generator=torch.Generator().manual_seed(key * previous % (2**64 - 1)), device="cpu")
    green = np.zeros(size, dtype=bool)
    green[shuffled[: int(size * ratio)].numpy()] = True
    return np.packbits(green)


def detect(tokens: Tokens, vocabulary: Vocabulary, settings: Sampling) -> Detection:
    """Test whether a text has more green tokens than chance would give it.

    The first token has none before it to set its colour. A pair of tokens that comes again has the same colour as
    before, so it is no new evidence: counting it would raise false alarms on any text that repeats itself.
    """
    from scipy.special import bdtrc  # the binomial distribution's tail

    size, ratio, key = len(vocabulary), settings.watermark_ratio, settings.watermark_key
    colours = {pair: bool(green_list(pair[0], size, ratio, key)[pair[1]]) for pair in sorted(set(pairwise(tokens)))}
    marked, green, scored, z = [], 0, 0, 0.0
    for pair in pairwise((-1, *tokens)):
        if (is_green := colours.pop(pair, None)) is not None:
            green, scored = green + is_green, scored + 1
            z = (green - ratio * scored) / math.sqrt(scored * ratio * (1 - ratio))
        marked.append(MarkedToken(**dict(vocabulary.token(pair[1])), green=is_green, z=z))
    chance = float(bdtrc(green - 1, scored, ratio)) if green else 1.0
    return Detection(tokens=marked, green=green, scored=scored, ratio=ratio, z=z, p_value=chance)


def _remark(scenario: Scenario) -> str:
    settings = scenario.sampling
    is_idle = not settings.watermark_bias and (settings.watermark_ratio, settings.watermark_key) != (_RATIO, _KEY)
    return "The watermark has no effect while its bias is 0." if is_idle else ""


def _processor_arguments(decoder: Decoder) -> str:
    settings = decoder.settings
    return (
        f'{len(decoder.vocabulary)}, "cpu", greenlist_ratio={settings.watermark_ratio}, '
        f"bias={settings.watermark_bias}, hashing_key={settings.watermark_key}"
    )


@sampler(
    "Watermark",
    "steer",
    engine="the paper",
    switches=("watermark_bias",),
    before="temperature",  # after it, greedy decoding would leave nothing to mark
    detect=detect,
    remark=_remark,
    processor="WatermarkLogitsProcessor",
    processor_arguments=_processor_arguments,
)
def watermark(
    scores: Scores,
    context: Context,
    watermark_bias: Bias = 0.0,
    watermark_ratio: Ratio = _RATIO,
    watermark_key: Key = _KEY,
) -> Scores:
    """Raises the scores of a secret "green" share of the tokens, so that a detector can later recognise the text."""
    [previous] = context.last_tokens(1)
    return scores + watermark_bias * green_list(previous, len(scores), watermark_ratio, watermark_key)


@explains(watermark)
def _(result: StageResult) -> Explanation:
    [previous], settings = result.context.last_tokens(1), result.settings
    green = green_list(previous, len(result.before), settings.watermark_ratio, settings.watermark_key)
    before, after = softmax(result.before), softmax(result.after)
    return Explanation(
        "score′ = score + δ, if the token is green. After {previous:token}, the key makes {count:tokens} green. "
        "With δ = {bias:g}, the chance of a green one goes from {before:percent} to {after:percent}.",
        Bars({"before": before, "marked": after}, green),
        previous=previous,
        count=int(green.sum()),
        bias=settings.watermark_bias,
        before=before[green].sum(),
        after=after[green].sum(),
    )
