"""Settings named as the page's own elements are, one of every kind, markup in the words, and a way to fail."""

from typing import Literal

import playground


@playground.sampler
def awkward(scores, context, step: int = 0, prompt: str | None = None, fail: bool = False, k: Literal[1, 2, "<b>"] = 1):
    """Favours <b>token</b> "step", and counts how often it won."""
    if fail:
        raise ValueError("<i>on purpose</i>")
    wins = context.recall(0)
    context.remember(lambda token: wins + (token == step))
    scores[step] += 50
    return scores
