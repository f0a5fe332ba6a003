"""The Compare tab's counting, on toy models."""

import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest
from toy import ToyModel, chain, constraint
from toy_audit import labeller
from toy_page import Toys, ask, rows, send, words

from playground import InputError
from playground.analysis.compare.answers import read_questions
from playground.analysis.compare.experiment import Comparison, Experiment, Sweep
from playground.analysis.compare.joining import joined
from playground.analysis.compare.metrics import Batch, in_loop
from playground.analysis.compare.runs import Result
from playground.analysis.compare.surprisal import continuations
from playground.formats.sampler_registry import DEFAULT_ORDER
from playground.formats.scenario import Scenario
from playground.views.explore.stage import explanation_of, stage_chart, stage_text
from playground.views.terminal.tables import plain


def compared(model, **fields):
    comparison = Comparison(Experiment.read(fields), lambda scenario: [model])
    list(comparison.run())
    return comparison.columns


def test_counts_on_paper():
    assert in_loop((9, 1, 2, 1, 2, 1, 2, 8)) == [False] * 3 + [True] * 4 + [False]
    runs = [Result("", (1, 1, 1, 1, 1), True, -5, 5), Result("", (1, 2, 3), False, -9, 3)]
    assert {name: found.value for name, found in Batch(runs, 1, False, 5, 4).metrics().items()} == {
        "valid": 0.5,
        "variety": 0.75,  # of ^1, 11, 12 and 23, they share the first
        "repetition": 0.25,
        "logprob": -2,
        "calls": 4,
    }


@pytest.mark.parametrize("seeds", [20, 200])
def test_variety_rises_with_the_temperature_from_greedys_nothing_whatever_the_number_of_runs(seeds):
    model = ToyModel("ab", lambda reply: [0.8, 0.2, 0])
    variants = [{"prompt": "", "max_tokens": 1, "sampling": {"temperature": heat}} for heat in (0, 0.5, 1)]
    greedy, *sampled = (column.metrics["variety"] for column in compared(model, variants=variants, seeds=seeds))
    assert (greedy.value, greedy.interval) == (0, None) and sampled[0].value < sampled[1].value
    for found, p in zip(sampled, (16 / 17, 0.8), strict=True):  # two draws differ with chance 2p(1 − p)
        assert found.value == pytest.approx(2 * p * (1 - p), abs=1 / seeds**0.5)
        assert found.interval[0] < 2 * p * (1 - p) < found.interval[1]


@pytest.mark.parametrize(
    ("opening", "space", "passage"),
    [
        ("He said,", " ", '"Go home."'),
        ("He said,", " ", "“Go home.”"),
        ("He said,", " ", "'Tis late"),
        ('He said, "', "", "Go home."),
        ('He said, "Go home.', "", '" Then he left.'),
        ('He said, "Go."', " ", "Then he left."),
        ("It was late", "", ", and dark"),
        ("It was late", " ", "(and dark)"),
        ("It was late (", "", "and dark)"),
        ("It", "", "'s late"),
        ("It cost", " ", "$5"),
        ("It cost $", "", "5"),
        ("It fell to", " ", "-5 degrees"),
        ("A well-", "", "known fact"),
        ("A title\n", "", "A line"),
        ("彼は", "", "言った"),
    ],
)
def test_a_passage_is_joined_as_its_writer_had_it(opening, space, passage):
    assert joined(opening, passage) == joined(opening + space, passage) == (opening, space + passage)


def test_a_passage_that_opens_with_a_quotation_mark_is_scored_with_its_space():
    model = ToyModel(["a", " ", '"', ' "'], lambda reply: [1 / 4, 1 / 16, 1 / 16, 1 / 2, 1 / 8])
    *_, texts = continuations(Scenario(prompt=""), "a", '"a', model)
    assert texts["the passage"].bits == pytest.approx([1, 2])


@pytest.mark.parametrize("strategy", [{"kind": "sample"}, {"kind": "best_of_n", "n": 2}])
def test_a_batch_of_seeds_equals_running_each(strategy):
    model = ToyModel("abc")
    fields = {"constraint": constraint("regex", "[ab]+c"), "max_tokens": 3, "strategy": strategy}
    greedy, column = compared(
        model, variants=[{"prompt": "", "sampling": {"temperature": 0}}, {"prompt": "", **fields}], seeds=40
    )
    traces = [model.run(seed=seed, **fields) for seed in range(40)]
    assert sorted(column.outcomes.elements()) == sorted(trace.text for trace in traces)
    assert 0 < column.metrics["valid"].value == pytest.approx(np.mean([trace.valid for trace in traces]))
    assert column.metrics["calls"].value == pytest.approx(np.mean([trace.model_calls for trace in traces]))
    assert greedy.runs == 1 and greedy.metrics["logprob"].interval is None


