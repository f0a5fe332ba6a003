"""Best of N's scorers: a vote against brute force, MBR against sacrebleu, and one of the user's own."""

import random
from statistics import fmean

import pytest
from sacrebleu import sentence_chrf
from toy import ToyModel, constraint
from toy_page import Explorer, rows, words

import playground
from playground.algorithms.scorers.mbr import character_ngrams, chrf
from playground.engine.user_code import load_user_code
from playground.formats.scorer_registry import SCORERS
from playground.server.boot import boot_data
from playground.server.page import page_markup


def best_of(n, score, **settings):
    return {"kind": "best_of_n", "n": n, "score": score, **settings}


def table(reply):
    """`x1` is the likeliest reply, at 40%. But the other three all end in 2."""
    return [[0.4, 0.2, 0.2, 0.2, 0, 0, 0], [0, 0, 0, 0, reply == (0,), reply != (0,), 0], [0] * 6 + [1]][len(reply)]


SUMS = ToyModel("xpqr12", table)


def test_a_vote_can_beat_the_likeliest_sample():
    page = Explorer(SUMS, strategy=best_of(40, "vote", answer=r"/(\d)/"))
    panels, trace = page.run().panels, SUMS.run(strategy=best_of(40, "vote", answer=r"/(\d)/"))
    twos = sum(sample.text.endswith("2") for sample in trace.samples)
    assert 20 < twos < 40 and trace.text.endswith("2")
    assert [(one.answer, one.score) for one in trace.samples] == [("2", twos)] * twos + [("1", 40 - twos)] * (40 - twos)
    assert [row[:2] for row in rows(panels["round"])[:2]] == [
        ["2 ✓ wins", f"{twos}"],
        ["1 has the likeliest sample", f"{40 - twos}"],
    ]
    assert f"The likeliest single sample, at -0.92, says 1, which gets only {40 - twos} votes" in words(
        panels["caption"]
    )
    assert SUMS.run(strategy=best_of(40, "vote")).text == "x1"  # by the whole reply


def test_a_sample_with_no_answer_has_no_vote():
    assert SUMS.run(strategy=best_of(40, "vote", answer="/q|1/")).text == "x1"
    assert SUMS.run(strategy=best_of(40, "vote", answer="/q/")).text == "q2"
    assert SUMS.run(strategy=best_of(40, "vote", validator=constraint("regex", "p."))).text == "p2"
    nobody = SUMS.run(strategy=best_of(8, "vote", answer="total"))
    assert "None of the 8 samples has the answer that was named" in nobody.notes[-1]
    with pytest.raises(playground.InputError, match=r"In the answer to vote on: .* not a valid regex"):
        SUMS.run(strategy=best_of(8, "vote", answer="/(/"))
    assert "no effect under the score mean" in SUMS.run(strategy=best_of(8, "mean", answer="/q/")).notes[-1]


def test_a_vote_on_a_json_field():
    model = ToyModel(['{"n":', "1", "2", ',"pad":', "}"])
    grammar = constraint("regex", r'\{"n":[12],"pad":[12]{3}\}')
    samples = model.run(strategy=best_of(15, "vote", answer="n"), constraint=grammar).samples
    digits = [sample.text[5] for sample in samples]
    assert [one.answer for one in samples] == digits and digits.count(digits[0]) > 7


def test_chrf_is_sacrebleus():
    rng = random.Random(0)
    for _ in range(300):
        one, other = ("".join(rng.choices("ab é\n", k=rng.choice([0, 1, 3, 8, 40]))) for _ in range(2))
        assert chrf(character_ngrams(one), character_ngrams(other)) == pytest.approx(sentence_chrf(one, [other]).score)


def test_mbr_takes_the_sample_with_the_greatest_utility():
    model, fields = ToyModel(["ab", "ba", "c ", "abc"], seed=5), {"strategy": best_of(14, "mbr"), "max_tokens": 6}
    trace = model.run(**fields)
    texts = [sample.text for sample in trace.samples]
    matrix = [[sentence_chrf(one, [other]).score for other in texts] for one in texts]
    assert [sample.utilities for sample in trace.samples] == [pytest.approx(row) for row in matrix]
    assert trace.text == texts[0] and fmean(matrix[0]) == max(map(fmean, matrix))
    shown = Explorer(model, **fields).run().panels["round"]
    assert f"{len(set(texts))} are shown; the mean is over all 14" in shown and f"× {texts.count('')}" in shown
    assert rows(shown)[0][1:4] == [
        f"{utility:.0f}" for utility in [matrix[0][texts.index(text)] for text in dict.fromkeys(texts)][:3]
    ]


def test_a_scorer_of_ones_own_is_loaded_offered_and_used(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import playground\n@playground.scorer\ndef likes_q(prompt, reply):\n    return 'q' in prompt + reply\n"
    )
    load_user_code(tmp_path)
    trace = SUMS.run(strategy=best_of(30, "likes_q"))
    assert (trace.text, trace.samples[0].score, trace.samples[-1].score) == ("q2", 1, 0)
    assert ">likes_q</option>" in page_markup(["toy"], boot_data(["toy"], []))
    assert (
        "the best reward from likes_q, 1.00" in Explorer(SUMS, strategy=best_of(30, "likes_q")).run().panels["caption"]
    )

    del SCORERS["likes_q"]
    stored = playground.Trace.read(trace.to_dict())
    assert stored.samples == trace.samples
    with pytest.raises(playground.InputError, match=r"not 'likes_q'.*--samplers FOLDER"):
        playground.Scenario.read(stored.scenario.to_dict())
    with pytest.raises(playground.InputError, match="not 'likes_q'"):
        SUMS.run(strategy=stored.scenario.strategy)


@pytest.mark.parametrize(
    ("reward", "message"),
    [(lambda: 1 / 0, "raised ZeroDivisionError"), (lambda: None, "returned None"), (lambda: "3", "returned '3'"),
     (lambda: float("nan"), "returned nan")],
)  # fmt: skip
def test_a_faulty_scorer_is_named(reward, message):
    @playground.scorer
    def faulty(prompt, reply):
        return reward()

    with pytest.raises(playground.InputError, match=f"The scorer 'faulty' {message}"):
        SUMS.run(strategy=best_of(2, "faulty"))


def test_a_scorer_needs_a_free_name_and_two_arguments():
    def vote(prompt, reply): ...

    def lonely(reply): ...

    for function, message in [(vote, "built-in"), (lonely, "two arguments"), (lambda a, b: 0, "made with def")]:
        with pytest.raises(playground.InputError, match=message):
            playground.scorer(function)


def test_under_a_schema_a_vote_ignores_layout_prefers_a_valid_reply_and_knows_the_fields():
    model = ToyModel(['{"s":', "1", "2", " ", "}"], lambda reply: [0.01, 0.03, 0.03, 0.88, 0.03, 0.02])
    schema = {"properties": {"s": {"enum": [1, 2]}}, "type": "object", "required": ["s"], "additionalProperties": False}
    fields = {"constraint": constraint("json_schema", schema, whitespace="free"), "max_tokens": 60}
    samples = model.run(strategy=best_of(24, "vote"), **fields).samples
    assert {sample.answer for sample in samples} == {'{"s": 1}', '{"s": 2}', None}
    assert model.run(strategy=best_of(24, "vote", answer="/nowhere/"), **fields).valid
    for answer, message in [("typo", "has no field 'typo'. It has s"), ("/1/i", "must end with a slash")]:
        with pytest.raises(playground.InputError, match=message):
            model.run(strategy=best_of(2, "vote", answer=answer), **fields)
