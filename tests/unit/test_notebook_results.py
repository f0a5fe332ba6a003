"""Results in a notebook: reprs, frames, figures, and `playground.compare`."""

import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from mock_endpoint import REQUEST, serving
from places import CASES, ROOT
from toy import ToyModel, constraint
from toy_audit import audited, fond_of_cats, labeller, pets
from toy_bias import COINS, SEVENTEEN, lab_of
from toy_page import Toys, ask

import playground
from playground import InputError, service
from playground.interop.endpoint import probe
from playground.model.vocabulary import Vocabulary
from playground.views.audit.tables import cases_csv
from playground.views.traces import steps_csv

ASK = {"prompt": "{input}:", "constraint": {"source": ["cat", "dog", "cow"]}}
GREEDY = ASK | {"sampling": {"temperature": 0}}
QUESTIONS = "a cat => cat\na dog => dog\na cow => cow"


@pytest.fixture
def toys(monkeypatch):
    monkeypatch.setattr(service, "ANY_MODEL", models := Toys(labeller(fond_of_cats)))
    return models


def test_importing_the_package_loads_no_large_library():
    code = "import sys, playground; print({'torch', 'gradio', 'pandas', 'plotly'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_large_results_stay_small():
    trace = ToyModel("abcdefghijklmnop").run(max_tokens=600, sampling={"min_tokens": 600})
    audit = audited(labeller(fond_of_cats), pets(500), fixes=["lookahead"])
    for result in (trace, trace.steps[0], audit, audit.fixes, lab_of(COINS, SEVENTEEN).report()):
        assert len(repr(result)) < 200 and str(result) == repr(result)
    assert len(repr(trace.steps)) < 800 and "590 more" in repr(trace.steps)
    assert len(page := trace._repr_html_()) < 800_000 and "88 later tokens" in page
    assert len(page := audit._repr_html_()) < 150_000 and "20 of 500 cases" in page
    assert (len(trace.to_frame()), len(audit.to_frame())) == (600, 500)


def test_a_traces_frame_has_its_text_and_the_figures_of_its_csv():
    model = ToyModel("abc")
    model.vocabulary = Vocabulary([b"=1 ", b"\xc3", b"\xa9", b"<end>"], [3])
    trace = model.run(path=[0, 1, 2, 3], sampling={"top_k": 2})
    frame, rows = trace.to_frame(), list(csv.DictReader(steps_csv(trace).splitlines()))
    assert frame.text.tolist() == ["=1 ", "", "é", ""] and "".join(frame.text) == trace.text
    assert frame.token.tolist() == ["=1·", "‹C3›", "‹A9›", "⟨end⟩"] and rows[0]["token"] == "'=1·"
    assert frame.probability.tolist() == pytest.approx([model.table((0, 1, 2)[:n])[n] for n in range(4)])
    assert frame.top_k_kept_mass.tolist() == [float(row["top_k_kept_mass"]) for row in rows]
    assert frame.top_k_kept.dtype == "int64" and frame.trap.dtype == bool and frame.field.isna().all()
    assert set(frame) - set(rows[0]) == {"text", "probability"}


def test_a_trace_that_died_at_once():
    trace = ToyModel("ab").run(constraint=constraint("regex", "z"))
    assert trace.to_frame().empty and "text" in trace.to_frame() and "dead end" in trace._repr_html_()
    assert all(text.startswith("✕") for text in trace.figure(0).data[-1].text)
    with pytest.raises(InputError, match="no step to draw"):
        trace.figure()


def test_figures_keep_tokens_apart_and_as_text():
    trace = ToyModel(["<b>", "$", "var(--ink)"]).run(path=[0, 0, 1, 2], max_tokens=4)
    figure = trace.figure()
    assert figure.layout.xaxis.ticktext == ("&lt;b&gt;", "&lt;b&gt;", "&#36;", "var(--ink)")
    assert figure.data[0].x == (0, 1, 2, 3) and figure.data[0].y == tuple(trace.to_frame().probability)
    assert trace.figure(slice(2, None)).data[0].x == (2, 3)
    assert json.dumps(trace.figure(np.int64(3)).to_plotly_json()).count("var(--") == 1
    assert figure.layout.font.color != trace.figure(dark=True).layout.font.color


