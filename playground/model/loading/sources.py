"""A model's name, as the arguments of transformers' `from_pretrained`."""

import json
import os
from contextlib import suppress
from pathlib import Path

from playground.base.errors import InputError
from playground.model.loading.integrity import damaged_files, model_files


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def pretrained_arguments(name: str) -> tuple[str, dict[str, str]]:
    """A hub name or a folder, and the file in it that holds the whole model, if there is one."""
    if is_gguf(name):
        return str(Path(name).parent), {"gguf_file": Path(name).name}
    _refuse_if_damaged(name)
    # Given a name, transformers asks the hub for newer files, and with no network tries again for minutes.
    folder = downloaded(name)
    whole = folder and any((folder / file).is_file() for file in ("tokenizer.json", "tokenizer.model", "vocab.json"))
    has_dead_link = folder and not all(file.exists() for file in folder.iterdir())
    return str(folder) if whole and not has_dead_link and _cache_lookup(name, "tokenizer_config.json") else name, {}


def local_files(name: str) -> list[Path]:
    """The files on this machine that loading the model would read."""
    if is_gguf(name):
        return [Path(name)]
    return model_files(folder) if (folder := _folder_of(name)) else []


def auto_class(name: str) -> str:
    """The class by which transformers alone loads a model that is on this machine."""
    folder = None if is_gguf(name) else _folder_of(name)
    if not folder or "text_config" not in (config := json.loads((folder / "config.json").read_bytes())):
        return "AutoModelForCausalLM"
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as causal

    return "AutoModelForCausalLM" if config["model_type"] in causal else "AutoModelForImageTextToText"


def _folder_of(name: str) -> Path | None:
    """The folder that is named, or else the model's in the hub's cache, whole or not."""
    if os.path.isdir(name):
        return Path(name)
    return Path(config).parent if isinstance(config := _cache_lookup(name, "config.json"), str) else None


def _refuse_if_damaged(name: str) -> None:
    if not (folder := _folder_of(name)) or not (damaged := damaged_files(folder)):
        return
    fault = f"its file {damaged[0]} is cut short or damaged"
    if os.path.isdir(name):
        raise InputError(f"{fault}. Copy or download it again")
    # Deleting the file would not do: it is a link, which the hub's library would make again to the same bytes.
    command = f"hf download {name} {' '.join(file.name for file in damaged)} --force-download"
    raise InputError(f"{fault}. Run `{command}`, and try again")


def downloaded(name: str) -> Path | None:
    """The folder of the hub's cache that holds all of a model's weights."""
    if Path(name).is_dir() or not isinstance(config := _cache_lookup(name, "config.json"), str):
        return None
    folder, weights = Path(config).parent, {"model.safetensors", "pytorch_model.bin"}
    for index in folder.glob("*.index.json"):
        try:
            shards = json.loads(index.read_bytes()).get("weight_map", {}).values()
        except (OSError, ValueError):
            return folder  # loading it will say what is wrong, or fetch what is missing
        return folder if all((folder / shard).is_file() for shard in shards) else None
    return folder if any((folder / file).is_file() for file in weights) else None


def _cache_lookup(name: str, file: str) -> object:
    """The file's path in the hub's cache, or a marker that the hub has no such file, or None."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError, OSError):  # not even a hub's name
        return try_to_load_from_cache(name, file)
    return None
