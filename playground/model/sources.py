"""A model's name, as the arguments of transformers' `from_pretrained`."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def located(name: str) -> tuple[str, dict[str, str]]:
    """A hub name or a folder, and the file in it that holds the whole model, if there is one."""
    if is_gguf(name):
        return str(Path(name).parent), {"gguf_file": Path(name).name}
    # Given a name, transformers asks the hub for newer files, and with no network tries again for minutes.
    folder = downloaded(name)
    whole = folder and any((folder / file).is_file() for file in ("tokenizer.json", "tokenizer.model", "vocab.json"))
    return str(folder) if whole and _asked_for(name, "tokenizer_config.json") else name, {}


def downloaded(name: str) -> Path | None:
    """The folder of the hub's cache that holds all of a model's weights."""
    if Path(name).is_dir() or not isinstance(config := _asked_for(name, "config.json"), str):
        return None
    folder, weights = Path(config).parent, {"model.safetensors", "pytorch_model.bin"}
    for index in folder.glob("*.index.json"):
        shards = json.loads(index.read_bytes()).get("weight_map", {}).values()
        return folder if all((folder / shard).is_file() for shard in shards) else None
    return folder if any((folder / file).is_file() for file in weights) else None


def _asked_for(name: str, file: str) -> object:
    """Its path, or a mark that the hub has no such file, or None."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError, OSError):  # not even a hub's name
        return try_to_load_from_cache(name, file)
    return None
