"""Record what token healing did to the first token's distribution."""

import numpy as np

from playground.engine.decoder import Decoder
from playground.engine.scores import Scores, best, keep, softmax
from playground.formats.trace import HealedToken, Likely
from playground.model.interface import Cost

_SHOWN = 6


def record_healing(decoder: Decoder) -> HealedToken | None:
    if not (healing := decoder.healing):
        return None

    def likeliest(scores: Scores) -> list[Likely]:
        shares = softmax(scores)
        return [Likely(**dict(decoder.vocabulary.token(one)), probability=shares[one]) for one in best(scores, _SHOWN)]

    given = decoder.full_sequence(())
    whole = (*given, healing.token)[-decoder.model.context_window :]
    as_typed, taken_back = (row.astype(np.float64) for row in decoder.model.logits([whole, given], Cost()))
    return HealedToken(
        token=decoder.vocabulary.token(healing.token),
        extensions=int(healing.extensions.sum()),
        mass=min(1.0, float(softmax(taken_back) @ healing.extensions)),
        before=likeliest(as_typed),
        after=likeliest(keep(taken_back, healing.extensions)),
    )
