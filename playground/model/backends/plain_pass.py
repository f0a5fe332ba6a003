"""Score whole paths as an ordinary batch, with no KV cache. Slow, but right for every causal model."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from playground.base.tokens import Tokens
from playground.model.backends.transfer import to_device, to_host
from playground.model.interface import Logits


@torch.inference_mode()
def plain_pass(network: Any, paths: Sequence[Tokens]) -> dict[Tokens, Logits]:
    # Padding goes on the right, where a causal model cannot see it.
    width, ends = max(map(len, paths)), [(row, len(path) - 1) for row, path in enumerate(paths)]
    padded = np.array([path + (0,) * (width - len(path)) for path in paths], np.int64)
    tokens, *places = to_device(network.device, padded, *places_of(ends))
    rows = logits_at(network, places, input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False)
    return dict(zip(paths, rows, strict=True))


def places_of(wanted: list[tuple[int, int]]) -> list[NDArray[np.int64]]:
    """For `logits_at`: the different columns of these (row, column)s; their rows; and which column each has."""
    rows, columns = np.array(wanted, np.int64).reshape(-1, 2).T
    kept, which = np.unique(columns, return_inverse=True)
    return [kept if len(kept) else np.zeros(1, np.int64), rows, which]


def logits_at(network: Any, places: Sequence[torch.Tensor], **inputs: Any) -> list[Logits]:
    kept, rows, which = places
    if "logits_to_keep" in inspect.signature(network.forward).parameters:
        return to_host(network(**inputs, logits_to_keep=kept).logits[rows, which])
    return to_host(network(**inputs).logits[rows, kept[which]])
