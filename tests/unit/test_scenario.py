"""The scenario format, and what importing the package loads."""

import subprocess
import sys
from types import MappingProxyType

import pytest
from toy import ToyModel, constraint

import playground
from playground.formats.sampler_registry import DEFAULT_ORDER
from playground.model.registry import DEFAULT_MODEL


def test_the_defaults_are_the_documented_ones():
    assert playground.Scenario(prompt="x", constraint=constraint("lark", "s")).to_dict() == {
        "examples": None, "request_fields": None, "token_healing": False,
        "version": 1, "model": DEFAULT_MODEL, "prompt": "x", "chat": False, "prefill": "", "path": [],
        "constraint": {"kind": "lark", "source": "s"},
        "sampling": {
            "temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "typical_p": 1.0,
            "repetition_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0, "repeat_last_n": None,
            "order": list(DEFAULT_ORDER),
        },
        "strategy": {"kind": "sample", "jump_forward": False}, "max_tokens": 64, "seed": 0,
        "history": [], "chat_template_kwargs": {}, "constraint_off": None, "corrector": None, "stop": [],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"promt": "x"}, "unknown key 'promt'; did you mean 'prompt'"),
        ({"sampling": {"topk": 3}}, "sampling has an unknown key 'topk'"),
        ({"sampling": {"top_p": 1.5}}, "sampling.top_p must be a number from 0 to 1, not 1.5"),
        ({"sampling": {"temperature": float("nan")}}, "from 0 to 100"),
        ({"sampling": {"top_k": True}}, "whole number"),
        ({"sampling": {"order": ["mask", "mask"]}}, "names 'mask' more than once"),
        ({"strategy": {"kind": "beam", "width": 0}}, "width must be a whole number from 1 to 16"),
        ({"strategy": {"kind": "luck"}}, "'luck'.*'sample', .*'beam'"),
        ({"constraint": {"kind": "peg", "source": ""}}, "constraint.kind.*'lark'"),
        ({"constraint": "start"}, "constraint must be a JSON object"),
        ({"version": 2}, "reads version 1"),
        ({"prompt": "\ud800"}, "surrogate|unicode"),
        ({"prompt": None}, "prompt must be a valid string"),
        ({"max_tokens": 10**400}, "from 1 to 4096"),
    ],
)
def test_a_bad_scenario_names_the_cause(fields, message):
    with pytest.raises(playground.InputError, match=message):
        playground.run({"prompt": "x", **fields})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"prefill": "aa"}, "prefill breaks the constraint at character 2"),
        ({"prefill": "a", "path": [0]}, r"path\.0 .* breaks the constraint"),
        ({"path": [2]}, "breaks the constraint"),
        ({"path": [0, 1, 2, 0]}, "after an end token"),
        ({"path": [9]}, "not a token"),
    ],
)
def test_the_constraint_covers_prefill_and_path(fields, message):
    with pytest.raises(playground.InputError, match=message):
        ToyModel("ab").run(constraint=constraint("regex", "ab"), **fields)


def test_importing_loads_neither_torch_nor_gradio():
    code = (
        "import sys, pkgutil, playground, playground.views as v, playground.constraints.worker\n"
        "[__import__(m.name) for m in pkgutil.iter_modules(v.__path__, 'playground.views.')]\n"
        "print({'torch', 'gradio'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_any_mapping_and_any_iterable_order_will_do():
    sampling, strategy = {"top_k": 3, "order": DEFAULT_ORDER[::-1]}, {"kind": "beam", "width": 2}
    given = {
        "sampling": MappingProxyType(sampling | {"order": reversed(DEFAULT_ORDER)}),
        "strategy": MappingProxyType(strategy),
    }
    expected = playground.Scenario(prompt="", sampling=sampling, strategy=strategy)
    assert playground.Scenario(prompt="", **given).to_dict() == expected.to_dict()