def test_a_sweep_questions_and_limits():
    echo = ToyModel("ab", lambda reply: [0.9, 0.1, 0] if reply[-1:] == (0,) else [0.1, 0.9, 0])
    variant = {"prompt": "b{input}", "max_tokens": 1}
    sweep = {"setting": "temperature", "values": [0, 100]}
    cold, hot = compared(echo, variants=[variant], questions="a => a\nb => b\nab\ta", sweep=sweep, seeds=100)
    assert cold.metrics["right"].value == pytest.approx(2 / 3) and hot.metrics["right"].value == pytest.approx(
        0.5, abs=0.12
    )
    [case] = read_questions('{"prompt": "x\\n", "expected": 4}\r\n\r\n', "", [Scenario(prompt="")]).cases
    assert (case.input, case.expected) == ("x\n", {"answer": 4})
    for fields, message in [
        ({"seeds": 201}, "1 to 200"),
        ({"seeds": 200, "questions": "a => a\n" * 11}, "limit is 2,000"),
        ({"questions": "a => a\nb"}, "Line 2"),
        ({"sweep": {"setting": "dry_base", "values": [1, 2]}}, "DRY is off. Set dry_multiplier"),
        (
            {"sweep": {"setting": "top_p", "values": [0.5, 2]}},
            "^Each value of top_p must be a number from 0 to 1, not 2",
        ),
        ({"sweep": {"setting": "top_k", "values": [1, "many"]}}, "^Each value of top_k must be a whole number"),
        ({"sweep": {"setting": "top_k", "values": [1, None]}}, "^Each value of top_k must be a whole number"),
        ({"sweep": {"setting": "top_k", "values": []}}, "^A sweep needs at least two different values"),
        ({"sweep": {"setting": "top_k", "values": [2, 2.0]}}, "^A sweep needs at least two different values"),
        ({"sweep": {"setting": "top_k", "values": [*range(13)]}}, "^That is 13 values"),
        ({"sweep": {"setting": "beam.width", "values": [1, 2]}}, "strategy beam"),
    ]:
        with pytest.raises(InputError, match=message):
            compared(echo, variants=[variant], **fields)


@pytest.mark.parametrize(
    ("name", "setting", "said"),
    [
        ("top_k", {"top_k": 2}, "Keep rank ≤ 2. The last token kept is `b`, at 30.0%"),
        ("min_p", {"min_p": 0.4}, "0.4 × 50.0% = 20.0%. That leaves 2 tokens"),
        ("top_p", {"top_p": 0.9}, "2 add up to 0.8000, and 3 to 0.9500"),
        ("typical", {"typical_p": 0.2}, "= 1.65 bits"),
        ("temperature", {"temperature": 0.5}, "from 50.0% to 68.5%"),
        ("penalties", {"repetition_penalty": 2, "frequency_penalty": 0.5}, "-1.20 × 2 − 0.5 × 2 − 0 = -3.41"),
        ("mask", {}, "3 tokens hold 50.0%"),
        ("redraw", {"redraw": True}, "For `b`: 30.0% + 50.0% × 60.0% = 60.0%"),
        ("xtc", {"xtc_probability": 1, "xtc_threshold": 0.2}, "only the least likely, `b`, stays"),
        ("dry", {"dry_multiplier": 2, "dry_allowed_length": 0}, "repeat of 1 token: -1.20 − 2 × 1.75^(1 − 0) = -4.7"),
        ("top_n_sigma", {"top_n_sigma": 1}, "-0.69 − 1 × 0.86 = -1.56"),
        ("dynatemp", {"dynatemp_range": 0.5}, "0.5 + (1.5 − 0.5) × (1.14 ÷ ln 4)^1 = 1.32"),
        ("mirostat", {"mirostat": 2, "mirostat_tau": 1}, "μ = 2.00 bits, and always the best token. That leaves 2"),
        ("mirostat", {"mirostat": 1, "mirostat_tau": 1}, "s = 1.31, so μ = 2.00 bits gives k"),
        ("epsilon", {"epsilon_cutoff": 0.1}, "leaves 3 tokens, which held 95.0%"),
        ("eta", {"eta_cutoff": 0.25}, "min(0.25, √0.25 × exp(−1.14)) = 16.0%"),
        ("no_repeat_ngram", {"no_repeat_ngram_size": 2}, "`b` at 30.0%, would repeat `bb`"),
        ("logit_bias", {"logit_bias": {2: 1}}, "For `c`: -1.90 +1 = -0.90, so it goes from 15.0% to 32.4%"),
        ("min_tokens", {"min_tokens": 3}, "2 tokens, fewer than 3, so it may not end. Entering, the end had 5.0%"),
    ],
)
def test_each_formula_shows_this_steps_numbers(name, setting, said):
    order = [name, *(stage for stage in DEFAULT_ORDER if stage != name)]
    filtered = chain(np.log([0.5, 0.3, 0.15, 0.05]), (), (1, 1), [0, 1, 1, 1], order=order, **setting)
    result = filtered.stages[name]
    assert said in plain(stage_text(result, explanation_of(result)))
    figure = json.dumps(stage_chart(result, explanation_of(result).picture, 500), allow_nan=False)
    assert any(len(line.x) for line in go.Figure(json.loads(re.sub(r"var\(--[\w-]+\)", "red", figure))).data)