def test_a_bias_reports_frame_and_figures():
    report = lab_of(COINS, SEVENTEEN, methods=["rejection"], samples=20).report()
    frame = report.to_frame().set_index("text")
    assert frame.loc["00000", ["masked", "true"]].tolist() == pytest.approx([1 / 2, 1 / 17])
    assert frame.true_low.isna().all() and set(frame.true_precision) == {"exact"}
    assert frame.rejection.sum() == pytest.approx(1) and report.to_frame("methods").samples.tolist() == [20, 20]
    assert [bars.x[0] for bars in report.figure().data] == pytest.approx([1 / 2, 1 / 17])
    assert report.figure("methods").data[-1].x[-1] == report.methods["rejection"].curve[-1][0]
    rough = lab_of(ToyModel("ab"), constraint("regex", "[ab]{1,12}"), budget=10).report()
    frame = rough.to_frame()
    assert frame[["true_low", "true_high"]].values.tolist() == [list(one.range("true")) for one in rough.outcomes]
    with pytest.raises(InputError, match="No correction was run"):
        rough.figure("methods")
    with pytest.raises(InputError, match="This result has 'shares'"):
        rough.to_frame("rows")


def test_an_audits_frames_hold_real_values():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}, "ok": {"type": "boolean"}}}
    cases = [{"input": "=a", "n": 3, "ok": True, "got": '{"n": 3, "ok": false}'}, {"input": "b", "got": "{}"}]
    logged = playground.audit({"prompt": "{input}", "constraint": {"source": schema}}, cases, replies="got")
    frame = logged.to_frame()
    assert frame["n: got"].tolist() == [3, pd.NA] and frame["ok: right"].tolist() == [False, pd.NA]
    assert frame.input.tolist() == ["=a", "b"] and frame["n: kept_mass"].dtype == float
    assert list(frame) == next(csv.reader([cases_csv(logged, ()).lstrip("\ufeff")]))
    scores = audited(labeller(fond_of_cats), pets(30), fixes=["calibrate_on_inputs"]).to_frame("scores")
    assert scores.accuracy.tolist() == pytest.approx([1 / 3, 1]) and scores.fixed.tolist() == [pd.NA, 20]
    assert (scores.accuracy_low < scores.accuracy).all()


@pytest.mark.parametrize(
    ("name", "kind"), [("trace", playground.Trace), ("bias", playground.BiasReport), ("audit", playground.Audit)]
)
def test_stored_files_of_version_1_show_themselves(name, kind):
    result = kind.read(json.loads((CASES / f"{name}-v1.json").read_text(encoding="utf-8")))
    assert len(result.to_frame()) and result._repr_html_().startswith("<iframe") and len(repr(result)) < 200


def test_an_endpoints_results():
    probe.model_at.cache_clear()
    with serving() as mock:
        trace = playground.run(REQUEST, endpoint=mock.url)
        audit = playground.audit(REQUEST, [{"input": "bright", "sky": "sunny"}], [], endpoint=mock.url)
        mock.requests.clear()
        sweep = playground.compare(REQUEST, 2, sweep={"temperature": [0.25, 0.5]}, endpoint=mock.url)
        assert {0.25, 0.5} <= {body.get("temperature") for _, body, *_ in mock.requests if body}
    frame = trace.to_frame()
    [place] = frame.index[frame.trap.fillna(False) & (frame.favourite == "storm")]
    assert "".join(frame.text) == trace.text and frame.token_id.isna().all()
    assert (frame.mask_mass_low[place], frame.mask_mass_high[place]) == trace.steps[place].mask_mass_bounds
    assert "✕ grammar" in trace.figure(place).data[-1].text and trace.figure().data[-1].error_y.array
    assert len(repr(trace)) < 200 and len(repr(trace.steps)) < 800 and trace._repr_html_().startswith("<iframe")
    assert audit.to_frame()["sky: kept_mass_high"][0] == audit.cases[0].fields["sky"].kept_mass_bounds[1]
    assert sweep.to_frame().valid.tolist() == [1, 1] and "calls" not in sweep.to_frame()
    with pytest.raises(InputError, match="only its top tokens"):
        trace.distribution(0)


def test_questions_come_in_any_form(toys, tmp_path):
    rows = [{"input": f"a {pet}", "expected": pet} for pet in ("cat", "dog", "cow")]
    pd.DataFrame(rows).to_csv(path := tmp_path / "questions.csv", index=False)
    frames = [
        playground.compare({"greedy": GREEDY, "sampled": ASK}, 4, questions=given).to_frame()
        for given in (QUESTIONS, rows, iter(rows), pd.DataFrame(rows), path, str(path))
    ]
    assert all(frame.equals(frames[0]) for frame in frames)
    assert frames[0][["variant", "runs"]].values.tolist() == [["greedy", 3], ["sampled", 12]]
    assert frames[0].right[0] == pytest.approx(1 / 3)  # it always says cat


