"""What runs inside a GPU call."""

import spaces  # it patches torch, so it comes first

# isort: split
import time
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Client
from typing import Any

from playground.base import limits
from playground.base.errors import InputError
from playground.model import network
from playground.model.backends.weight_memory import copy_out_of_mmap
from playground.model.loading import pretrained

_weights: dict[str, Any] = {}


def load(name: str, dtype: str) -> None:
    """On the main thread, before the launch: ZeroGPU then has the weights ready on the GPU when a call begins."""
    weights = pretrained.fetch_weights(name, dtype).eval()
    copy_out_of_mmap(weights)  # or ZeroGPU deletes the file, which the CPU's copy is read from
    _weights[name] = weights.to("cuda")


_after_the_fork = cache(network.forget_other_networks)


@cache
def _network(name: str) -> network.Network:
    _after_the_fork()
    return network.Network(lambda: _weights[name], may="fuse")


@spaces.GPU(duration=limits.GPU_CALL_SECONDS)  # type: ignore[untyped-decorator]
def answer_at(address: str) -> None:
    """Make a pass for each request, until there are no more or the time is up."""
    deadline = time.monotonic() + limits.GPU_CALL_SECONDS
    with Client(address) as server, suppress(EOFError, OSError):
        server.send(None)
        while server.poll(max(0, deadline - time.monotonic())) and (request := server.recv()):
            name, paths = request
            try:
                server.send(_network(name)([paths]))
            except InputError as error:  # ZeroGPU would keep only the name of its class
                server.send(str(error))
