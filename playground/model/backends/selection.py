"""Pick the fastest back end that gives transformers' own logits. Each is checked when the model loads."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch

from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.model.backends import llama_family
from playground.model.backends.fused_layers import FusedLayers
from playground.model.backends.plain_pass import plain_pass
from playground.model.backends.recurrent_layers import RecurrentLayers, is_recurrent
from playground.model.backends.recurrent_pass import RecurrentPass
from playground.model.backends.transformers_layers import TransformersLayers
from playground.model.backends.tree_pass import Group, TreePass
from playground.model.backends.weight_memory import copy_out_of_mmap, weight_bytes
from playground.model.interface import Logits

log = logging.getLogger(__name__)

# How far the weights may be changed: packed for the CPU's kernels, fused but kept in torch, or not at all.
Freedom = Literal["pack", "fuse", "none"]

_GROUPS: list[Group] = [[(5, 6, 7, 8, 9), (5, 6, 3, 4), (5, 6, 7, 2)], [(9, 8)]]  # a small tree, and some padding
_PATHS = [path for paths in _GROUPS for path in paths]
_PROMPT = tuple(range(10, 44))  # long enough for the kernel to take it as a prompt
_WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size")
_UNLIMITED = 10**9
_FALSE_LENGTH = 10**6


class Backends:
    """`tree_pass` serves paths of up to `cached_tokens`; `network` is for the plain pass, which serves the rest."""

    def __init__(self, load: Callable[[], Any], may: Freedom) -> None:
        """Packing destroys the original weights, so `load` is called again if it fails."""
        self.network = load()
        config, self.on_cpu = self.network.config.get_text_config(), self.network.device.type == "cpu"
        self.pass_tokens = limits.PASS_TOKENS if self.on_cpu else limits.GPU_PASS_TOKENS
        self._tolerance = 3e-4 if self.network.dtype == torch.float32 else 0.2  # of the logits' spread
        self._refuse_unless_causal()
        self._expected = plain_pass(self.network, _PATHS)
        self.tree_pass: TreePass | None = None
        self.cached_tokens = llama_family.longrope_switch(config) or _UNLIMITED
        self.has_packed_linear = False

        is_packed = False
        if may == "pack" and self.on_cpu and self.network.dtype == torch.float32:
            is_packed = self._try("Packing the weights for this processor", self._pack)
            if self.network is None and not is_packed:
                self.network = load()
        if not is_packed and may != "none" and llama_family.includes(self.network):
            self._try("Fusing the layers", lambda: self._use(TreePass(FusedLayers(self.network), lambda _: False)))
        if not self.tree_pass and not self._use_own_layers(config):
            self.cached_tokens = 0

    @property
    def nbytes(self) -> int:
        return self.tree_pass.layers.nbytes if self.tree_pass else weight_bytes(self.network)

    def _try(self, name: str, attempt: Callable[[], None]) -> bool:
        try:
            attempt()
        except Exception as error:  # an architecture, a processor or a build of torch can object in any way
            reason = str(error).strip().partition("\n")[0][:200]
            log.warning("%s does not suit this model here, so a slower back end is used (%r).", name, reason)
            return False
        return True

    @torch.no_grad()
    def _pack(self) -> None:
        """If it fails after it has begun, `network` is left as None."""
        from playground.model.backends.cpu import architectures, compiled_layers, packing  # a GPU needs no numba

        network, self.network = self.network, None
        if read := architectures.reader_for(network):
            self._expected |= plain_pass(network, [_PROMPT])
            layers = compiled_layers.CompiledLayers(read(network), network.config.vocab_size)
            self._use(TreePass(layers, lambda _: False), [*_GROUPS, [_PROMPT]])
        else:
            packing.pack(network)
            copy_out_of_mmap(network)
            self._compare(plain_pass(network, _PATHS))
            self.network, self.has_packed_linear = network, True

    def _use_own_layers(self, config: Any) -> bool:
        def tree_mask() -> None:
            # In a tree, the cache's length is no token's position. A model that takes it for one, as Llama 4 does to
            # scale its queries, is off only in long rows, so the check gives it a length that is far off.
            layers = TransformersLayers(self.network)
            layers.false_length = _FALSE_LENGTH
            self._use(TreePass(layers, _exceeds_window(config, self.pass_tokens)))
            layers.false_length = 0

        with suppress(Exception):  # if it has no cache that can be read, the attempts below say so
            if is_recurrent(self.network):
                return self._try("A cache of states", lambda: self._use(RecurrentPass(RecurrentLayers(self.network))))
        return self._try("A tree-shaped mask", tree_mask) or self._try(
            "A KV cache", lambda: self._use(TreePass(TransformersLayers(self.network), lambda _: True))
        )

    def _use(self, tree_pass: TreePass, groups: Sequence[Group] = _GROUPS) -> None:
        tokens = sum(len(path) for paths in groups for path in paths)
        tree_pass.kv_cache.resize(tokens)  # so that the check takes nothing from a model that is in use
        tree_pass([[(5, 6)]], limits.PASS_TOKENS)
        rows: dict[Tokens, Logits] = {}
        for _ in range(tokens):  # as a rule, one pass does it
            if left := [missing for paths in groups if (missing := [path for path in paths if path not in rows])]:
                rows |= tree_pass(left, limits.PASS_TOKENS) or {}
        self._compare(rows, groups)
        self.tree_pass = tree_pass

    def _compare(self, rows: dict[Tokens, Logits], groups: Sequence[Group] = _GROUPS) -> None:
        for path in chain(*groups):
            expected = self._expected[path]
            if not (error := np.abs(rows[path] - expected).max()) <= self._tolerance * expected.std():
                raise ValueError(f"a logit is off by {error:.2g}")

    def _refuse_unless_causal(self) -> None:
        with torch.inference_mode():
            tokens = torch.tensor([[5, 6, 7, 8], [5, 9, 3, 4]], device=self.network.device)
            first = self.network(input_ids=tokens, use_cache=False).logits[:, 0].float().cpu().numpy()
        if np.isnan(first).any():
            raise InputError("its logits are NaN: a weight is damaged, or overflows this --dtype")
        if np.abs(first[0] - first[1]).max() > min(self._tolerance / 3, 0.005) * first[0].std():
            raise InputError("its tokens attend to later ones, so it is not a causal language model")


def _exceeds_window(config: Any, pass_tokens: int) -> Callable[[Group], bool]:
    """Past a sliding window, a token no longer sees all its ancestors, which only the network's own mask knows."""
    window = min(filter(None, (getattr(config, name, None) for name in _WINDOW_SETTINGS)), default=_UNLIMITED)
    if config._attn_implementation != "eager":
        return lambda paths: max(map(len, paths)) > window
    # Eager attention may apply a causal mask of its own too, sized for one sequence and not for a tree.
    window = min(window, getattr(config, "max_position_embeddings", None) or _UNLIMITED)
    return lambda paths: sum(map(len, paths)) + pass_tokens > window
