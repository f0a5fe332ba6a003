"""JSON Schema, against jsonschema and Pydantic."""

import datetime
import enum
import json
import random
from pathlib import Path
from typing import Annotated, Literal

import pytest
from oracle import is_valid
from pydantic import BaseModel, Field
from toy import accepts, byte_masks, random_text

from playground import InputError


def masks_of(schema, **options):
    return byte_masks("json_schema", json.dumps(schema), **options)


def allows(schema, text, **options):
    return accepts("json_schema", json.dumps(schema), text, **options)


def random_schema(rng, depth=2):
    def bound():
        return rng.choice([0, 1, -1, rng.randint(-30, 30), round(rng.uniform(-3, 3), rng.choice([1, 2]))])

    def inner():
        return random_schema(rng, depth - 1) if rng.random() < 0.9 else {"$ref": "#"}

    kind = rng.choice(["number", "integer", "string", "enum"] + ["object", "object", "array", "anyOf"] * 2 * depth)
    if kind == "enum":
        return {"enum": rng.sample([None, True, 1, 12, 1.5, "a", "é", [1], {"k": 2}], 3)}
    if kind == "anyOf":
        return {"anyOf": [inner(), random_schema(rng, 0)]}
    options = {
        "string": {
            "minLength": 1,
            "maxLength": 3,
            "pattern": rng.choice([r"^\W+$", r"^[^\d]\S$", "a", r"^\d{2}$"]),
        },
        "array": {"minItems": 1, "maxItems": 2},
        "object": {"required": rng.sample("ab", rng.randint(1, 2)), "additionalProperties": False},
    }.get(kind) or {
        rng.choice(["minimum", "exclusiveMinimum"]): bound(),
        rng.choice(["maximum", "exclusiveMaximum"]): bound(),
    }
    schema = {"type": kind, **{key: value for key, value in options.items() if rng.random() < 0.6}}
    if kind == "object":
        schema["properties"] = {"a": inner(), "b": inner()}
    if kind == "array":
        schema["items"] = inner()
    return schema


def random_value(rng, depth=2):
    kind = rng.choice(["scalar", "object", "array"] if depth > 0 else ["scalar"])
    if kind == "scalar":
        return rng.choice([None, True, 0, 1, 12, -2, 1.5, 0.1, -0.25, "a", "é", "12", "", "--", "abcd"])
    if kind == "array":
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {key: random_value(rng, depth - 1) for key in "ab" if rng.random() < 0.8}


@pytest.mark.parametrize("seed", range(150))
def test_random_schemas_agree_with_jsonschema(seed):
    rng = random.Random(seed)
    schema = {"type": "array", "items": random_schema(rng), "maxItems": 1}
    masks = masks_of(schema, whitespace="compact")
    for _ in range(15):
        if (text := random_text(masks, rng, 150)) is not None:
            assert is_valid(schema, text), (schema, text)
    for value in ([random_value(rng)] for _ in range(80)):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        assert masks.accepts(tuple(text.encode())) == is_valid(schema, text), (schema, text)


