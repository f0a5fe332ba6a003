"""How a reply ends: at a stop text, cut off, or with keys that the schema never named."""

import json

import pytest
from oracle import is_valid
from toy import ToyModel
from toy_page import Explorer, Toys, ask, words

from playground import InputError, service
from playground.formats.strategy import strategies
from playground.views.terminal.tables import trace_table

WORDS = ToyModel(["a", "b.", ".", ".c"], lambda reply: [0.3, 0.3, 0.2, 0.2, 0.0])


def test_a_stop_text_ends_the_reply_and_is_left_out():
    trace = WORDS.run(stop=["..", "zz"], prefill="..", path=[0, 1, 3])
    assert (trace.text, trace.finish, len(trace.steps)) == ("..ab", "stop", 3)
    with pytest.raises(InputError, match=r"path\.3 comes after a stop text"):
        WORDS.run(stop="..", path=[0, 1, 3, 0])


@pytest.mark.parametrize("kind", strategies())
def test_every_strategy_stops(kind):
    drafts = [WORDS] if kind == "speculative" else []
    trace = WORDS.run(*drafts, stop=".", strategy={"kind": kind}, max_tokens=200)
    assert trace.finish == "stop" and "." not in trace.text and b"." in trace.steps[-1].chosen.data
    assert all("." not in one.text and one.finish == "stop" for one in trace.beams + trace.samples)


def test_a_stop_text_never_cuts_into_a_constraint():
    toy = ToyModel(["a", "."])
    trace = toy.run(stop=".", constraint={"kind": "regex", "source": r"a\.a"})
    assert (trace.text, trace.finish, trace.valid) == ("a.a", "eos", True)
    assert "Stop texts have no effect under a constraint" in trace_table(trace)
    page = Explorer(
        toy, {"tokens": [0, 1, 0], "unmasked": True}, stop=["."], constraint=trace.scenario.constraint.to_dict()
    )
    assert "ended by a stop text" in page.paint().panels["status"] and page.view["tokens"] == [0, 1]


LETTERS = ToyModel([*map(chr, range(32, 127))])
OPEN = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "tags": {"type": "array"}, "n": {"type": "number"}},
}
CLOSED = OPEN | {"additionalProperties": False}


def stopped_at(schema, text, ended=False):
    path = [ord(character) - 32 for character in text] + [LETTERS.end] * ended
    scenario = {"constraint": {"source": schema}, "max_tokens": len(path)}
    caption = Explorer(LETTERS, {"tokens": path}, **scenario).paint().panels["caption"]
    return LETTERS.run(path=path, **scenario), words(caption)


KEYS = "".join(f'"k{n}": "v", ' for n in range(8))


@pytest.mark.parametrize(
    ("schema", "text", "runaway", "said"),
    [
        (OPEN, '{"name": "a", ' + KEYS + '"k', "keys", "made up k0, k1, k2, k3, …, because the schema allows extra"),
        (OPEN, '{"more": [1, 2, 3, 4, 5, 6, 7', "keys", "made up more, because"),
        ({"additionalProperties": {"type": "string"}}, "{" + KEYS, "keys", "keeps writing keys in the reply"),
        (CLOSED, '{"tags": [1, 2, 3, 4, 5, 6, 7', "list", "adding to a list, tags. Give that a maxItems"),
        (CLOSED, '{"name": "' + "one, two, three, four, " * 8, "text", "in the text of name. Give that a maxLength"),
        (CLOSED, '{"tags": ["' + "on and on " * 20, "text", "tags.0. Give that a maxLength, and its list a maxItems"),
        (CLOSED, '{"n": 1.' + "3" * 20, "digits", "digits in n"),
        (CLOSED, '{"name": "a, b, c, d, e, f, g, h, i, j', None, "Raise the limit"),
        ({"prefixItems": [{}] * 9, "items": False}, "[1, 2, 3, 4, 5, 6, 7, 8", None, "Raise the limit"),
        ({"minItems": 20}, "[1, 2, 3, 4, 5, 6, 7, 8", None, "Raise the limit"),
        ({"items": {"enum": [*range(9)]}, "uniqueItems": True}, "[1, 2, 3, 4, 5, 6, 7, 8", None, "Raise the limit"),
        ({"maxLength": 2000}, '"' + "a b " * 40, None, "Raise the limit"),
        ({"type": "array", "maxItems": 20}, "[1, 2, 3, 4, 5, 6, 7, 8", None, "Raise the limit"),
    ],
)
def test_a_cut_off_reply_gets_the_advice_that_fits(schema, text, runaway, said):
    trace, caption = stopped_at(schema, text)
    assert (trace.valid, trace.runaway) == (False, runaway)
    assert said in caption and "Go on" in caption and ("a list" in caption) == (runaway == "list")
    assert ("Forbid extra keys" in caption) == bool(trace.invented_keys) == ("made up" in trace_table(trace))