@pytest.mark.parametrize(
    ("name", "setting", "said"),
    [
        ("top_p", {"top_p": 0.8}, "≥ 0.80000: 2 add up to 0.79998, and 3 to 0.95000"),
        ("min_p", {"min_p": 0.6}, "= 30%. That leaves 1 token. The last kept has 50%, and the first removed 29.998%"),
        ("epsilon", {"epsilon_cutoff": 0.15}, "ε = 15%,.* The last kept has 15.002%"),
    ],
)
def test_a_formula_has_the_digits_that_show_why_the_cut_fell_there(name, setting, said):
    result = chain(np.log([0.5, 0.29998, 0.15002, 0.05]), **setting).stages[name]
    assert re.search(said, plain(stage_text(result, explanation_of(result))))


def test_a_temperature_can_be_swept_under_dynamic_temperature_but_top_k_not_under_mirostat():
    scenario = Scenario(prompt="", sampling={"dynatemp_range": 0.5})
    assert len(Sweep(setting="temperature", values=(0.5, 2)).apply(scenario)) == 2
    with pytest.raises(InputError, match="top-k has no effect under mirostat"):
        Sweep(setting="top_k", values=(1, 2)).apply(Scenario(prompt="", sampling={"mirostat": 2}))


@pytest.mark.parametrize(
    ("fields", "setting", "values", "reason"),
    [
        ({"sampling": {"temperature": 0}}, "top_p", (0.5, 1), "top-p has no effect under greedy decoding"),
        ({"sampling": {"temperature": 0}}, "top_k", (1, 5), "top-k has no effect under greedy decoding"),
        ({"sampling": {"top_k": 1}}, "temperature", (0, 0.5, 1), "temperature has no effect before top-k 1"),
        ({"sampling": {"top_k": 1}}, "min_p", (0.1, 0.9), "min-p has no effect after top-k 1"),
        ({"strategy": {"kind": "beam"}}, "temperature", (0, 2), "temperature has no effect .*beam"),
        ({"sampling": {"temperature": 0}}, "frequency_penalty", (0, 2), None),
        ({}, "temperature", (0, 1), None),
        ({}, "top_k", (1, 2), None),
    ],
)
def test_a_sweep_is_refused_with_the_reason_just_where_running_it_changes_nothing(fields, setting, values, reason):
    model, fields = ToyModel("abc", lambda reply: [0.4, 0.35, 0.25, 0]), fields | {"max_tokens": 4}
    sweep, scenario = Sweep(setting=setting, values=values), Scenario(prompt="", **fields)
    variants = [fields | {"sampling": fields.get("sampling", {}) | {setting: value}} for value in values]
    texts = {tuple(model.run(seed=seed, **variant).text for seed in range(5)) for variant in variants}
    assert (len(texts) == 1) == bool(reason)
    if reason:
        with pytest.raises(InputError, match=reason):
            sweep.apply(scenario)
    else:
        assert len(sweep.apply(scenario)) == len(values)


