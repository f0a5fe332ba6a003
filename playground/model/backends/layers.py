"""The interface between a tree pass and a network's layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from playground.base.tokens import Tokens
from playground.model.cache.prefix_tree import Slots
from playground.model.interface import Logits


@dataclass(frozen=True)
class Row:
    """Some tokens to compute, which are its queries, and all that they attend to."""

    tokens: NDArray[np.int64]
    positions: NDArray[np.int64]
    wanted: NDArray[np.bool_]  # the queries whose logits to return
    slots: Slots  # in reading order, with its own last
    visible: NDArray[np.bool_]  # [queries, slots]
    own_mask: bool  # it is one plain sequence, which the network must mask in its own way
    path: Tokens = ()  # for a recurrent model: that sequence, from the root

    @property
    def own_slots(self) -> Slots:
        return self.slots[-len(self.tokens) :]


def joined(rows: Sequence[Row], field: str) -> NDArray[Any]:
    return np.concatenate([getattr(row, field) for row in rows])


class Layers(Protocol):
    """A network and its KV cache tensors. It writes a row's keys and values before any row reads them."""

    kv_tensors: list[torch.Tensor]  # each [slots, ...]
    nbytes: int  # of the weights

    def __call__(self, rows: Sequence[Row]) -> list[Logits]: ...


def attention_bias(visible: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.full_like(visible, torch.finfo(dtype).min, dtype=dtype).masked_fill_(visible, 0)
