"""Hugging Face's ZeroGPU, where the GPU is lent to a forked worker for one call at a time.

Visitors have a small daily quota, so a whole run is one call. It returns every row of logits that the
run used; this process caches them, and then replays the run from its cache. The worker may be new each
time, and gets all that it needs as arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from playground.base import caches, limits
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.constraints.compiled import Compiled
from playground.constraints.language import Language, language_of
from playground.constraints.masks import Masks
from playground.core.decoder import Decoder
from playground.core.recorder import unfold
from playground.core.run import Run
from playground.core.scenario import Scenario
from playground.model.batching import SharedModel
from playground.model.function import Cost, Logits
from playground.model.registry import Models
from playground.model.room import Room
from playground.model.vocabulary import Vocabulary

Rows = dict[Tokens, Logits]
CALL_SECONDS = 20


@cache  # saves a reused worker the load; a new one simply loads again
def _in_worker(name: str, device: str, dtype: str) -> tuple[Any, Vocabulary, int]:
    from playground.model import loading

    network = loading.load_network(name, device, dtype)
    return network, loading.load_vocabulary(name), loading.context_window(name)


class _Recorder:
    """The model function with no thread and no cache but the rows to be returned."""

    description, room = "", Room()

    def __init__(self, name: str, device: str, dtype: str) -> None:
        self._network, self.vocabulary, self.context_window = _in_worker(name, device, dtype)
        self.rows: Rows = {}

    def logits(self, paths: Sequence[Tokens], cost: Cost) -> list[Logits]:
        while missing := [path for path in paths if path not in self.rows]:
            for rows in self._network([missing]):
                self.rows |= rows
        return [self.rows[path] for path in paths]


def _gpu_call(
    names: list[str], device: str, dtype: str, work: list[Tokens] | tuple[Scenario, Compiled | None], most_bytes: int
) -> list[Rows]:
    """Each named model's rows: for some paths, or for a whole run."""
    models = [_Recorder(name, device, dtype) for name in names]
    if isinstance(work, list):
        models[0].logits(work, Cost())
    else:
        scenario, compiled = work
        # The parent has read the constraint: a fork must not use the parent's worker processes.
        masks = Masks(Language(compiled), models[0].vocabulary) if compiled else None
        for _ in unfold(Run.of(scenario, *models, masks=masks)):
            if any(4 * len(model.vocabulary) * len(model.rows) > most_bytes for model in models):
                break  # the parent could not keep more
    return [model.rows for model in models]


class ZeroGpuModels(Models):
    def __init__(self, gpu: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """`gpu` is the `spaces.GPU` decorator."""
        super().__init__(*arguments, **options)
        self._call = gpu(duration=CALL_SECONDS)(_gpu_call)
        self._fetched: LRUCache[int, bool] = LRUCache(100_000)

    def _load(self, name: str) -> SharedModel:
        from playground.model import loading

        loading.fetch_weights(name)  # here, so that no download spends a visitor's quota
        description = f"{Path(name).name} · ZeroGPU · {self.dtype}"
        advance = partial(self._score, name)
        return SharedModel(advance, self.vocabulary(name), loading.context_window(name), description)

    def _score(self, name: str, groups: Sequence[Sequence[Tokens]]) -> list[Rows]:
        return self._on_gpu([name], [path for paths in groups for path in paths])

    def _on_gpu(self, names: list[str], work: Any) -> list[Rows]:
        try:
            return list(
                self._call(
                    names, self.device, self.dtype, work, min(256 * limits.MB, caches.share_bytes("logits") // 4)
                )
            )
        except InputError:
            raise
        except Exception as error:  # above all, a spent quota
            raise InputError(f"ZeroGPU did not run this: {error}") from None

    def prefetch(self, scenario: Scenario) -> None:
        # A strategy's own constraints only judge finished text, which asks nothing of the model.
        strategy = scenario.strategy.replace(**dict.fromkeys(scenario.strategy.values_of("constraint")))
        scenario = scenario.replace(strategy=strategy)
        if hash(scenario) in self._fetched:
            return
        names = [self.resolve(name) for name in scenario.model_names()]
        models = [self.model(name) for name in names]
        start = len(Decoder(scenario, models[0]).whole(()))
        compiled = language_of(scenario.constraint).compiled if scenario.constraint else None
        results = self._on_gpu(names, (scenario, compiled))
        for model, rows in zip(models, results, strict=True):
            model.remember(rows)
        # A stepwise run goes on the same way from any of its own prefixes, which is how Step asks for it.
        on_the_way = [
            path[start:] for path in results[0] if strategy.stepwise and len(path) >= start + len(scenario.path)
        ]
        self._fetched.update({hash(scenario.replace(path=path)): True for path in [scenario.path, *on_the_way]})