class Colour(enum.Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    friends: list["Dog"] = []


class Home(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    colour: Colour | None = Field(None, description="Of the door")
    since: datetime.date
    place: tuple[float, str]
    plan: Path
    sizes: dict[str, int]


def test_a_schema_as_pydantic_emits_it():
    schema = Home.model_json_schema()
    home = Home(
        pet=Dog(kind="dog", friends=[Dog(kind="dog")]),
        since=datetime.date(2024, 2, 29),
        place=(1.5, "é"),
        plan=Path("a"),
        sizes={"x": 1},
    )
    assert allows(schema, home.model_dump_json()) and allows(schema, json.dumps(home.model_dump(mode="json"), indent=2))
    assert not allows(schema, home.model_dump_json().replace("dog", "cat", 1))
    assert masks_of(schema).language.compiled.warnings == []
    rng = random.Random(0)
    made = [text for _ in range(30) if (text := random_text(masks_of(schema, whitespace="compact"), rng, 900))]
    assert made and all(is_valid(schema, text) for text in made)


INNER = {"type": "object", "properties": {"text": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "null"}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": INNER}}
TOOL = {"type": "function", "function": {"name": "f", "description": "d", "parameters": INNER}}


@pytest.mark.parametrize(
    "wrapped",
    [
        FORMAT,
        FORMAT["json_schema"],
        {"model": "m", "messages": [], "response_format": FORMAT},
        {"text": {"format": {"type": "json_schema", "name": "n", "schema": INNER}}},
        TOOL,
        [TOOL],
        {"tools": [TOOL]},
        {"type": "function", "name": "f", "parameters": INNER},
        {"name": "f", "input_schema": INNER},
    ],
)
def test_a_schema_inside_an_api_request(wrapped):
    assert allows(wrapped, '{"text": null}') and not allows(wrapped, '{"text": 1}')


def test_whitespace_can_be_compact_bounded_or_free():
    def allowed(whitespace):
        return [allows({"type": "array"}, f"[1,{' ' * n}2]", whitespace=whitespace) for n in (0, 1, 20, 21, 300)]

    assert allowed("compact") == [True, False, False, False, False]
    assert allowed("bounded") == [True, True, True, False, False]
    assert allowed("free") == [True] * 5


def test_an_escaped_key_cannot_dodge_its_schema():
    schema = {"properties": {"a": {"type": "string"}}}
    assert allows(schema, '{"a": "\\u00e9", "b": 1}') and not allows(schema, '{"\\u0061": 1}')
    typed = {**schema, "additionalProperties": {"type": "integer"}}
    assert allows(typed, '{"a": "é", "b": 1}') and not allows(typed, '{"\\u0061": 1}')
    assert allows(typed, '{"ab": 1, "": 2}') and not allows(typed, '{"ab": "x"}')
    merged = {"allOf": [schema, {"properties": {"b": {"type": "null"}}, "required": ["b"]}]}
    assert allows(merged, '{"a": "x", "b": null, "c": 1}') and not allows(merged, '{"b": null, "\\u0061": 1}')
    patterned = {"patternProperties": {"^a": {"type": "null"}}}
    assert allows(patterned, '{"ab": null}') and not allows(patterned, '{"\\u0061": 1}')


def test_a_branch_that_never_finishes_is_masked():
    loop = {"type": "object", "properties": {"next": {"$ref": "#/$defs/loop"}}, "required": ["next"]}
    masks = masks_of({"anyOf": [{"type": "null"}, {"$ref": "#/$defs/loop"}], "$defs": {"loop": loop}})
    assert masks.language.next_bytes(b"") == ([ord("n")], False)


def test_older_drafts_and_huge_bounds():
    pair = {"items": [{"type": "null"}], "additionalItems": False}
    assert allows(pair, "[null]") and not allows(pair, "[null, 1]")
    assert allows({"maxLength": 1.0}, '"a"') and not allows({"maxLength": 1.0}, '"ab"')
    positive = {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "maximum": 2**63 - 1}
    assert allows(positive, "123456789012") and not allows(positive, "0")


def test_likely_mistakes_are_warned_of_and_narrowing_is_stated():
    compiled = masks_of({"type": "object", "properties": {"a": {"maxlength": 2}}, "requried": []}).language.compiled
    assert ["'required'" in compiled.warnings[0], "'maxLength'" in compiled.warnings[1]] == [True, True]
    assert "schema's order" in compiled.notes[0] and "Whitespace is bounded" in compiled.notes[1]
    assert "example object" in masks_of({"name": "Ada", "title": "Dr"}).language.compiled.warnings[0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{\n "not": {"const": "a"}}', "Line 2, column 2: not is not supported"),
        ('{"oneOf": [{"type": "integer"}, {"type": "number"}]}', "oneOf is not supported"),
        ('{"maximum": 1e999}', "400 digits"),
        ('{"multipleOf": 0.123457}', "multipleOf is not supported"),
        ('{"anyOf": [{"$ref": "#"}]}', "refers to itself"),
        ("type: object\nproperties: [a", "Line 2, column 15: not valid YAML"),
        ('{"minProperties": 2}', "minProperties is not supported"),
        ('{"items": {"properties": {"a": {"pattern": "(?<=a)b"}}}}', r"column 33: in the field \*\.a, .* lookbehind"),
        ('{"properties": {"zip": {"pattern": "[0-9"}}}', "in the field zip, the pattern .* is not a valid regex"),
        ('{"$ref": "http://localhost:9/s.json"}', "references outside the schema are not followed"),
        ('{"$ref": "#/$defs/gone"}', "leads nowhere"),
        ('{"type": "strng"}', "type must be"),
        ('{"properties": {"a": "string"}}', "Line 1, column 17: a schema is an object"),
        ('{"type": "string", "minLength": 3, "maxLength": 2}', "the language is empty"),
        ('{"type": "array", "items": {"$ref": "#"}, "minItems": 1}', "the language is empty"),
        ("false", "the language is empty"),
        ("[1]", "example value"),
        ("{'type': 'null'}", "looks like Python"),
        ('{"type": "null",}', "trailing comma"),
        (json.dumps([TOOL, {"name": "g", "input_schema": INNER}]), "2 tools"),
    ],
)
def test_a_refusal_names_the_feature(source, message):
    with pytest.raises(InputError, match=message):
        byte_masks("json_schema", source)
