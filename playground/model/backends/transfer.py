"""Copies between the host and a device. Each makes the host wait, so a pass has one in each direction."""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from playground.model.interface import Logits


def to_device(device: torch.device, *arrays: NDArray[Any]) -> list[torch.Tensor]:
    """Arrays of int64, and then of bool."""
    moved = torch.from_numpy(np.concatenate([array.ravel().view(np.uint8) for array in arrays])).to(device)
    ends = accumulate(array.nbytes for array in arrays)
    return [
        moved[end - array.nbytes : end].view(torch.bool if array.dtype == bool else torch.int64).view(array.shape)
        for array, end in zip(arrays, ends, strict=True)
    ]


def to_host(logits: torch.Tensor) -> list[Logits]:
    return [row.copy() for row in logits.float().cpu().numpy()]  # a view would keep the whole batch alive in the cache
