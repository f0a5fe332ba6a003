"""The replies of an audit that was interrupted, kept in the user's own cache folder until it finishes."""

import argparse
import hashlib
import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

import playground
from playground.analysis.cases.replies import ObservedReply
from playground.base.errors import InputError
from playground.model.loading.sources import local_files
from playground.model.registry import full_name


class Checkpoint:
    """Each reply is filed under its whole scenario, so after an edit only those that still hold are used."""

    def __init__(self, arguments: argparse.Namespace, models: Sequence[str]) -> None:
        given = vars(arguments)
        command = [str(Path(given[name]).resolve()) for name in ("file", "cases")]
        name = hashlib.sha256(repr(command).encode()).hexdigest()[:32]
        self._path = user_cache_path("decoding-playground") / "audits" / f"{name}.pickle"
        # All else that a reply depends on: the code, the weights, and how they are run.
        sources = [*Path(playground.__file__).parent.rglob("*.py")]
        sources += given["samplers"].glob("*.py") if "samplers" in given else []
        sources += (file for model in models for file in local_files(full_name(model)))
        settings = [given.get(flag) for flag in ("dtype", "device", "model_server", "endpoint")]
        stamps = sorted((str(file), file.stat().st_mtime_ns) for file in sources)
        self._stamp = hashlib.sha256(repr([settings, stamps]).encode()).digest()

    def load(self) -> dict[bytes, ObservedReply]:
        with suppress(OSError, pickle.UnpicklingError, EOFError), self._path.open("rb") as file:
            if file.read(len(self._stamp)) == self._stamp:
                return dict(pickle.load(file))
        return {}

    def save(self, replies: dict[bytes, ObservedReply]) -> None:
        """A case that failed is tried again."""
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(self._stamp)
                pickle.dump({key: reply for key, reply in replies.items() if not reply.error}, file)
        except OSError as error:
            raise InputError(f"Cannot keep the replies in {self._path.parent}: {error.strerror}.") from None

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()
