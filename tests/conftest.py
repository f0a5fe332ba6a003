import json
from pathlib import Path

import pytest

from playground import service
from playground.scenario import DEFAULT_MODEL

CASES = Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def traps():
    return json.loads((CASES / "traps.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def smol():
    return service.ANY_MODEL.model(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def reference():
    """The default model as transformers alone runs it."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32).eval()
    return network, AutoTokenizer.from_pretrained(DEFAULT_MODEL)
