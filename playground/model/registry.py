"""The loaded models: each is loaded on first use, once, and shared."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Sequence

from playground import limits
from playground.errors import InputError
from playground.model.function import Model
from playground.model.vocabulary import Vocabulary
from playground.scenario import DEFAULT_MODEL

SERVED_MODELS = (
    DEFAULT_MODEL,
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "distilbert/distilgpt2",
    "openai-community/gpt2",
)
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
        cache_mb: int = limits.MODEL_CACHE_MB,
    ) -> None:
        self.listed = None if listed is None else [full_name(name) for name in listed]
        self.device = device
        self._options = (device, dtype, cache_mb)
        self._vocabularies: dict[str, Vocabulary] = {}
        self._models: dict[str, Model] = {}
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

    def model(self, name: str) -> Model:
        name = self.resolve(name)
        with self._locks[name]:
            from playground.model.loading import load_model

            if name not in self._models:
                self._models[name] = load_model(name, self.vocabulary(name), *self._options)
            return self._models[name]

    def resolve(self, name: str) -> str:
        name = full_name(name)
        if self.listed is not None and name not in self.listed:
            raise InputError(
                f"The model {name!r} is not offered by this server. Choose from: {', '.join(self.listed)}.",
                field="model",
            )
        return name
