"""What a student comes to read: a file for each sampler, strategy, scorer and correction. Each registers itself."""

import importlib
import pkgutil


def load_all() -> None:
    """Import every file in these folders, so that a new one needs no other mention."""
    for folder in ("samplers", "scorers", "strategies", "corrections"):
        package = importlib.import_module(f"{__name__}.{folder}")
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(found.name)