def test_a_comparisons_tables_and_figure(toys):
    report = playground.compare([GREEDY, playground.Scenario(**ASK)], 20, questions=QUESTIONS)
    metrics, answers, [bars] = report.to_frame(), report.to_frame("answers"), report.figure().data
    assert (answers[answers.right].groupby("variant").runs.sum() / [3, 60]).tolist() == pytest.approx(metrics.right)
    assert report.to_frame("outcomes").iloc[0].tolist() == ["A", "cat", 3, 1]
    assert np.add(bars.y, bars.error_y.array) == pytest.approx(metrics.right_high.values)
    assert report.figure().layout.xaxis.ticktext[0].startswith("A<br>33% (")
    assert report.traces["A"].text == "cat" and "button" not in report._repr_html_().partition("&lt;body&gt;")[2]
    lost = playground.compare([GREEDY], questions=QUESTIONS, answer="/(z)/")
    assert "right" not in lost.to_frame() and "answer=" in lost.notes[-1]


def test_a_sweep_is_the_tabs(toys):
    values = np.array([2, 0, 0.5])
    report = playground.compare(ASK, 5, questions=QUESTIONS, sweep={"temperature": values})
    sweep = {"setting": "temperature", "values": values.tolist()}
    request = {"experiment": {"variants": [ASK], "seeds": 5, "questions": QUESTIONS, "sweep": sweep}}
    while not (reply := ask(toys, "compare", request | {"metric": "right", "job": "tab"})).done:
        pass
    [theirs], [ours] = reply.figures["sweep-chart"]["data"], report.figure().data
    assert (list(ours.y), list(ours.error_y.array)) == (theirs["y"], theirs["error_y"]["array"])
    assert report.to_frame().sort_values("temperature").right.tolist() == theirs["y"]
    crowded = playground.compare(ASK, 2, sweep={"temperature": [0, 0.01, 2]})
    assert report.figure().layout.xaxis.tickvals == (2, 0, 0.5) and not crowded.figure().layout.xaxis.tickvals


def test_a_passage_is_scored_beside_the_variants(toys):
    report = playground.compare({"greedy": GREEDY | {"prompt": ""}}, passage="fox")
    assert report.passage.text == "fox" and "Surprisal" in report._repr_html_()  # which the constraint forbids
    report = playground.compare({"greedy": GREEDY | {"prompt": "a dog:"}}, passage="dog")
    frame, after_space = report.to_frame("surprisal"), toys.toy.row("a dog: ")[toys.toy.vocabulary.encode(b"dog")[0]]
    assert frame.token.tolist() == ["␣", "dog", "cat", "⟨end⟩"]
    assert frame.bits[1:3].tolist() == pytest.approx(-np.log2([after_space, 0.9 * 5 / 8]))
    curves = report.figure("surprisal").data
    assert [one.name for one in curves[:2]] == ["the passage", "greedy"] and [*curves[1].y] == frame.bits[2:].tolist()


JSON = {"prompt": "{input}", "constraint": {"source": {"type": "object", "properties": {"pet": {"type": "string"}}}}}


@pytest.mark.parametrize(
    ("variants", "options", "message"),
    [
        ([], {}, "holds none"),
        ([ASK] * 5, {}, "from 1 to 4"),
        (3, {}, "must be a list of scenarios"),
        ({1: ASK}, {}, "name must be a text"),
        ({"hot": ASK | {"sampling": {"temperatur": 2}}}, {}, "variant 'hot' cannot be used.*temperature"),
        ([ASK], {"seeds": 0}, "seeds must be a whole number"),
        ([ASK, ASK], {"sweep": {"top_k": [1, 2]}}, "takes one variant"),
        (ASK, {"sweep": ("top_k", [1, 2])}, "one setting and its values"),
        (ASK, {"sweep": {"top_k": 2}}, "list of numbers"),
        (ASK, {"sweep": {"width": [1, 2]}}, "Did you mean .*'beam.width'"),
        (ASK, {"sweep": {"xtc_threshold": [0.1, 0.2]}}, "is off. Set xtc_probability in its sampling"),
        ({"mine": GREEDY}, {"sweep": {"top_p": [0.5, 1]}}, "in variant 'mine', top-p has no effect"),
        ({"json": JSON}, {"questions": QUESTIONS}, "Variant 'json' replies.*With answer=, name"),
        (ASK, {"questions": [{"input": "a"}]}, 'no expected answer. Give it one under "expected"'),
        (ASK, {"questions": "missing.csv"}, "Cannot read missing.csv"),
        (ASK, {"passage": 3}, "passage must be"),
        (ASK, {"passage": "a", "questions": QUESTIONS}, "cannot be used with a sweep or with questions"),
        (ASK, {"questions": []}, "no cases"),
    ],
)
def test_bad_input_is_refused_in_pythons_words(toys, variants, options, message):
    with pytest.raises(InputError, match=message):
        playground.compare(variants, **options)
