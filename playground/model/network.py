"""Choose, for one transformers network, between the tree pass and the plain one."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from playground.base import limits
from playground.base.errors import BusyError, InputError
from playground.base.tokens import Tokens
from playground.model.function import Logits
from playground.model.layers import Layers, TransformersLayers
from playground.model.llama_layers import LlamaLayers
from playground.model.plain_pass import plain_pass
from playground.model.tree_pass import TreePass

log = logging.getLogger(__name__)

# Past any of these lengths a model stops attending to its whole prefix, or changes its position encoding.
_REACH_SETTINGS = (
    "sliding_window",
    "window_size",
    "attention_chunk_size",
    "original_max_position_embeddings",
)
_THREADS = torch.get_num_threads()
_CROWD_SECONDS = 2


class Network:
    """One forward pass at a time: called only by the model's worker thread."""

    def __init__(self, network: Any, cache_bytes: int, borrowed: bool = False) -> None:
        """A `borrowed` network is someone else's too, so its weights are not repacked nor torch's threads changed."""
        self._network, self._borrowed = network, borrowed
        self._pass_tokens = limits.PASS_TOKENS
        self._crowded_until = 0.0
        config = network.config.get_text_config()
        self._tolerance = 3e-4 if network.dtype == torch.float32 else 0.2  # of the logits' spread
        self._refuse_unless_causal()
        self.tree_pass = self._checked_tree_pass(cache_bytes)
        settings = {**config.to_dict(), **(getattr(config, "rope_parameters", None) or {})}
        self._reach: int = min([settings[name] for name in _REACH_SETTINGS if settings.get(name)] or [10**9])
        # Eager attention may apply a causal mask of its own, sized for one sequence and not for a tree.
        self._own_mask = config._attn_implementation == "eager"
        if self._own_mask:
            self._reach = min(self._reach, settings.get("max_position_embeddings") or self._reach)
            self._reach = min(self._reach, settings.get("n_positions") or self._reach)

    def __call__(self, groups: Sequence[Sequence[Tokens]]) -> list[dict[Tokens, Logits]]:
        """Advance every group. Returns the rows of each pass made; unfinished paths need another call."""
        if len(groups) > 1:
            self._crowded_until = time.monotonic() + _CROWD_SECONDS
        # In a crowd, Python needs a core to itself (a pass goes at the pace of its slowest thread), and
        # passes stay short, because a step that arrives must wait for the one under way.
        crowded = time.monotonic() < self._crowded_until
        if (threads := max(1, _THREADS - crowded)) != torch.get_num_threads() and not self._borrowed:
            torch.set_num_threads(threads)
        while True:
            try:
                return self._advance(
                    groups, min(self._pass_tokens, limits.CROWDED_PASS_TOKENS) if crowded else self._pass_tokens
                )
            except torch.OutOfMemoryError:
                pass  # leaving the handler lets go of the failed pass's tensors
            torch.cuda.empty_cache()
            if self._pass_tokens == 1:
                self._pass_tokens = limits.PASS_TOKENS
                raise BusyError(
                    "The device ran out of memory, even a token at a time. Try again with a shorter prompt, or "
                    "restart with a lower --cache-mb or with --dtype bfloat16."
                )
            self._pass_tokens //= 2  # and it stays that low, or the next pass would fail in turn

    def _advance(self, groups: Sequence[Sequence[Tokens]], tokens: int) -> list[dict[Tokens, Logits]]:
        # Each request gets an equal share of a pass, so nobody's long job holds up another's one step.
        quota = max(1, tokens // len(groups))
        in_tree = [paths for paths in groups if self._fits_tree(paths, quota)]
        passes = [self.tree_pass(in_tree, quota)] if self.tree_pass and in_tree else []
        if plain := [paths for paths in groups if not self._fits_tree(paths, quota)]:
            waiting = [path for paths in plain for path in paths]
            fitting = max(1, 8 * tokens // max(map(len, waiting)))
            passes.append(plain_pass(self._network, waiting[:fitting]))
        return passes

    def _fits_tree(self, paths: Sequence[Tokens], quota: int) -> bool:
        longest = max(map(len, paths))
        if not self.tree_pass or longest > self.tree_pass.tree.capacity:
            return False
        return (sum(map(len, paths)) + quota if self._own_mask else longest) <= self._reach

    def _refuse_unless_causal(self) -> None:
        with torch.inference_mode():
            tokens = torch.tensor([[5, 6, 7, 8], [5, 9, 3, 4]], device=self._network.device)
            first = self._network(input_ids=tokens, use_cache=False).logits[:, 0].float().cpu().numpy()
        if np.abs(first[0] - first[1]).max() > min(self._tolerance / 3, 0.005) * first[0].std():
            raise InputError("its tokens attend to later ones, so it is not a causal language model")

    def _checked_tree_pass(self, cache_bytes: int) -> TreePass | None:
        """The fastest tree pass that gives this architecture's own logits on a small padded, cached tree."""
        groups: list[list[Tokens]] = [[(5, 6, 7, 8, 9), (5, 6, 3, 4), (5, 6, 7, 2)], [(9, 8)]]
        expected = plain_pass(self._network, [path for paths in groups for path in paths])
        ways: list[Callable[[Any, int], Layers]] = [TransformersLayers]
        for way in [LlamaLayers, *ways] if not self._borrowed and LlamaLayers.suits(self._network) else ways:
            try:
                tree_pass = TreePass(way(self._network, cache_bytes))
                tree_pass([[(5, 6)]], limits.PASS_TOKENS)
                rows = tree_pass(groups, limits.PASS_TOKENS)
                if all(np.abs(rows[p] - row).max() <= self._tolerance * row.std() for p, row in expected.items()):
                    return tree_pass
            except Exception:  # an architecture can object to a tree mask, and a torch build to oneDNN, in any way
                log.debug("%s does not work for this model.", way, exc_info=True)
        log.info("This architecture takes the plain batched path, with no cache of keys and values.")
        return None
