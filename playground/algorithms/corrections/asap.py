"""ASAp, adaptive sampling with approximate expected futures.

Draw each token in proportion to its probability times an upper bound on its gamma. At first every bound
is 1, which is plain masking. Each sample tightens the bounds along its path, so later samples come
ever closer to the truth. No sample is wasted, and none is quite exact until the bounds are.
"""

from __future__ import annotations

from itertools import count

from playground.algorithms.corrections.common.attempt import Attempt, Method
from playground.algorithms.corrections.common.gamma_bounds import GammaBounds
from playground.algorithms.corrections.common.lookup import Lookup, Options
from playground.core.scores import Scores


def asap(lookup: Lookup) -> Method:
    bounds = GammaBounds()

    def weigh(attempt: Attempt, options: Options) -> Scores:
        return bounds.weights(attempt.path, options)

    for number in count():
        yield from bounds.attempt(lookup, Attempt(number), weigh)
