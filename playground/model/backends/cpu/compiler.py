"""How the kernels are compiled, and where the machine code is cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that they use vectors. No kernel computes with an infinity.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "nnan"}, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """A function that only other compiled code calls."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS))


def kernel(function: Function) -> Function:
    """A function that Python calls.

    numba would notice a change only in the function's own file, so each version of this folder has its own cache.
    """
    source = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    folder = user_cache_path("decoding-playground") / "kernels" / hashlib.sha256(source).hexdigest()[:16]
    config: Any = numba.config
    before, config.CACHE_DIR = config.CACHE_DIR, config.CACHE_DIR or str(folder)
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, no_cfunc_wrapper=True, **_OPTIONS))
    finally:
        config.CACHE_DIR = before
