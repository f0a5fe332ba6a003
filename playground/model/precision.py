"""Score one text alone and in a padded batch, in float32 and in bfloat16, as an inference server might."""

from __future__ import annotations

import threading

import torch
from transformers import AutoModelForCausalLM

from playground.base.tokens import Tokens
from playground.model.function import Logits
from playground.model.loading import pick_device

_PADDING = 17
_one_at_a_time = threading.Lock()  # each call holds a further copy of the weights


def score_four_ways(name: str, device: str, tokens: Tokens, last: int) -> dict[tuple[str, str], Logits]:
    """The logits at the `last` positions, by (dtype, "alone" or "batched")."""
    results = {}
    with _one_at_a_time, torch.inference_mode():
        for dtype in ("float32", "bfloat16"):
            network = AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype), trust_remote_code=False)
            network.to(pick_device(device))
            longer = (tokens * (_PADDING + 1))[: len(tokens) + _PADDING]
            for company, rows in (("alone", [tokens]), ("batched", [(0,) * _PADDING + tokens, longer])):
                ids = torch.tensor(rows, device=network.device)
                mask = torch.ones_like(ids)
                mask[0, : ids.shape[1] - len(tokens)] = 0
                positions = (mask.cumsum(1) - 1).clamp(min=0)
                logits = network(input_ids=ids, attention_mask=mask, position_ids=positions, use_cache=False).logits
                results[dtype, company] = logits[0, -last:].float().cpu().numpy().copy()
    return results