def finished(model, experiment, **looks):
    models, request = Toys(model), {"experiment": experiment, "job": "mine", **looks}
    while not (reply := ask(models, "compare", request)).done:
        pass
    return reply


@pytest.mark.parametrize(("temperature", "is_flat"), [(0, True), (1, False)])
def test_a_sweep_that_turns_out_flat_says_so(temperature, is_flat):
    variant = {
        "prompt": "",
        "max_tokens": 3,
        "strategy": {"kind": "best_of_n"},
        "sampling": {"temperature": temperature},
    }
    experiment = {"variants": [variant], "sweep": {"setting": "best_of_n.n", "values": [1, 8]}}
    note = words(finished(ToyModel("abc"), experiment).panels["sweep-note"])
    assert ("Every value gave the same replies. At temperature 0" in note) == is_flat


def test_the_prompt_shown_is_the_one_sent():
    model, seen = labeller(lambda given: {"cat": 0.9}), set()
    model.likes = lambda text, likes=model.likes: seen.add(text) or likes(text)
    variants = [{"prompt": prompt, "max_tokens": 1, "path": [1]} for prompt in ("{input}", "a {input}")]
    experiment = {"variants": variants, "questions": "pet: => cat", "seeds": 1}
    before = ask(Toys(model), "differences", experiment).panels["compare-differences"]
    after = finished(model, experiment).panels["compare-table"]
    assert rows(before)[0] == rows(after)[0] and rows(after)[0][1:] == ["pet:", "a pet:"]
    assert seen == {"pet:", "a pet:"}
    unplaced = experiment | {"variants": [variants[0], {"prompt": "Answer briefly."}]}
    assert "Where does each input go?" in ask(Toys(model), "questions", unplaced).panels["questions-table"]
    assert "does not say where" in send(Toys(model), "compare", {"experiment": unplaced, "job": "x"}).error.message


def test_each_questions_answers_are_shown_and_scored_by_their_type():
    free = labeller(lambda given: {" Paris.": 0.9}, [" Paris."])
    experiment = {"variants": [{"prompt": "{input}:", "sampling": {"temperature": 0}}]}
    shown = finished(free, experiment | {"questions": "France => Paris\nItaly => Rome"}).panels["compare-table"]
    assert [[*row[:2], row[2][0]] for row in rows(shown)[-2:]] == [["France", "Paris", "✓"], ["Italy", "Rome", "✕"]]
    schema = {"properties": {"v": {"type": "string"}, "n": {"type": "number"}}, "required": ["v", "n"]}
    variant = {"prompt": "{input}", "constraint": {"source": schema}, "prefill": '{"v":"1.1","n":1.1}'}
    for field, mark in [("v", "✕"), ("n", "✓")]:
        typed = {"variants": [variant], "questions": "x => 1.10", "answer": field, "seeds": 1}
        assert rows(finished(free, typed).panels["compare-table"])[-1][2][0] == mark


def test_an_answer_that_cannot_be_found_is_not_scored_as_wrong():
    schema = {"properties": {"pet": {"const": "cat"}}, "required": ["pet"], "additionalProperties": False}
    model, variant = (
        labeller(lambda given: {}),
        {"prompt": "", "constraint": {"source": schema | {"type": "object"}, "whitespace": "compact"}},
    )
    experiment = {"variants": [variant], "questions": "a => cat", "seeds": 1}
    refusal = send(Toys(model), "compare", {"experiment": experiment, "job": "mine"}).error.message
    assert refusal.startswith("Variant A replies with a JSON object") and refusal.endswith("holds it: pet.")
    by_grammar = experiment | {"variants": [variant | {"constraint": {"kind": "regex", "source": r'\{"pet":"cat"\}'}}]}
    assert "name the field" in send(Toys(model), "compare", {"experiment": by_grammar, "job": "other"}).error.message

    def score(**changes):
        return next(
            row[1] for row in rows(finished(model, experiment | changes).panels["compare-table"]) if "right" in row[0]
        )

    assert score(answer="pet") == score(questions='input,answer\na,"{""pet"": ""cat""}"') == "100%"
    assert score(answer="pet", questions="a => dog") == "0%" and score(answer="pets").startswith("no answer found")
    swept = experiment | {"answer": "pets", "sweep": {"setting": "temperature", "values": [0, 1]}}
    reply = finished(model, swept, metric="right")
    assert "nothing to score" in reply.panels["sweep-note"] and not reply.figures["sweep-chart"]["data"][0]["y"]
