"""Serve the model function on Ray Serve: `serve run playground.model.ray_server:build replicas=2`."""

from __future__ import annotations

import asyncio
from typing import Any

import numpy as np
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from playground.base.errors import InputError
from playground.model.function import Cost
from playground.model.registry import SERVED_MODELS, Models


class ModelReplica:
    def __init__(self, listed: list[str], device: str, dtype: str) -> None:
        self._models = Models(listed, device, dtype)
        self._models.model(listed[0])

    async def __call__(self, request: Request) -> Response:
        try:
            body = await request.json()
            model = await asyncio.to_thread(self._models.model, body["model"])
            groups = [[tuple(map(int, path)) for path in group] for group in body["paths"]]
            for path in (path for group in groups for path in group):
                if not 0 < len(path) <= model.context_window or not 0 <= min(path) <= max(path) < len(model.vocabulary):
                    raise InputError("A path does not fit this model.")
        except (ValueError, LookupError, TypeError) as error:
            return PlainTextResponse(str(error), 400)
        if not groups:
            return JSONResponse({"context_window": model.context_window, "description": model.description})
        return Response(await self._score((model, groups)), media_type="application/octet-stream")

    @serve.batch(max_batch_size=16, batch_wait_timeout_s=0.002)  # type: ignore[untyped-decorator]
    async def _score(self, requests: Any) -> Any:
        """Ray gathers requests; handed over together, they share a forward pass."""

        async def one(model: Any, groups: list[Any]) -> bytes:
            found = await asyncio.gather(*(asyncio.to_thread(model.logits, paths, Cost()) for paths in groups))
            return np.array([row for rows in found for row in rows], "<f4").tobytes()

        return await asyncio.gather(*(one(*request) for request in requests))


def build(arguments: dict[str, str]) -> Any:
    """Arguments: replicas, cpus and gpus for each, models (comma-separated), device and dtype."""
    resources = {"num_cpus": float(arguments.get("cpus", 1)), "num_gpus": float(arguments.get("gpus", 0))}
    deployment = serve.deployment(
        ModelReplica,
        num_replicas=int(arguments.get("replicas", 1)),
        max_ongoing_requests=64,
        ray_actor_options=resources,
    )
    listed = arguments["models"].split(",") if "models" in arguments else list(SERVED_MODELS)
    return deployment.bind(listed, arguments.get("device", "auto"), arguments.get("dtype", "float32"))
