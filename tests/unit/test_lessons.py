"""The lesson format, the list of lessons, and marking answers."""

import json
import re

import pytest
from places import CASES
from toy import ToyModel
from toy_page import Toys, ask, send, words

from playground import InputError
from playground.base.resources import ASSETS
from playground.formats.scenario import Scenario
from playground.model.registry import DEFAULT_MODEL, SERVED_MODELS, Models
from playground.teaching.lessons.catalogue import catalogue
from playground.teaching.lessons.events import lesson_events, outline
from playground.teaching.lessons.lesson import read_lessons
from playground.teaching.lessons.marking import is_right, written
from playground.teaching.lessons.measures import MEASURES, Subject

STORED = (CASES / "lesson-v1.toml").read_text(encoding="utf-8")
SERVED = Models(SERVED_MODELS)


def lesson(folder, card="", scenario="", question='measure = "kept"', text="A card."):
    (folder / "mine.toml").write_text(
        f'title = "A claim"\npredict = "What now?"\n[scenario]\nprompt = ""\nmax_tokens = 1\n{scenario}\n'
        f'[[cards]]\ntext = "{text}"\n{card}\n[question]\ntext = "Well?"\n{question}\n',
        encoding="utf-8",
    )
    return folder


def test_a_stored_lesson_of_version_1_opens_and_mistakes_are_named(tmp_path):
    [stored] = read_lessons(CASES).values()
    (tmp_path / "mine.toml").write_text(STORED.replace("\n", "\r\n"), encoding="utf-16", newline="")
    assert [one.lesson for one in catalogue(tmp_path, SERVED) if one.own] == [stored]
    for old, new, message in [
        ("{kept}", "{kpet}", "mine.toml.*the measure 'kpet'"),
        ("top_p = 0.9", "top_p = 9", "mistake in card 1.*from 0 to 1"),
        ("title =", "title", r"line \d+, column \d+"),
        ("version = 1", "version = 2", "reads version 1"),
    ]:
        (tmp_path / "mine.toml").write_text(STORED.replace(old, new), encoding="utf-8")
        with pytest.raises(InputError, match=message):
            read_lessons(tmp_path)


BEAM = 'strategy = { kind = "beam" }'


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"card": 'look = "compare"\ncomparison = "lops"'}, "card 1.*comparison 'lops'; there are loops"),
        ({"card": 'look = "beams"'}, "card 1.*'beams' is not shown under the strategy sample"),
        ({"card": 'look = "funnel"', "scenario": BEAM}, "card 1.*'funnel' is not shown.*try 'beams'"),
        ({"card": 'look = "bias"'}, "card 1.*needs a constraint"),
        ({"card": 'look = "trees"'}, "card 1: look"),
        ({"card": 'stage = "dry"'}, "card 1.*'dry' is not in its chain"),
        ({"card": "position = 1"}, "card 1.*counts from 0"),
        ({"card": "expect = { kept = [400, 200] }"}, "card 1.*low end must come first"),
        ({"card": 'expect = { kept = "many" }'}, "card 1.*as a range"),
        ({"card": "expect = { text = [1, 2] }"}, "card 1.*as text"),
        ({"card": 'example = "nosuch"'}, "card 1.*no example 'nosuch'"),
        ({"scenario": 'constraint = { kind = "regex", source = "(a" }'}, "card 1: its constraint cannot be used"),
        (
            {"card": 'set.strategy = { kind = "best_of_n", validator = { kind = "regex", source = "[" } }'},
            "card 1: its validator cannot be used",
        ),
        ({"scenario": 'prefill = "b"\nconstraint = { kind = "regex", source = "a" }'}, "prefill breaks"),
        ({"scenario": 'model = "some/other"'}, "card 1.*'some/other' is not offered"),
        ({"card": 'set.strategy = { kind = "speculative", draft_model = "a/b" }'}, "card 1.*'a/b' is not offered"),
        ({"question": 'measure = "kept"\nset.model = "a/b"'}, "the question.*'a/b' is not offered"),
        ({"question": 'measure = "true_percent"'}, "the question.*needs a constraint"),
        ({"question": 'measure = "kept"\ncard = 2'}, "no card 2"),
    ],
)
def test_a_mistake_is_named_at_the_start_with_its_file_and_card(tmp_path, parts, message):
    with pytest.raises(InputError, match=f"(?s)mine.toml: .*{message}"):
        catalogue(lesson(tmp_path, **parts), SERVED)


