"""A constraint at each stated limit is read, and one past the engine's is refused by name."""

import json
import random
import string

import pytest

import playground
from playground.base import limits
from playground.constraints.language import language_of
from playground.constraints.source import Constraint


def accepts(kind, source, *texts):
    language = language_of(Constraint(kind=kind, source=source))
    return [language.is_valid(text.encode()) for text in texts]


def test_the_most_choices():
    rng = random.Random(0)
    choices = ["".join(rng.choices(string.ascii_lowercase, k=16)) for _ in range(limits.CHOICES)]
    assert accepts("choices", "\n".join(choices), choices[-1], choices[-1][:-1]) == [True, False]


def test_the_longest_schema():
    def record(number):
        return {"type": "object", "properties": {f"f{number}_{n}": {"description": "x" * 60} for n in range(12)}}

    source = json.dumps({"type": "object", "properties": {f"r{n}": record(n) for n in range(425)}})
    assert 0.95 * limits.CONSTRAINT_CHARS < len(source) <= limits.CONSTRAINT_CHARS
    assert accepts("json_schema", source, '{"r424": {"f424_11": 1}}', '{"r424": 1}') == [True, False]


def test_thousands_of_long_numbers():
    numbers = random.Random(0).sample(range(10**17, 10**18), 3000)
    texts = [str(numbers[0]), str(numbers[0] + 1), str(numbers[0] // 10)]
    assert accepts("json_schema", json.dumps({"enum": numbers}), *texts) == [True, False, False]


def test_more_symbols_than_the_engine_holds():
    keys = {f"k{n}": {"type": "null"} for n in range(12_000)}
    with pytest.raises(playground.InputError, match="limit of 65,524 grammar symbols"):
        accepts("json_schema", json.dumps({"type": "object", "properties": keys, "additionalProperties": False}))


def test_a_path_one_token_too_long():
    with pytest.raises(playground.InputError, match=r"^path has 4,097 items; the limit is 4,096\.$"):
        playground.Scenario(prompt="a", path=[5] * 4097)
