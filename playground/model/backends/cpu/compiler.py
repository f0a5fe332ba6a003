"""How the kernels are compiled, and where the machine code is cached."""

import hashlib
import os
import pickle
import shutil
from collections.abc import Callable
from contextlib import suppress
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
    """A function that Python calls. Where the cache cannot be written, it is compiled at each start."""
    config: Any = numba.config
    before, folder = config.CACHE_DIR, _cache_folder(config.CACHE_DIR)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    config.CACHE_DIR = str(folder)
    try:
        native = numba.njit(function, nogil=True, cache=os.access(folder, os.W_OK), no_cfunc_wrapper=True, **_OPTIONS)
    finally:
        config.CACHE_DIR = before

    def call(*arguments: Any) -> None:
        try:
            native(*arguments)
        except (pickle.UnpicklingError, EOFError):  # a damaged file, which is read before the kernel starts
            shutil.rmtree(folder, ignore_errors=True)
            native(*arguments)

    return cast(Function, call)


def _cache_folder(chosen: str) -> Path:
    """numba would notice a change only in a kernel's own file, so each version of this package has its own folder."""
    source = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return Path(chosen or user_cache_path("decoding-playground"), "kernels", hashlib.sha256(source).hexdigest()[:16])