def with_text(folder, place, text):
    """A lesson with `text` as its prediction, its card or its question."""
    path = lesson(folder) / "mine.toml"
    old = {"predict": '"What now?"', "card": '"A card."', "question": '"Well?"'}[place]
    path.write_text(path.read_text(encoding="utf-8").replace(old, json.dumps(text)), encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    ("quoted", "nearest"),
    [
        ("kpet", "kept"),
        ("Mask_percent", "mask_percent"),
        ("mask percent", "mask_percent"),
        ("mask-percent", "mask_percent"),
        (" kept ", "kept"),
        ("total:.1f", "total"),
        ("Favorite", "favourite"),
        ("top1", r"\w+"),
    ],
)
def test_a_misspelt_measure_is_refused_with_the_nearest_name(tmp_path, quoted, nearest):
    message = rf"card 1: it quotes the measure '{quoted}', which does not exist; did you mean \{{{nearest}\}}\?"
    with pytest.raises(InputError, match=message):
        read_lessons(with_text(tmp_path, "card", f"It is {{{quoted}}}."))


def test_a_misspelt_measure_is_refused_outside_the_text_too(tmp_path):
    for parts in [{"card": "expect = { kpet = [1, 2] }"}, {"question": 'measure = "kpet"'}]:
        with pytest.raises(InputError, match="'kpet', which does not exist; did you mean 'kept'"):
            read_lessons(lesson(tmp_path, **parts))


@pytest.mark.parametrize("place", ["predict", "question"])
@pytest.mark.parametrize("quoted", ["{kept}", "{Mask percent}"])
def test_a_measure_is_refused_where_it_would_not_be_filled_in(tmp_path, place, quoted):
    with pytest.raises(InputError, match=f"{place}.*{re.escape(quoted)}.*only in a card's text"):
        read_lessons(with_text(tmp_path, place, f"Is it {quoted}?"))


LITERAL = r'{input} {"a": {"b": 1}} {answer: 5} {} [0-9]{3} x{1,80} \p{Lu} {yes, no} {Name} {x1} {{ name }}'


@pytest.mark.parametrize(
    ("place", "text", "shown"),
    [
        *((place, LITERAL, LITERAL) for place in ("predict", "card", "question")),
        *(
            (place, "{{kept}} `{{top1}}` {{a-b}} {{ kept }}", "{kept} {top1} {a-b} {{ kept }}")
            for place in ("predict", "card", "question")
        ),
        ("card", '`{input}` {{ticket}} {kept} {"n": {kept}}', '{input} {ticket} 3 {"n": 3}'),
        ("predict", "Ticket: {ticket}", "Ticket: {ticket}"),
    ],
)
def test_braces_that_quote_no_measure_are_shown(tmp_path, place, text, shown):
    models = Toys(ToyModel(",a", lambda reply: [0.7, 0.2, 0.1]))
    listed = catalogue(with_text(tmp_path, place, text), models)
    card = ask(models, "lesson_card", {"lesson": "own/mine"}, lesson_events(listed)).panels["lesson-text"]
    assert words(card if place == "card" else outline(listed[0])[place]) == shown


def test_the_built_in_lessons_have_units_papers_and_short_cards():
    lessons = list(read_lessons(ASSETS / "lessons").values())
    assert len({one.unit for one in lessons}) == 4 and all(one.unit and one.papers for one in lessons)
    papers = {paper for one in lessons for paper in one.papers}
    assert len({paper.title for paper in papers}) == len(papers)  # each is cited in one way
    # A card is pinned above the panels, so a long one hides them on a phone.
    assert [part.text for one in lessons for part in one.parts().values() if len(part.text.split()) > 65] == []


def test_own_lessons_do_not_renumber_the_built_in_ones(tmp_path):
    built_in = {one.id: one.number for one in catalogue(None, SERVED)}
    own, *others = catalogue(lesson(tmp_path), SERVED)
    assert (own.id, own.number, outline(own)["topic"]) == ("own/mine", "A", "What now?")
    assert {one.id: one.number for one in others} == built_in
    assert all(int(name.partition("-")[0]) == int(number) for name, number in built_in.items())


def test_a_built_in_lesson_runs_on_a_model_that_the_server_has():
    cards = [card for one in catalogue(None, Models(["gpt2"])) for card in outline(one)["cards"]]
    assert DEFAULT_MODEL not in json.dumps(cards) and {c["scenario"]["model"] for c in cards} == {
        "openai-community/gpt2"
    }


def test_the_built_in_lessons_pass_the_checks_that_own_ones_get():
    listed = catalogue(ASSETS / "lessons", SERVED)
    assert [one.lesson for one in listed if one.own] == [one.lesson for one in listed if not one.own]


