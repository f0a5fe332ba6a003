"""Fixes that learn from labels, the yardstick beside them, the user's own variants, and the scripts to take home."""

import runpy

import numpy as np
import pytest
from scipy.special import softmax
from toy_audit import TextModel, audited, fond_of_cats, labeller, pets
from toy_page import Toys

from playground import service
from playground.analysis.fixes.calibrate_on_labels import fit
from playground.analysis.fixes.registry import fixes
from playground.base.errors import InputError
from playground.formats.examples import Examples
from playground.views.audit.script import script

CAT_LOVER, GREEDY = labeller(fond_of_cats), {"temperature": 0}


def test_supervised_calibration_recovers_the_parameters_that_made_the_labels():
    rng, offsets = np.random.default_rng(0), np.array([1.5, -0.5, -1.0])
    scores = rng.normal(0, 2, (4000, 3))
    labels = np.array([rng.choice(3, p=row) for row in softmax(0.6 * (scores - offsets), axis=1)])
    scale, found = fit(scores, labels)
    assert scale == pytest.approx(0.6, abs=0.05) and found == pytest.approx(offsets, abs=0.15)


def test_it_learns_how_common_a_label_is_where_calibration_on_the_inputs_does_not():
    def vague(given):
        hint = np.random.default_rng(int(given.split()[1]) if given[-1:].isdigit() else 0).normal(size=3)
        scores = hint + [word in given for word in ("cat", "dog", "cow")] + [2, 0, 0]
        return dict(zip(("cat", "dog", "cow"), 0.9 * softmax(scores), strict=True))

    cases = pets(100, ("dog",) * 8 + ("cat", "cow"))
    audit = audited(labeller(vague), cases, fixes=["calibrate_on_inputs", "calibrate_on_labels"])
    on_inputs, on_labels = (fix.records for fix in audit.fixes)
    assert on_inputs < 0.6 and on_labels >= 0.75 and audit.fixes[1].held_out


def copycat(seen):
    """It copies the label of the last example that is about the same animal, and otherwise says cat."""

    def likes(text):
        *examples, own = text.split("\n\n")
        if not own.endswith(":"):
            return {"<end>": 0.99}
        seen.append((own, examples))
        return {next((one[-3:] for one in reversed(examples) if one[:3] == own[:3]), "cat"): 0.9}

    return TextModel(["cat", "dog", "cow"], likes)


@pytest.mark.parametrize("name", ["fixed_examples", "nearest_examples"])
def test_no_case_is_its_own_example_or_its_duplicates(name):
    cases = pets(30)
    cases += [case | {"input": case["input"].upper() + "."} for case in cases[:6]]
    audit = audited(copycat(seen := []), cases, fixes=[name])
    assert audit.recommended == name and audit.fixes[0].fields["reply"].right[:30] == [True] * 30
    service.audit(Toys(copycat(seen)), audit.fixes[0].scenario, cases, {"fixes": []})  # as when it is audited again
    shown = [(own[:-1], one.partition(":")[0]) for own, examples in seen for one in examples]
    assert len(shown) > 100 and all(own.lower().strip(".") != one.lower().strip(".") for own, one in shown)


def test_examples_with_a_classifier_learn_to_say_null_and_never_see_the_held_out_fold():
    def likes(text):
        own = text.rpartition("\n\n")[2]
        null = 0.3 if own.startswith("none") else 0.05
        return {"null": null, '"cat"': 0.9 - null} if own.endswith('"pet":') else {"}": 0.5, "<end>": 0.4}

    schema = {"properties": {"pet": {"enum": ["cat", None]}}, "additionalProperties": False}
    cases = [{"input": f"{pet or 'none'} {n}", "pet": pet} for n, pet in enumerate(["cat", None] * 15)]
    scenario = {"prompt": "{input} ", "prefill": '{"pet":', "constraint": {"source": schema}, "sampling": GREEDY}
    models, options = (
        Toys(TextModel(["null", '"cat"'], likes)),
        {"fixes": ["nearest_examples", "examples_and_classifier"]},
    )
    auditor = service.start_audit(models, service.read_audit(models, scenario, cases, service.AuditOptions(**options)))
    audit = service.finish_audit(auditor)
    assert audit.fields["pet"].verdict.kind == "invented" and [fix.records for fix in audit.fixes] == [0.5, 1]
    for place, reply in auditor.replies(range(30), "examples_and_classifier", ["pet"]).items():
        prompts = [one.prompt for one in reply.template.examples.pool]
        assert len(prompts) == 24 and f"{cases[place]['input']} " not in prompts
    fixed = audit.fixes[1].scenario
    assert [service.run(models, fixed.with_inputs({"input": x})).text for x in ("none 99", "cat 99")] == [
        '{"pet":null}',
        '{"pet":"cat"}',
    ]


