"""Seeded random schemas, aimed at number bounds, patterns and overlapping alternatives."""

import itertools
import json
import random
from decimal import Decimal

import pytest
from oracle import is_valid
from toy import accepts, byte_masks, random_text

from playground import InputError


def masks_of(schema, **options):
    return byte_masks("json_schema", json.dumps(schema), whitespace="compact", **options)


def agree(schema, texts, rng, walks=8):
    """The mask takes just the valid ones of these texts, and a walk under it meets no dead end and ends valid."""
    try:
        masks = masks_of(schema)
    except InputError as error:
        assert "language is empty" in str(error), (schema, error)
        assert not any(is_valid(schema, text) for text in texts), schema
        return
    for text in texts:
        assert masks.accepts(tuple(text.encode())) == is_valid(schema, text), (schema, text)
    for _ in range(walks):
        if (text := random_text(masks, rng, 60)) is not None:
            assert is_valid(schema, text) and masks.language.is_valid(text.encode()), (schema, text)


@pytest.mark.parametrize("seed", range(100))
def test_ranges_and_steps_are_decimal(seed):
    rng = random.Random(seed)
    ends = sorted(rng.choice([0, 0, 1, -1, 10, 100, round(rng.uniform(-30, 120), rng.randint(1, 3))]) for _ in "ab")
    schema = {"type": rng.choice(["number", "number", "integer"])}
    for keys, end in zip((["minimum", "exclusiveMinimum"], ["maximum", "exclusiveMaximum"]), ends, strict=True):
        schema |= {rng.choice(keys): end} if rng.random() < 0.75 else {}
    if rng.random() < 0.5 or len(schema) == 1:
        schema["multipleOf"] = rng.choice([0.01, 0.1, 0.25, 0.05, 0.3, 1.5, 2, 7, 12, 1000, 0.125])
    near = [Decimal(str(end)) + Decimal(step) for end in [*ends, 0] for step in ("0", "0.001", "-0.001", "1", "-0.5")]
    near += [rng.randint(-40, 40) * Decimal(str(schema.get("multipleOf", 0.1))) for _ in range(12)]
    texts = {f"{value:.{places}f}" for value in near for places in ([0] if schema["type"] == "integer" else range(5))}
    agree(schema, [text for text in sorted(texts) if text.strip("0.") != "-"], rng)  # -0 is left out


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"exclusiveMaximum": 1}, ["0.999999999999999"], ["1", "1.0", "0." + "9" * 20]),
        ({"exclusiveMinimum": 0}, ["0." + "0" * 30 + "1"], ["0", "0.0", "-0", "-0.0"]),
        ({"multipleOf": 1_000_000}, ["0", "-3000000", "1000000.0"], ["100000", "1000001"]),
        ({"type": "integer", "multipleOf": 10_007}, ["20014"], ["20015"]),
        ({"maximum": 2**63 - 1}, [str(2**63 - 1)], [str(2**63)]),
        ({"minimum": -1.7976931348623157e308, "maximum": 1.7976931348623157e308}, ["1" * 300], ["1" * 310]),
        ({"enum": [2**53 + 1, 2.0]}, [str(2**53 + 1), "2", "2.0"], [str(2**53)]),
        ({"allOf": [{"multipleOf": 0.4}, {"multipleOf": 0.6}]}, ["1.2", "3.60"], ["0.6", "0.8"]),
    ],
)
def test_numbers_at_the_edges(schema, good, bad):
    assert [text for text in good + bad if masks_of(schema).accepts(tuple(text.encode()))] == good


def test_one_options_number_does_not_swallow_anothers():
    tail = [{"prefixItems": [first, {"const": n}], "minItems": 2} for n, first in enumerate([{}, {"maximum": 20}])]
    agree({"anyOf": tail}, ["[12,0]", "[12,1]", "[21,1]", "[21,0]"], random.Random(0))


ATOMS = ["a", "b", '"', r"\\", r"\n", "é", ".", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", '[^"]', r"[^\\]", "[^a]"]
ATOMS += [r"[\W\d]", r"[^\s\w]", r"\p{L}", r"\P{Ll}", r"\u{1F600}", "[^]", r"[\x00-\x22]", r"\/"]
CHARACTERS = ['"', "\\", "\n", "\r", "a", "b", "1", "é", "٣", " ", "\u2028", "\x01", "😀", "/"]


def random_pattern(rng, depth=2, asserting=True):
    if depth == 0:
        return rng.choice(ATOMS)
    wraps = ["{}", "{}", "(?:{})?", "({})*", "({})+", "({}){{2}}"] + [
        "(?={})",
        "(?!{})",
        "^{}",
        "{}$",
        r"\b{}",
    ] * asserting
    wrap = rng.choice(wraps)
    inside = asserting and wrap[-2:] not in (")*", ")+", "}}")
    one, other = random_pattern(rng, depth - 1, inside), random_pattern(rng, rng.randrange(depth), inside)
    return wrap.format(rng.choice([one + other, f"(?:{one}|{other})"]))


