"""Run the stages in the scenario's order, keeping each one's output: that record is what the page draws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from playground.base.tokens import Tokens
from playground.constraints.masks import Mask
from playground.core import scores as stages
from playground.core.scenario import Sampling, StageName
from playground.core.scores import Scores


@dataclass(frozen=True)
class Context:
    """What a stage may know besides the scores."""

    prompt: Tokens
    reply: Tokens
    allowed: Mask


def run_chain(scores: Scores, settings: Sampling, context: Context) -> dict[StageName, Scores]:
    """The scores after each stage, in order. A stage that is off hands on the very same array."""
    outputs = {}
    for name in settings.order:
        if scores.max() > -np.inf:
            scores = _apply(name, scores, settings, context)
        outputs[name] = scores
    return outputs


def _apply(name: StageName, scores: Scores, settings: Sampling, context: Context) -> Scores:
    if name == "mask":
        return stages.mask(scores, context.allowed)
    if not settings.is_on(name):
        return scores
    match name:
        case "penalties":
            seen = context.prompt + context.reply
            scores = stages.repetition_penalty(scores, seen, settings.repetition_penalty)
            return stages.count_penalties(scores, context.reply, settings.frequency_penalty, settings.presence_penalty)
        case "temperature":
            return stages.temperature(scores, settings.temperature)
        case "top_k":
            return stages.top_k(scores, settings.top_k)
        case "top_p":
            return stages.top_p(scores, settings.top_p)
        case "min_p":
            return stages.min_p(scores, settings.min_p)
        case "typical":
            return stages.typical(scores, settings.typical_p)