def test_a_topic_names_its_subject_and_makes_no_claim():
    verbs = r"\b(is|are|can|cannot|does|goes|breaks|keeps?|makes|finds|needs|removes?|never|only|not|trap|sunny)\b"
    for one in catalogue(None, SERVED):
        topic = outline(one)["topic"]
        assert topic == one.lesson.topic and len(topic.split()) <= 5 and not re.search(verbs, topic)


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        (0.107, ["0.107", "0,107", ".107", "0.1070"], ["107", "0.17", "-0.107"]),
        (0.10696, ["0.107", "0.10696"], ["0.106"]),
        (1234, ["1234", "1,234", "1 234", "1.234"], ["1235", "1.23"]),
        (-9.4132, ["-9.41", "−9,41"], ["9.41"]),
        (4, ["4", "4.0", " 4 "], ["4.4", "5"]),
        (2_500_000, ["2.5 million", "2,500,000"], ["2.5"]),
        (",", [",", " , ", "`,`"], [".", "", "a"]),
        ('"}', ['"}'], ["}", '"']),
        ("⏎", ["⏎", "\\n", "newline"], ["space", ""]),
        ("␣", [" ", "space", "␣"], ["newline", ""]),
        ("sat", ["Sat", " sat.", "`sat`"], ["cat", "sat on", ""]),
    ],
)
def test_marking(value, right, wrong):
    assert [answer for answer in [*right, written(value), *wrong] if not is_right(answer, value)] == wrong


def test_a_tolerance_a_percentage_and_no_number():
    assert is_right("62,4 %", 62.41, 0.01, True) and is_right("0.3", 0.2, 0.1) and not is_right("0.31", 0.2, 0.1)
    assert written(0.004, True) == "1 in 25,000" and is_right("1 in 25,000", 0.004, percentage=True)
    assert is_right("0.004%", 0.004, percentage=True) and not is_right("1 in 2,500", 0.004, percentage=True)
    with pytest.raises(InputError, match="with a number"):
        is_right("many", 3)


def test_a_card_quotes_the_live_model_and_a_question_is_marked_by_it(tmp_path):
    models = Toys(ToyModel(",a", lambda reply: [0.7, 0.2, 0.1]))
    card, text = "expect = { kept = [1, 2] }", "<i> {favourite} has {favourite_percent}%."
    events = lesson_events(catalogue(lesson(tmp_path, card, "", 'measure = "favourite"', text), models))
    shown = ask(models, "lesson_card", {"lesson": "own/mine"}, events).panels["lesson-text"]
    assert words(shown) == "<i> , has 70.0%. This server's model does not bear that out (kept)."
    replies = [ask(models, "lesson_answer", {"lesson": "own/mine", "answer": one}, events) for one in ",."]
    assert [words(reply.panels["lesson-verdict"])[0] for reply in replies] == ["✓", "✕"]
    assert "no such lesson" in send(models, "lesson_card", {"lesson": "own/mine", "card": 1}, events).error.message


@pytest.mark.parametrize(("outcome", "shown"), [("a", "It is 25.0%."), ("A", "outcome 'A' is in none of the replies")])
def test_an_outcome_that_matches_no_reply_is_an_error_and_not_a_figure(tmp_path, outcome, shown):
    models, setting = (
        Toys(ToyModel("ab", lambda reply: [0, 0, 1] if reply else [0.25, 0.75, 0])),
        f'outcome = "{outcome}"',
    )
    scenario, question = 'constraint = { source = ["a", "b"] }', f'measure = "true_percent"\n{setting}'
    events = lesson_events(catalogue(lesson(tmp_path, setting, scenario, question, "It is {true_percent}%."), models))
    card = send(models, "lesson_card", {"lesson": "own/mine"}, events)
    verdict = send(models, "lesson_answer", {"lesson": "own/mine", "answer": "0"}, events)
    if outcome == "a":
        assert words(card.panels["lesson-text"]) == shown and "Not quite" in verdict.panels["lesson-verdict"]
    else:
        assert card == verdict and shown in card.error.message and "'b', 'a'" in card.error.message


@pytest.mark.parametrize(
    ("measure", "needs"), [("right_percent", "expected answers"), ("valid_percent", "a constraint")]
)
def test_a_figure_that_an_audit_cannot_give_is_not_zero(measure, needs):
    scenario = Scenario(prompt="{input}", max_tokens=1)
    with pytest.raises(InputError, match=needs):
        MEASURES[measure](Subject(Toys(ToyModel("ab")), scenario, 0, "", "input\na\nb\n"))