@pytest.mark.parametrize("seed", range(75))
def test_patterns_mean_what_they_do_in_ecmascript(seed):
    rng = random.Random(seed)
    schema = {
        "type": "string",
        "pattern": rng.choice(["^{}$", "^{}$", "{}", "^{}", r"{}\B"]).format(random_pattern(rng)),
    }
    schema |= rng.choice([{}, {}, {"maxLength": 2}, {"minLength": 2}])
    values = ["", *CHARACTERS, *("".join(rng.choices(CHARACTERS, k=rng.randint(2, 4))) for _ in range(100))]
    agree(schema, [json.dumps(value, ensure_ascii=False) for value in values], rng)


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("(?i)^ab$", ["aB"], ["ab\n"]),
        (r"^(?P<n>a)(?<m>b)\Z", ["ab"], ["abc"]),
        ("^[[:alpha:]]+$", ["ab"], ["é", ":"]),
        (r"^[\w-.]+$", ["a-b.c"], ["a,b"]),
        (r"^\p{Han}\p{Script=Greek}$", ["茶α"], ["aα"]),
        (r"^\ud83d\ude00\cJ$", ["😀\n"], ["😀"]),
        (r"(?i)^[^\W_]+\W$", ["ask!"], ["ask", "_!"]),
        (r"^\[[^]]*\][]a][^][]$", ["[ab]]x"], ["[a]b]ax", "[a]a["]),
        ("^(?i)a[[:^alpha:]]$", ["A1"], ["ab"]),
        ("(?s)^.$", ["\n"], ["ab"]),
        ("^[a&&b||]$", ["&", "|"], ["c"]),
        ("^((ab)(cd)|abcd|x)$", ["abcd"], ["ab"]),
        (r"^(?=.*\d)(?=.*[A-Z]).{4,}$", ["aB3d"], ["abc3", "aB3"]),
    ],
)
def test_patterns_as_people_write_them(pattern, good, bad):
    language = masks_of({"pattern": pattern}).language
    texts = {value: json.dumps(value, ensure_ascii=False).encode() for value in good + bad}
    assert [value for value, text in texts.items() if language.check(text).accepted] == good
    assert [value for value, text in texts.items() if not language.objection(text)] == good


SCALARS = [None, True, False, 0, 1, 2, 3, "a", "b", "ab"]
OPTIONS = [
    *({"type": kind} for kind in ("null", "boolean", "integer", "string", "object", "array")),
    {"enum": [1, 2, "a"]},
    {"enum": [2, True, "b"]},
    {"const": "a"},
    {"type": "integer", "minimum": 0, "maximum": 2},
    {"type": "integer", "minimum": 2, "maximum": 3},
    {"type": "integer", "exclusiveMinimum": 2},
    {"type": "string", "maxLength": 1},
    {"type": "string", "minLength": 2},
    {"required": ["a"]},
    {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]},
    {"type": "object", "properties": {"a": {"enum": [2, "a"]}}},
    {"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"enum": [1, 2]}}, "additionalProperties": False},
    {"type": "object", "properties": {"a": {}, "b": {}}, "maxProperties": 1},
    {"type": "object", "propertyNames": {"enum": ["a", "b"]}, "minProperties": 2},
    {"type": "array", "items": {"enum": [1, 2, "a"]}, "uniqueItems": True},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 2},
    {"type": "array", "prefixItems": [{"enum": [1, 2]}, {"enum": [1, "a"]}], "items": False},
]
EXTRAS = [{}, {}, {"dependencies": {"a": ["b"]}}, {"uniqueItems": True}, {"contains": {"const": 1}}]
VALUES = [*SCALARS, [], {}, *([v] for v in SCALARS), *({"a": v} for v in SCALARS), {"b": 1}]
VALUES += [list(pair) for pair in itertools.product([1, 2, "a", True], repeat=2)]
VALUES += [{"a": a, "b": b} for a in (1, True, "a") for b in (1, "b")]


def random_union(rng):
    picks = rng.sample(OPTIONS, 3)
    return rng.choice(EXTRAS) | rng.choice(
        [
            {"oneOf": picks},
            {"oneOf": picks[:2]},
            {"anyOf": picks},
            {"allOf": [{"anyOf": picks[:2]}], "not": picks[2]},
            {"allOf": [picks[0]], "if": picks[1], "then": picks[2]},
            {"oneOf": [{"anyOf": picks[:2]}, picks[2]]},
        ]
    )


@pytest.mark.parametrize("seed", range(125))
def test_alternatives_are_exact_or_refused_and_then_judged(seed):
    rng = random.Random(seed)
    schema, texts = random_union(rng), [json.dumps(value, separators=(",", ":")) for value in VALUES]
    try:
        masks_of(schema)
    except InputError as error:
        if error.remedy:
            language = masks_of(schema, check_afterwards=True).language
            assert any("does not enforce" in warning for warning in language.compiled.warnings)
            assert [language.is_valid(text.encode()) for text in texts] == [is_valid(schema, t) for t in texts], schema
            return
    agree(schema, texts, rng)


def test_the_random_unions_are_of_both_kinds():
    def is_refused(seed):
        try:
            return not masks_of(random_union(random.Random(seed)))
        except InputError as error:
            return bool(error.remedy)

    assert 15 < sum(map(is_refused, range(100))) < 70


@pytest.mark.parametrize("seed", range(40))
def test_one_text_spelt_in_several_ways_does_not_panic_the_engine(seed):
    rng = random.Random(seed)
    words = ["green tea", "green", "ice cream"]

    def in_pieces(word):
        cuts = [0, *sorted(rng.sample(range(1, len(word)), rng.randrange(3))), len(word)]
        return " ".join(f'"{word[start:end]}"' for start, end in itertools.pairwise(cuts))

    tail, used = rng.choice(["", ' "!"+']), rng.choices(words, k=4)
    source = "root ::= " + " | ".join(f"r{n}" for n in range(4))
    source += "".join(f"\nr{n} ::= {in_pieces(word)}{tail}" for n, word in enumerate(used))
    assert {word for word in words if accepts("gbnf", source, word + ("!" if tail else ""))} == set(used)