def test_a_finished_reply_with_invented_keys_says_so():
    trace, caption = stopped_at({"items": OPEN}, '[{"name": "a", "age": {"x": 1}}]', ended=True)
    assert (trace.valid, trace.invented_keys) == (True, ["0.age"])
    assert "Forbid extra keys" in caption and "Go on" not in caption


def test_forbidding_extra_keys_keeps_every_named_one():
    base = {"type": "object", "properties": {"id": {"type": "integer"}}}
    schema = {
        "properties": {
            "plain": {"anyOf": [{"$ref": "#/$defs/base"}, {"type": "null"}]},
            "merged": {"allOf": [{"$ref": "#/$defs/base"}, {"properties": {"b": {"type": "number", "maximum": 0.5}}}]},
            "either": {
                "oneOf": [{"allOf": [{"$ref": "#/$defs/base"}, {"properties": {k: {}}, "required": [k]}]} for k in "cd"]
            },
            "counts": {"additionalProperties": {"$ref": "#/$defs/own"}},
        },
        "required": ["unlisted"],
        "$defs": {"base": base, "own": base},
    }
    closed = json.loads(ask(Toys(LETTERS), "forbid_extra_keys", {"source": schema, "check_afterwards": True}).text)
    good = {"plain": {"id": 1}, "merged": {"id": 1, "b": 0.5}, "counts": {"any": {"id": 1}}, "unlisted": 1}
    bad = [{"x": 1}, {"plain": {"x": 1}}, {"merged": {"x": 1}}, {"counts": {"any": {"x": 1}}}]
    bad.append({"either": {"c": 1, "x": 1}})
    assert closed["properties"]["either"]["oneOf"][0]["properties"].keys() == {"id", "c"}
    assert is_valid(closed, json.dumps(good)) and is_valid(closed, json.dumps(good | {"plain": None}))
    assert all(is_valid(schema, text := json.dumps(good | one)) and not is_valid(closed, text) for one in bad)


def test_each_step_of_a_json_reply_has_its_field_and_whether_it_is_a_trap():
    toy = ToyModel(['{"', "order", '":{"id":', "1", '},"tags":["', "a,", '","', '"]}'], lambda _: [0.02] * 8 + [0.84])
    steps = toy.run(constraint={"source": {"type": "object"}}, path=[0, 1, 2, 3, 4, 5, 6, 5, 7]).to_dict()["steps"]
    fields = ["", "", "order.id", "order.id", "order.id", "tags.0", "tags.0", "tags.1", "tags.1", ""]
    assert [step["field"] for step in steps] == fields
    assert [step["trap"] for step in steps] == [True] * 9 + [False]  # it always wants to end


@pytest.mark.parametrize(
    ("text", "accepted", "valid", "said"),
    [
        ('{"name": "a", "n": 1}', True, True, "✓ Accepted."),
        ('{"n": 1, "name": "a"}', False, True, "Valid, but the mask would not write it so. The mask writes keys in"),
        ('```json\n{"n": 1}\n```', False, True, "turn on fence"),
        ('\n```json\n{"n": 1}\n```\n', False, True, "less whitespace"),
        ('{"day": "soon"}', False, False, "'soon' is not a valid date"),
        ('{"n": "1"}', False, False, "✕ Invalid. In the field n, '1' is not of type 'number'."),
        ('{"tags": [1, 1]}', True, False, "✕ Invalid, though the mask would write it."),
        ('{"n": ', False, False, "Valid so far"),
    ],
)
def test_check_tells_invalid_from_what_the_mask_would_not_write(text, accepted, valid, said):
    schema = CLOSED | {"properties": CLOSED["properties"] | {"tags": {"uniqueItems": True}, "day": {"format": "date"}}}
    question = {"constraint": {"source": schema, "check_afterwards": True}, "text": text, "model": "toy"}
    answer = service.check(Toys(LETTERS), **question)
    assert (answer.accepted, answer.valid) == (accepted, valid)
    assert said in words(ask(Toys(LETTERS), "try_text", question).panels["try-result"])
