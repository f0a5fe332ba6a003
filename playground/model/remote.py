"""The model function over HTTP, as `playground.model.ray_server` offers it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import httpx
import numpy as np

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.model.batching import SharedModel
from playground.model.function import Logits
from playground.model.registry import Models

_TRIES, _IN_FLIGHT = 4, 8


class RemoteModels(Models):
    """Tokenizers, masks and the cache of logits stay in this process."""

    def __init__(self, url: str, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._url = url
        self._client = httpx.Client(timeout=300)

    def _load(self, name: str, cache_bytes: int) -> SharedModel:
        about = self._post({"model": name, "paths": []}).json()
        description = f"{about['description']} · Ray Serve"
        score = partial(self._score, name)
        return SharedModel(score, self.vocabulary(name), about["context_window"], cache_bytes, description, _IN_FLIGHT)

    def _score(self, name: str, groups: Sequence[Sequence[Tokens]]) -> list[dict[Tokens, Logits]]:
        content = self._post({"model": name, "paths": groups}).content
        paths = [path for group in groups for path in group]
        rows = np.frombuffer(content, "<f4").reshape(len(paths), -1)
        return [{path: row.copy() for path, row in zip(paths, rows, strict=True)}]

    def _post(self, request: dict[str, Any]) -> httpx.Response:
        """Asking twice is harmless, so a replica that dies mid-request costs only a retry."""
        for attempt in range(_TRIES):
            time.sleep(0.5 * attempt)
            try:
                response = self._client.post(self._url, json={"version": 1, **request})
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                reason = str(error)
                continue
            if response.is_success:
                return response
            reason = response.text[:200]
            if response.is_client_error:
                break
        raise InputError(f"The model server did not answer: {reason}", field="model")
