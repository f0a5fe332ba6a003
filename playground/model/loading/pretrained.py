"""Load a transformers model by hub name, folder or .gguf file, or refuse it with the reason. No remote code runs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from logging import getLogger
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import utils as hub
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    GgufConfig,
)
from transformers.utils import logging

from playground.base.errors import InputError
from playground.model.loading import wrappers
from playground.model.loading.gguf.config import read_config
from playground.model.loading.gguf.header import Header
from playground.model.loading.gguf.tokenizer import read_tokenizer
from playground.model.loading.gguf.weights import refuse_unused_tensors
from playground.model.loading.sources import is_gguf, pretrained_arguments
from playground.model.loading.tokenizer import TokenizerVocabulary
from playground.model.network import Network, is_out_of_memory
from playground.model.vocabulary import Vocabulary

log = getLogger(__name__)
_WINDOW_SETTINGS = ("max_position_embeddings", "max_seq_len", "n_positions", "seq_length")


def load_vocabulary(name: str) -> Vocabulary:
    with _with_clear_errors(name):
        config, generation = _causal_config(name), None
        if is_gguf(name):
            tokenizer, end_tokens = read_tokenizer(name)
            return vocabulary_of(tokenizer, config, GenerationConfig(eos_token_id=end_tokens))
        with suppress(OSError):  # many models have no generation_config.json
            generation = GenerationConfig.from_pretrained(pretrained_arguments(name)[0])
        return vocabulary_of(_from_pretrained(AutoTokenizer, name), config, generation)


def vocabulary_of(tokenizer: Any, config: Any, generation: Any) -> Vocabulary:
    if not getattr(tokenizer, "is_fast", False):
        raise InputError("it has no fast tokenizer (tokenizer.json), which gives each token's bytes")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError("its tokenizer files are missing")
    own = getattr(generation, "eos_token_id", None) or getattr(config, "eos_token_id", None)
    listed = [
        token for entry in (own, tokenizer.eos_token_id) for token in (entry if isinstance(entry, list) else [entry])
    ]
    end_tokens = [t for t in dict.fromkeys(listed) if t is not None and t < config.vocab_size]
    if not end_tokens:
        raise InputError("it names no end token")
    return TokenizerVocabulary(tokenizer, config.vocab_size, end_tokens)


def fetch_weights(name: str, dtype: str = "auto") -> Any:
    with _with_clear_errors(name), _only_download_bars(), _without_warnings():
        options = {"dtype": dtype, "output_loading_info": True, "ignore_mismatched_sizes": True}
        if is_gguf(name):  # left quantised, it would need a kernel from the hub
            options |= {"config": _config(name), "quantization_config": GgufConfig(dequantize=True)}
        elif text_config := wrappers.text_config(_config(name)):
            options |= {"config": text_config, "key_mapping": wrappers.TEXT_KEYS}
        network, report = _from_pretrained(AutoModelForCausalLM, name, **options)
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"its checkpoint lacks {len(missing):,} of its weights, such as {missing[0]}")
        if misshapen := sorted(report["mismatched_keys"]):
            settings = "header" if is_gguf(name) else "config.json"
            raise InputError(f"its checkpoint's {misshapen[0][0]} is not of the size that its {settings} gives")
        if is_gguf(name):
            refuse_unused_tensors(name, network, report["unexpected_keys"])
        elif unused := sorted(key for key in report["unexpected_keys"] if not wrappers.is_for_other_input(key)):
            log.warning("%r has %d weights that are not used, such as %r.", name, len(unused), unused[0])
        return network


def load_network(name: str, device: str, dtype: str) -> Network:
    place = pick_device(device)
    with _with_clear_errors(name):
        return Network(lambda: fetch_weights(name, dtype).to(place).eval())


@cache
def loading_bytes(name: str, dtype: str) -> int:
    """The size of the weights before they are packed, worked out without reading them."""
    with _with_clear_errors(name), torch.device("meta"):
        config = _config(name)
        config = wrappers.text_config(config) or config
        empty = AutoModelForCausalLM.from_config(config, dtype=dtype, trust_remote_code=False)
    # A tied output layer counts again, which leaves room for the packed copies that are made from the weights.
    return sum(weight.nbytes for _, weight in empty.named_parameters(remove_duplicate=False))


def context_window(name: str) -> int:
    return window_of(_causal_config(name))


def window_of(config: Any) -> int:
    return next((int(getattr(config, key)) for key in _WINDOW_SETTINGS if getattr(config, key, None)), 2048)


def pick_device(wanted: str) -> torch.device:
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=wanted).item()
    except Exception as error:  # torch reports a missing backend with several types
        raise InputError(
            f"The device {wanted!r} cannot be used: {_first_line(error)}. Try cpu, cuda or mps.",
            field="device",
        ) from None
    return torch.device(wanted)


def _from_pretrained(kind: Any, name: str, **options: Any) -> Any:
    place, file = pretrained_arguments(name)
    return kind.from_pretrained(place, trust_remote_code=False, **file, **options)


def _config(name: str) -> Any:
    if not is_gguf(name):
        return _from_pretrained(AutoConfig, name)
    if not Path(name).is_file():
        raise InputError("there is no such file")
    return AutoConfig.for_model(**read_config(Header(name)))


def _causal_config(name: str) -> Any:
    config = _config(name)
    if getattr(config, "is_encoder_decoder", False):
        raise InputError(f"{config.model_type} is an encoder-decoder, not a causal language model")
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING and not wrappers.text_config(config):
        raise InputError(f"{config.model_type} is not a causal language model")
    text_config = config.get_text_config()
    if not getattr(text_config, "num_attention_heads", None):
        raise InputError(f"{config.model_type} is recurrent, and only attention-based models are supported")
    return text_config


@contextmanager
def _only_download_bars() -> Iterator[None]:
    """A download shows its progress; reading cached weights takes a second, and stays quiet."""
    if not logging.is_progress_bar_enabled() or hub.are_progress_bars_disabled():
        yield
        return
    logging.disable_progress_bar()
    hub.enable_progress_bars()
    try:
        yield
    finally:
        logging.enable_progress_bar()


@contextmanager
def _without_warnings() -> Iterator[None]:
    """transformers' report on a checkpoint would print its name as it is, escape codes and all."""
    before = logging.get_verbosity()
    logging.set_verbosity(max(before, logging.ERROR))
    try:
        yield
    finally:
        logging.set_verbosity(before)


@contextmanager
def _with_clear_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if error.field == "model":  # it is explained already
            raise
        raise InputError(f"The model {name} cannot be used: {error}.", field="model") from None
    except Exception as error:  # the hub, safetensors and transformers each raise their own
        if is_out_of_memory(error):
            message = f"The model {name} does not fit in memory. Try a smaller one, or --dtype bfloat16."
        elif "trust_remote_code" in str(error):
            message = f"The model {name} cannot be used: it needs remote code, which is never run."
        elif is_gguf(name):
            message = (
                f"transformers cannot read {name} as a GGUF model: {_first_line(error)}. The file may be cut short: "
                "copy or download it again."
            )
        elif Path(name).is_dir():
            message = f"The folder {name} does not hold a usable model: {_first_line(error)}."
        else:
            message = (
                f"Could not download or open the model {name}: {_first_line(error)}. Check the name, the "
                "connection and the free disk space, then try again. A gated model needs HF_TOKEN; "
                "offline, name a folder that holds the model. A server's model needs --endpoint."
            )
        raise InputError(message, field="model") from None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")[:300]