def test_the_classifier_never_learns_the_label_of_the_prompt_that_it_is_asked_about():
    def priors(own_label):
        labelled = {"red apple": "a", "green apple": "a", "red brick": "b", "old brick": "b", "Old apple.": own_label}
        pool = [{"prompt": text, "reply": "", "labels": {"x": label}} for text, label in labelled.items()]
        return Examples.read({"pool": pool}).priors("old apple")["x"]

    assert priors("b") == priors("a") and priors("b")["a"] > priors("b")["b"]


def test_the_nearest_example_comes_last():
    texts = ["my card was stolen", "book a flight to Rome", "the soup is cold", "a stolen card"]
    examples = Examples.read({"pool": [{"prompt": text, "reply": ""} for text in texts], "nearest": 2})
    assert [one.prompt for one in examples.before("was my card stolen")] == [texts[3], texts[0]]


def test_the_yardstick_is_a_plain_classifier_and_is_named_when_it_wins():
    audit = audited(CAT_LOVER, pets(), fixes=["lookahead"])
    assert audit.fields["reply"].yardstick.accuracy == 1 and "A plain text classifier" in audit.findings[-1]
    unrelated = [{"input": f"case {n * 7919 % 1000}", "reply": case["reply"]} for n, case in enumerate(pets(60))]
    assert audited(CAT_LOVER, unrelated, fixes=["lookahead"]).fields["reply"].yardstick.accuracy < 0.6


def test_a_space_is_offered_where_the_model_wanted_one():
    words = (" cat", " dog", " cow")
    model = labeller(lambda given: {f" {given[:3]}": 0.9} if f" {given[:3]}" in words else {}, words)
    audit = audited(model, pets(), fixes=["add_space"])
    assert (audit.recommended, audit.fixes[0].records) == ("add_space", 1)
    assert "does not want a space" in audited(CAT_LOVER, pets(), fixes=["add_space"]).skipped["add_space"]


def test_a_draft_leaves_room_for_options_that_start_with_a_space():
    def likes(text):
        return {" dog": 0.9} if text.endswith(":") else {"\n": 0.9} if "Answer" not in text else {"<end>": 0.9}

    [fix] = audited(TextModel([" cat", " dog"], likes), ["one"], (" cat", " dog"), ["draft_first"]).fixes
    assert fix.texts[0].endswith("\nAnswer: dog") and fix.fields["reply"].kept_mass > 0.8


def test_a_label_that_the_options_lack_is_added_though_the_model_never_asked():
    [fix] = audited(CAT_LOVER, pets(12, ("cat", "dog", "fox")), fixes=["add_option"]).fixes
    assert fix.fields["reply"].added == ["fox"]


def test_a_variant_gets_the_same_paired_test():
    model = labeller(lambda given: {given[7:10] if given.startswith("Animal ") else "cat": 0.9})
    base = {"constraint": {"source": ["cat", "dog", "cow"]}, "sampling": {"temperature": 0}}
    variants = {"mine": base | {"prompt": "Animal {input}:"}, "same": base | {"prompt": "So {input}:"}}
    audit = audited(model, pets(), fixes=[], options={"variants": variants})
    assert [(fix.name, fix.supported, fix.records) for fix in audit.fixes] == [
        ("mine", True, 1),
        ("same", False, pytest.approx(1 / 3)),
    ]
    assert audit.recommended == audit.recommended_request == "mine"
    hinted = {"variants": {"hinted": base | {"prompt": "Animal {hint} {input}:"}}}
    cases = [case | {"hint": case["reply"]} for case in pets(3)]
    assert audited(model, cases, fixes=[], options=hinted).fixes[0].records == 1
    for bad, cause in [({"lookahead": variants["mine"]}, "no fix has"), ({"x": {"prompt": "Hi"}}, "'x'.*input goes")]:
        with pytest.raises(InputError, match=cause):
            audited(model, pets(), options={"variants": bad})


@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"temperature": 1}])
def test_each_script_runs_and_gives_the_audits_answers(sampling, tmp_path, monkeypatch, capsys):
    model = labeller(lambda given: {word: 0.9 if word in given else 0.04 for word in ("cat", "dog", "cow")})
    model = model if sampling["temperature"] == 0 else CAT_LOVER
    cases = [case | {"input": case["input"] + """ "it's" {x} \\"""} for case in pets(33)]
    audit = audited(model, cases, fixes=list(fixes()), sampling=sampling)
    monkeypatch.setattr(service, "ANY_MODEL", Toys(model))
    assert len(audit.fixes) >= 8
    for fix in (None, *audit.fixes):
        if fix and fix.held_out and sampling["temperature"]:  # its fit to all the cases draws differently
            continue
        (tmp_path / "fix.py").write_text(script(audit, fix), encoding="utf-8")
        runpy.run_path(str(tmp_path / "fix.py"), run_name="__main__")
        texts = fix.texts if fix else [case.text for case in audit.cases]
        printed = [line.partition(" (check")[0] for line in capsys.readouterr().out.splitlines()]
        assert printed == list(map(repr, texts[:5]))
