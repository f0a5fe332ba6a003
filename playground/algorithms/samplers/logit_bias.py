"""Logit bias: add a number to chosen tokens' scores.

It has no paper, and follows OpenAI's API. As in llama.cpp, `false` in place of a number bans the token.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import brief, check_range
from playground.engine.chain import Context, StageResult
from playground.engine.explanation import Explanation, Moved, explains
from playground.engine.scores import Scores
from playground.formats.sampler_registry import sampler
from playground.formats.settings import Control

Biases = Mapping[int, float | bool]
_MAX_BIAS = 100


def _read(given: Any) -> Biases:
    """JSON gives the ids as strings."""
    if not isinstance(given, dict) or len(given) > limits.BIASED_TOKENS:
        raise ValueError(
            f"must be an object from at most {limits.BIASED_TOKENS:,} token ids to numbers, not {brief(given)}"
        )
    biases: dict[int, float | bool] = {}
    for key, bias in given.items():
        if not re.fullmatch("[0-9]{1,10}", str(key)):
            raise ValueError(f"has the key {brief(key)}, which is not a token id")
        try:
            biases[int(key)] = False if bias is False else float(check_range(bias, -_MAX_BIAS, _MAX_BIAS))
        except ValueError as error:
            raise ValueError(f"for token {key} {error}; false bans a token") from None
    return dict(sorted(biases.items()))


def _as_sequence_bias(decoder: Any) -> str:
    biases = decoder.settings.logit_bias.items()
    return "{" + ", ".join(f"({token},): {'-torch.inf' if bias is False else bias}" for token, bias in biases) + "}"


BiasSetting = Annotated[
    Biases,
    PlainValidator(_read),
    Field(description=f"Token ids, each with a number from −{_MAX_BIAS} to {_MAX_BIAS}, or false for a ban."),
    Control("tokens"),
]


@sampler(
    "Logit bias",
    "ban",
    engine="OpenAI, vLLM",
    before="penalties",
    processor="SequenceBiasLogitsProcessor",
    processor_arguments=_as_sequence_bias,
)
def logit_bias(scores: Scores, context: Context, logit_bias: BiasSetting = {}) -> Scores:  # noqa: B006 (it is never changed)
    """Adds a number to the scores of chosen tokens, or bans them."""
    result = scores.copy()
    for token, bias in logit_bias.items():
        if token >= len(scores):
            raise InputError(f"logit_bias names token {token}, but this model's end at {len(scores) - 1}.", "sampling")
        result[token] += -np.inf if bias is False else bias
    return result


@explains(logit_bias)
def _(result: StageResult) -> Explanation:
    biases = result.settings.logit_bias
    ranks = np.flatnonzero(np.isin(result.tokens, list(biases)))
    tokens = result.tokens[ranks].tolist()
    if not tokens:
        return Explanation("None of its tokens enters this stage.", Moved("biased", tokens))
    token = tokens[0]
    case = (
        "{token:token} is banned"
        if biases[token] is False
        else "For {token:token}: {score:.2f} {bias:+g} = {biased:.2f}"
    )
    return Explanation(
        "score′ = score + bias. " + case + ", so it goes from {before:percent} to {after:percent}.",
        Moved("biased", tokens),
        token=token,
        score=result.before[token],
        bias=biases[token],
        biased=result.after[token],
        before=result.p[ranks[0]],
        after=result.p_after[ranks[0]],
    )
