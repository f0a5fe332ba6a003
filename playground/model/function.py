"""What a strategy needs of a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from playground.base.tokens import Tokens
from playground.model.vocabulary import Vocabulary

Logits = NDArray[np.float32]


@dataclass
class Cost:
    passes: int = 0  # forward passes really made
    uncached: bool = False  # ask the network even for rows that are cached, to time it


class Model(Protocol):
    vocabulary: Vocabulary
    context_window: int
    description: str

    def logits(self, paths: Sequence[Tokens], cost: Cost) -> list[Logits]:
        """The next-token logits after each path. Adds the forward passes that it took to `cost`."""
        ...
