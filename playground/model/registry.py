"""The loaded models: each is loaded on first use, once, and shared."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from playground.base import caches
from playground.base.errors import InputError
from playground.model.batching import SharedModel
from playground.model.sources import is_gguf
from playground.model.vocabulary import Vocabulary

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVED_MODELS = (
    DEFAULT_MODEL,
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "distilbert/distilgpt2",
    "openai-community/gpt2",
)
LARGER_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_SHORT_NAMES = {"distilgpt2": "distilbert/distilgpt2", "gpt2": "openai-community/gpt2"}


def full_name(name: str) -> str:
    return _SHORT_NAMES.get(name, name)


class Models:
    """With `listed`, no other name is ever loaded: that is how a server keeps visitors from downloading."""

    def __init__(
        self,
        listed: Sequence[str] | None = None,
        device: str = "auto",
        dtype: str = "float32",
    ) -> None:
        self.listed = None if listed is None else [full_name(name) for name in listed]
        self.device, self.dtype = device, dtype
        self._vocabularies: dict[str, Vocabulary] = {}
        self._models: dict[str, SharedModel] = {}
        self._locks: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)

    def vocabulary(self, name: str) -> Vocabulary:
        """The vocabulary alone, which needs no weights."""
        name = self.resolve(name)
        if name not in self._vocabularies:
            with self._locks[name]:
                from playground.model.loading import load_vocabulary  # imports torch

                if name not in self._vocabularies:
                    self._vocabularies[name] = load_vocabulary(name)
        return self._vocabularies[name]

    def model(self, name: str) -> SharedModel:
        name = self.resolve(name)
        with self._locks[name]:
            if name not in self._models:
                self._models[name] = self._load(name, self.cache_bytes(name))
            return self._models[name]

    @property
    def default(self) -> str:
        return self.listed[0] if self.listed else DEFAULT_MODEL

    def at_hand(self, name: str) -> str | None:
        """The model that a request names, if it can run here. Only a listed model or one of ours may be downloaded."""
        for known in self.listed or (*SERVED_MODELS, LARGER_MODEL):
            if name.lower() in (known.lower(), Path(known).name.lower()):
                return known
        if self.listed is not None:
            return None
        if os.path.isfile(name if is_gguf(name) else os.path.join(name, "config.json")):
            return name
        from huggingface_hub import try_to_load_from_cache

        with suppress(ValueError, OSError):  # not even a hub's name
            files = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
            return name if any(isinstance(try_to_load_from_cache(name, file), str) for file in files) else None
        return None

    def is_loaded(self, name: str) -> bool:
        return full_name(name) in self._models

    def prefetch(self, scenario: Any) -> None:
        """A run is about to be asked for. Only where each call to the model is dear does that matter."""

    def cache_bytes(self, name: str) -> int:
        """A server's first model gets two thirds of the models' share, and the others split the rest."""
        others = (self.listed or [])[1:]
        share = 1 if not others else 1 / 3 / len(others) if name in others else 2 / 3
        return int(share * caches.share_bytes("models"))

    def _load(self, name: str, cache_bytes: int) -> SharedModel:
        from playground.model import loading

        vocabulary, half = self.vocabulary(name), cache_bytes // 2  # for keys and values; the rest for logits
        # OpenMP keeps a team for each thread that has used torch, and with more threads than cores it stops
        # spinning, which slows every pass. A thread that ends takes its team with it.
        loaded: Future[Any] = Future()

        def load() -> None:
            try:
                loaded.set_result(loading.load_network(name, self.device, self.dtype, half))
            except Exception as error:
                loaded.set_exception(error)

        threading.Thread(target=load, daemon=True).start()  # a daemon, so that Ctrl+C ends a download
        network = loaded.result()
        description = f"{Path(name).name} · {loading.pick_device(self.device)} · {self.dtype}"
        return SharedModel(network, vocabulary, loading.context_window(name), half, description)

    def resolve(self, name: str) -> str:
        name = full_name(name)
        if self.listed is not None and name not in self.listed:
            raise InputError(
                f"The model {name!r} is not offered by this server. Choose from: {', '.join(self.listed)}.",
                field="model",
            )
        return name
