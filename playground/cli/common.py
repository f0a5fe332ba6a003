"""The flags and the steps that several commands share."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from playground import service
from playground.base import caches, files, limits
from playground.base.errors import InputError
from playground.base.outputs import check_outputs
from playground.engine.user_code import load_user_code
from playground.interop.requests.reading import ParsedRequest, document_in, read_input
from playground.model.loading.sources import local_files
from playground.model.registry import SERVED_MODELS, Models, full_name
from playground.teaching.lessons.catalogue import Listed, catalogue

KINDS_BY_SUFFIX = {
    ".lark": "lark",
    ".gbnf": "gbnf",
    ".json": "json_schema",
    ".yaml": "json_schema",
    ".yml": "json_schema",
    ".regex": "regex",
    ".txt": "choices",
}
_INPUT_FILES = {
    "file": "the scenario",
    "cases": "the cases",
    "prompts": "the prompts",
    "corrector": "the corrector",
    "text_file": "the text",
}


def model_flags() -> argparse.ArgumentParser:
    """These work before or after a subcommand, so they have no defaults, which would override each other."""
    model = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    model.add_argument("--device", help="cpu, cuda, cuda:1, mps… (default: CUDA, else MPS, else the CPU)")
    model.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], help="default: float32")
    model.add_argument("--cache-mb", type=int, help=f"the cap on all caches together (default: {limits.CACHE_MB})")
    model.add_argument("--memory-mb", type=int, help="the cap on the caches and the weights together (default: none)")
    model.add_argument("--model-server", metavar="URL", help="use the models that Ray Serve has at this address")
    model.add_argument(
        "--samplers", type=Path, metavar="FOLDER", help="run these Python files, to load their samplers and scorers"
    )
    return model


def endpoint_flag() -> argparse.ArgumentParser:
    flag = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    flag.add_argument(
        "--endpoint", metavar="URL",
        help="use your own llama.cpp, Ollama, vLLM or OpenAI-compatible server; its key is in PLAYGROUND_ENDPOINT_KEY",
    )  # fmt: skip
    return flag


def offer_flags() -> argparse.ArgumentParser:
    """What a server or a course offers. Like the model's flags, they have no defaults."""
    offered = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    offered.add_argument(
        "--models", type=comma_separated, metavar="A,B",
        help="the hub names, folders or .gguf files on offer; the first stands in for any that a lesson lacks",
    )  # fmt: skip
    offered.add_argument("--lessons", type=Path, metavar="FOLDER", help="your own lessons, ahead of the built-in ones")
    return offered


def scenario_command(commands: Any, name: str, about: str, *more: argparse.ArgumentParser) -> Any:
    """Add a subcommand that runs a model on a scenario."""
    scenario = argparse.ArgumentParser(add_help=False)
    scenario.add_argument("file", help="a scenario, a chat request, or a curl command that holds one")
    scenario.add_argument("--model", help="a hub name, a folder or a .gguf file, in place of the file's own model")
    scenario.add_argument("--tool", help="of a request with several tools, the one whose arguments to write")
    return commands.add_parser(name, parents=[scenario, model_flags(), output_flags(), *more], help=about)


def output_flags() -> argparse.ArgumentParser:
    output = argparse.ArgumentParser(add_help=False)
    output.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return output


def check_output_paths(arguments: argparse.Namespace, models: Sequence[str] = ()) -> None:
    """Before the work, and again with the `models` that the scenario turns out to name."""
    given = {name: value for name, value in vars(arguments).items() if value}
    inputs = [(what, Path(given[name])) for name, what in _INPUT_FILES.items() if name in given]
    inputs += [("a variant", Path(file)) for file in given.get("variants", ())]
    inputs += [("a sampler", file) for file in given["samplers"].glob("*.py")] if "samplers" in given else []
    inputs += [("a file of the model", file) for name in models for file in local_files(full_name(name))]
    check_outputs({f"--{name}": Path(given[name]) for name in ("report", "out") if name in given}, inputs)


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def read_scenario(arguments: argparse.Namespace, models: Models) -> ParsedRequest:
    if KINDS_BY_SUFFIX.get(Path(path := arguments.file).suffix.lower()) in ("lark", "gbnf", "regex"):
        raise InputError(f"{path} is a constraint. This command takes a scenario: JSON with a prompt in it.")
    return read_input(document_in(files.read_text(path)), models, arguments.tool, arguments.model)


def models_from(arguments: argparse.Namespace, listed: Sequence[str] | None = None, serving: bool = False) -> Models:
    if not hasattr(arguments, "endpoint"):
        return _local_models(arguments, listed, serving)
    if listed and not serving:
        raise InputError("A course is recorded from local models, so it takes no --endpoint.")
    models = _local_models(arguments, listed, serving) if serving else Models()
    return service.add_endpoint(models, arguments.endpoint, has_all=not serving)


def _local_models(arguments: argparse.Namespace, listed: Sequence[str] | None, serving: bool) -> Models:
    caps = getattr(arguments, "cache_mb", None), getattr(arguments, "memory_mb", None)
    if listed or caps != (None, None):
        caches.set_caps(*caps)
    options = (listed, getattr(arguments, "device", "auto"), getattr(arguments, "dtype", "float32"))
    if hasattr(arguments, "model_server"):
        from playground.model.remote import RemoteModels

        return RemoteModels(arguments.model_server, *options)
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        if not serving:
            return Models(listed, "cpu", options[2])  # there is no visitor, whose quota a GPU call would need
        from playground.server.zero_gpu.models import ZeroGpuModels

        return ZeroGpuModels(listed or (), options[2])
    return service.ANY_MODEL if options == (None, "auto", "float32") and caps[1] is None else Models(*options)


def models_and_lessons(arguments: argparse.Namespace, serving: bool = False) -> tuple[Models, list[Listed]]:
    """All that a process needs, to serve or to record."""
    if hasattr(arguments, "samplers"):
        load_user_code(arguments.samplers)
    models = models_from(arguments, getattr(arguments, "models", SERVED_MODELS), serving)
    return models, catalogue(getattr(arguments, "lessons", None), models)
