"""A model's name, as the arguments of transformers' `from_pretrained`."""

from __future__ import annotations

from pathlib import Path


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def located(name: str) -> tuple[str, dict[str, str]]:
    """A hub name or a folder, and the file in it that holds the whole model, if there is one."""
    return (str(Path(name).parent), {"gguf_file": Path(name).name}) if is_gguf(name) else (name, {})
