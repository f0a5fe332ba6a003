"""What a run costs: the calls that its strategy makes, and the forward passes that it really takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder, logits_after
from playground.engine.scores import Scores
from playground.model.interface import Cost, Logits, Model


@dataclass(eq=False)
class Usage:
    calls: int = 0  # to the model, cached or not
    positions: int = 0  # rows of logits asked for, cached or not
    cost: Cost = field(default_factory=Cost)

    def count_call(self, decoder: Decoder, paths: int) -> None:
        """With what its stages ask of other prompts and models."""
        self.calls += decoder.calls_per_token
        self.positions += paths * (1 + len(decoder.seconds))

    def metered(self, model: Model) -> Model:
        """The same model, with every pass that it makes counted here, including those made for the trace."""
        return _Metered(model.model if isinstance(model, _Metered) else model, self.cost)


@dataclass(unsafe_hash=True)
class _Metered:
    """It compares and hashes by its model alone, so that runs share cache entries."""

    model: Model
    cost: Cost = field(compare=False)

    def __post_init__(self) -> None:
        model = self.model
        self.vocabulary, self.context_window = model.vocabulary, model.context_window
        self.description, self.kv_capacity = model.description, model.kv_capacity

    def logits(self, paths: Sequence[Tokens], cost: Cost) -> list[Logits]:
        return self.model.logits(paths, self.cost)


def batched_logits(requests: Sequence[tuple[Usage, Decoder, Tokens]]) -> list[Scores]:
    """Return the logits after each path, from one call. Each `Usage` counts what its own paths would cost alone."""
    for (usage, decoder), count in Counter(request[:2] for request in requests).items():
        usage.count_call(decoder, count)
    return [row.astype(np.float64) for row in logits_after([request[1:] for request in requests])]
