from typing import Annotated

import numpy as np
import pydantic

import playground


@playground.sampler
def top_a(scores, context, top_a: Annotated[float, pydantic.Field(ge=0, le=1)] = 0.0):
    """Keep the tokens at least top_a × (the best probability)² likely."""
    p = np.exp(scores - scores.max())
    p /= p.sum()
    return np.where(p >= top_a * p.max() ** 2, scores, -np.inf)
