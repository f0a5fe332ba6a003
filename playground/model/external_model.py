"""A `Model` over a transformers network that the user has loaded. It runs on the caller's thread."""

from collections.abc import Sequence
from typing import Any

from propcache import cached_property

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.model.cache.kv_capacity import KVCapacity
from playground.model.interface import Cost, Logits
from playground.model.loading import pretrained
from playground.model.network import Network


class ExternalModel:
    def __init__(self, network: Any, tokenizer: Any) -> None:
        if not hasattr(network, "config") or not hasattr(network, "generate"):
            raise InputError(f"model must be a transformers causal language model, not {type(network).__name__}.")
        config = network.config.get_text_config()
        try:
            self.vocabulary = pretrained.vocabulary_of(tokenizer, config, network.generation_config)
        except InputError as error:
            raise InputError(f"The model cannot be used: {error}.", field="model") from None
        self.context_window, self.description = pretrained.window_of(config), str(config.name_or_path)
        self._weights, self.kv_capacity = network, KVCapacity()

    @cached_property
    def _network(self) -> Network:
        """Built on demand: only lookahead, or rebuilding a sampler's memory, needs a pass of its own."""
        weights = self._weights
        return Network(lambda: weights, may="none")

    def logits(self, paths: Sequence[Tokens], cost: Cost) -> list[Logits]:
        rows: dict[Tokens, Logits] = {}
        while missing := [path for path in dict.fromkeys(paths) if path not in rows]:
            for made in self._network([missing]):
                rows |= made
                cost.passes += 1
        return [rows[path] for path in paths]
