"""A constraint that is pasted in another language than its kind."""

import json

import pytest

from playground import InputError, service

CLASS = "from pydantic import BaseModel\n\nclass Tag(BaseModel):\n    word: str\n\nclass Sky(Tag):\n    tag: Tag\n"


@pytest.mark.parametrize(
    ("kind", "source", "cure"),
    [
        ("json_schema", 'start: "a" | "b"', "to Lark"),
        ("json_schema", "start: NAME\nNAME: /[a-z]+/", "to Lark"),  # valid YAML too
        ("json_schema", '```lark\n?start: x\nx: "a"\n```', "to Lark"),
        ("gbnf", '    start: x\n    x: "a"', "to Lark"),
        ("lark", 'root ::= "a"', "to GBNF"),
        ("json_schema", "type: object\nproperties:\n  start:\n    type: strin", "type must be"),
        ("lark", "start: missing", "missing"),
    ],
)
def test_the_error_says_what_to_do(kind, source, cure):
    with pytest.raises(InputError, match=cure):
        service.validate_constraint({"kind": kind, "source": source})


@pytest.mark.parametrize("kind", ["json_schema", "lark", "choices", "regex"])
def test_the_line_that_it_gives_for_a_pydantic_class_prints_a_schema(kind, capsys):
    with pytest.raises(InputError, match="Pydantic") as refusal:
        service.validate_constraint({"kind": kind, "source": CLASS})
    line = str(refusal.value).partition("Run ")[2].partition(" and paste")[0]
    exec(CLASS + line, {"json": json})
    schema = capsys.readouterr().out
    assert json.loads(schema)["title"] == "Sky"
    assert service.validate_constraint({"kind": "json_schema", "source": schema}).is_json
