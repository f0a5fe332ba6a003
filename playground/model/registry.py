"""The models on offer: each is loaded on first use, and shared."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from playground.base import caches
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.model.batching import SharedModel
from playground.model.gpu_lease import GpuLease
from playground.model.interface import PrecisionLogits
from playground.model.loading.sources import downloaded, is_gguf
from playground.model.loading.weight_cache import CachedNetwork, WeightCache
from playground.model.threads import run_on_new_thread
from playground.model.vocabulary import Vocabulary

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVED_MODELS = (
    DEFAULT_MODEL,
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "distilbert/distilgpt2",
    "openai-community/gpt2",
)
LARGER_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FAMILIES = ((*SERVED_MODELS[:2], LARGER_MODEL), SERVED_MODELS[2:])  # each shares a vocabulary; smallest first
AT_ENDPOINT = "endpoint:"  # where local models are on offer too, it starts the name of a server's
_SHORT_NAMES = {"distilgpt2": "distilbert/distilgpt2", "gpt2": "openai-community/gpt2"}


@dataclass(frozen=True)
class Endpoint:
    """The user's own server. Only the operator, or the caller of Python or the command, makes one."""

    address: str = field(repr=False)
    names: Sequence[str]  # of its models
    has_all: bool  # every model is the server's, and none is local


def full_name(name: str) -> str:
    return _SHORT_NAMES.get(name, name)


class Models:
    """With `listed`, no other name is ever loaded: that is how a server keeps visitors from downloading."""

    leases_gpu = False
    endpoint: Endpoint | None = None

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
        self._weight_cache, self._one_copy = WeightCache(caches.BUDGET.weight_bytes), threading.Lock()

    def vocabulary(self, name: str) -> Vocabulary:
        """The vocabulary alone, which needs no weights."""
        name = self._local(name)
        if name not in self._vocabularies:
            with self._locks[name]:
                from playground.model.loading.pretrained import load_vocabulary  # imports torch

                if name not in self._vocabularies:
                    self._vocabularies[name] = load_vocabulary(name)
        return self._vocabularies[name]

    def model(self, name: str) -> SharedModel:
        name = self._local(name)
        with self._locks[name]:
            if name not in self._models:
                self._models[name] = self._load(name)
            return self._models[name]

    @property
    def default(self) -> str:
        if self.endpoint and self.endpoint.has_all and self.endpoint.names:
            return self.endpoint.names[0]
        return self.listed[0] if self.listed else DEFAULT_MODEL

    @property
    def stand_in(self) -> str:
        """For a request whose own model is not here. A server with one model, such as llama.cpp, takes any name."""
        has_one = self.endpoint and not self.endpoint.has_all and len(self.endpoint.names) == 1
        return self.offered[-1] if has_one else self.default

    def endpoint_name(self, name: str) -> str:
        """What a page calls a server's model, whether or not it is on offer. Ollama lists a bare name with a tag."""
        own = AT_ENDPOINT + name.removeprefix(AT_ENDPOINT)
        return f"{own}:latest" if f"{own}:latest" in self.offered else own

    def is_at_endpoint(self, name: str) -> bool:
        return name.startswith(AT_ENDPOINT) or bool(self.endpoint and self.endpoint.has_all)

    @property
    def offered(self) -> list[str]:
        """On a page: the local ones, and then the endpoint's."""
        return [*(self.listed or ()), *(AT_ENDPOINT + name for name in (self.endpoint.names if self.endpoint else ()))]

    def available_name(self, name: str) -> str | None:
        """The model that a request names, if it can run here. Only a listed model or one of ours may be downloaded."""
        if self.endpoint and self.endpoint.has_all:
            return name
        if self.endpoint_name(name) in self.offered:
            return self.endpoint_name(name)
        for known in self.listed or (*SERVED_MODELS, LARGER_MODEL):
            if name.lower() in (known.lower(), Path(known).name.lower()):
                return known
        if self.listed is not None:
            return None
        if os.path.isfile(name if is_gguf(name) else os.path.join(name, "config.json")):
            return name
        return name if downloaded(name) else None

    def is_loaded(self, name: str) -> bool:
        return full_name(name) in self._models

    def gpu_lease(self, may_lease: bool = True) -> AbstractContextManager[GpuLease]:
        """The lease to hold during one request."""
        return nullcontext(GpuLease())

    def load_all(self, names: Sequence[str]) -> list[SharedModel]:
        """Models that one run needs at the same time."""
        different = list(dict.fromkeys(map(self._local, names)))
        if len(different) > 1:
            self._weight_cache.check(
                " and ".join(different), sum(self._loading_bytes(n, self.dtype) for n in different)
            )
        return [self.model(name) for name in names]

    def score_precisions(self, name: str, tokens: Tokens, last: int) -> PrecisionLogits:
        from playground.model.precision import score_precisions

        name = self._local(name)
        with self._one_copy, self._weight_cache.room_for(f"a copy of {name}", self._loading_bytes(name, "float32")):
            return run_on_new_thread(partial(score_precisions, name, self.device, tokens, last))

    def _loading_bytes(self, name: str, dtype: str) -> int:
        if self._weight_cache.cap is None:
            return 0
        from playground.model.loading import pretrained

        return pretrained.loading_bytes(name, dtype)

    def _load(self, name: str) -> SharedModel:
        from playground.model.loading import pretrained

        vocabulary, load = self.vocabulary(name), partial(pretrained.load_network, name, self.device, self.dtype)
        network = CachedNetwork(self._weight_cache, name, self._loading_bytes(name, self.dtype), load)
        description = f"{Path(name).name} · {pretrained.pick_device(self.device)} · {self.dtype}"
        return SharedModel(network, vocabulary, pretrained.context_window(name), description, network.kv_capacity)

    def _local(self, name: str) -> str:
        if self.is_at_endpoint(name):
            raise InputError("This needs a local model, since a server reports only its top tokens.", field="model")
        return self.resolve(name)

    def resolve(self, name: str) -> str:
        """A server's model need not be on offer, since a reply that it gave can still be shown."""
        name = full_name(name)
        if self.listed is not None and name not in self.listed and not self.is_at_endpoint(name):
            raise InputError(
                f"The model {name!r} is not offered by this server. Choose from: {', '.join(self.listed)}.",
                field="model",
            )
        return name
