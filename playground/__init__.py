"""Decoding Playground: run a real language model step by step. Importing it loads neither torch nor gradio."""

from __future__ import annotations

from typing import Any

from playground.errors import InputError
from playground.scenario import DEFAULT_MODEL as _DEFAULT_MODEL
from playground.scenario import Scenario
from playground.trace import Trace

__all__ = ["InputError", "Scenario", "Trace", "accepts", "run"]


def run(scenario: Scenario | dict[str, Any]) -> Trace:
    """Decode a scenario and return the record of every step."""
    from playground import service

    return service.run(service.ANY_MODEL, scenario)


def accepts(constraint: dict[str, Any], text: str, model: str = _DEFAULT_MODEL) -> bool:
    """Whether decoding under `constraint` could give `text`, judged by the very masks that it uses."""
    from playground import service

    return service.check(service.ANY_MODEL, constraint, text, model).accepted
