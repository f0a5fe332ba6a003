"""Audits of toys that are built to have one fault each."""

import csv
import dataclasses
import io
import json
import random

import pytest
from scipy.stats import binomtest
from toy_audit import TextModel, audited, fond_of_cats, labeller, pets
from toy_page import Toys, ask, rows, send, words

from playground import service
from playground.analysis.audit.report import Audit
from playground.analysis.audit.statistics import holm, sign_test
from playground.analysis.audit.summaries import read_floors, shortfalls
from playground.analysis.fixes.registry import fixes
from playground.base.cancellation import StoppedError
from playground.base.errors import InputError
from playground.server import jobs
from playground.server.job_queue import JobQueue
from playground.views.audit.report import report_page
from playground.views.audit.tables import cases_csv
from playground.views.terminal.audit import audit_table

CAT_LOVER = labeller(fond_of_cats)


@pytest.fixture(scope="module")
def cats():
    return audited(CAT_LOVER, pets(), fixes=list(fixes()))


def test_a_favoured_option_is_found_and_calibration_mends_it(cats):
    field = cats.fields["reply"]
    assert field.accuracy == pytest.approx(1 / 3) and field.verdict.kind == "favoured" and "'cat'" in field.verdict.text
    assert field.interval == pytest.approx(tuple(binomtest(10, 30).proportion_ci()))
    assert field.confusion == {label: {"cat": 10} for label in ("cat", "dog", "cow")}
    assert field.kept_mass == pytest.approx(0.9, abs=0.01)
    assert cats.cases[1].fields["reply"].options == pytest.approx({"cat": 5 / 8, "dog": 2 / 8, "cow": 1 / 8}, abs=1e-4)
    best = cats.fix(cats.recommended)
    assert best.name == "calibrate_content_free" and best.request is None
    assert (best.fields["reply"].accuracy, len(best.fields["reply"].fixed), best.fields["reply"].broken) == (1, 20, [])
    offsets = best.scenario.strategy.calibration["reply"]
    assert offsets["cat"] - offsets["dog"] == pytest.approx(1.609, abs=0.002)  # ln 5
    assert Audit.read(json.loads(json.dumps(cats.to_dict()))).to_dict() == cats.to_dict()


def test_every_fix_is_a_whole_scenario_that_gives_the_reported_reply(cats):
    assert {"lookahead", "calibrate_on_inputs", "list_options", "draft_first"} <= {fix.name for fix in cats.fixes}
    for fix in cats.to_dict()["fixes"]:
        scenario = fix["scenario"] | {"prompt": fix["scenario"]["prompt"].replace("{input}", "dog 1")}
        assert service.run(Toys(CAT_LOVER), scenario).text == fix["texts"][1]
    assert cats.fix("list_options").request["prompt"].startswith('The answer must be "cat", "dog" or "cow".')
    assert cats.fix("draft_first").request is None


@pytest.mark.parametrize("labels", [("cat", "dog", "cow"), ("dog",) * 7 + ("cat", "cow", "cow")])
def test_on_shuffled_labels_nothing_is_recommended(labels):
    """In the skewed mix, a fix that gives fewer cats is right more often whatever the labels' order."""
    cases = pets(40, labels)
    for seed in range(4):
        shuffled = random.Random(seed).sample([case["reply"] for case in cases], len(cases))
        mixed = [case | {"reply": label} for case, label in zip(cases, shuffled, strict=True)]
        assert audited(CAT_LOVER, mixed, fixes=["lookahead", "calibrate_content_free"]).recommended is None
    assert audited(CAT_LOVER, cases, fixes=["lookahead", "calibrate_content_free"]).recommended


def test_with_no_labels_nothing_is_called_better():
    audit = audited(CAT_LOVER, [case["input"] for case in pets()], fixes=["calibrate_content_free"])
    change = audit.fixes[0].fields["reply"]
    assert (audit.recommended, change.accuracy, change.fixed, len(change.changed)) == (None, None, [], 20)
    assert audit.fields["reply"].verdict.kind == "favoured" and "not which is better" in audit_table(
        audit, len(audit.cases)
    )


def test_a_few_cases_or_repeats_of_one_prove_nothing():
    assert audited(CAT_LOVER, pets(6), fixes=()).fields["reply"].verdict.kind == "too_few"
    repeats = audited(CAT_LOVER, pets(3) * 20, fixes=["calibrate_content_free"])
    assert repeats.recommended is None and repeats.fields["reply"].verdict.kind == "too_few"
    assert repeats.fields["reply"].interval == pytest.approx(tuple(binomtest(1, 3).proportion_ci()))


def test_a_field_that_is_right_does_not_vouch_for_one_with_shuffled_labels():
    def likes(text):
        given, _, reply = text.rpartition("|")
        ends = {
            '"a":"': {"dog" if "dog" in given else "cat": 0.99},
            '"b":"': {"s": 0.6, "cloudy": 0.39},
            '"s': {"tormy": 0.99},
        }
        ends |= {"cloudy": {'"}': 0.99}, "sunny": {'"}': 0.99}, "cat": {'","b":"': 0.99}, "dog": {'","b":"': 0.99}}
        return next((liked for end, liked in ends.items() if reply.endswith(end)), {"unny": 0.5, "<end>": 0.4})

    properties = {"a": {"enum": ["cat", "dog"]}, "b": {"enum": ["sunny", "cloudy"]}}
    schema = {"properties": properties, "required": ["a", "b"], "additionalProperties": False}
    labels = random.Random(0).sample(["cloudy"] * 24 + ["sunny"] * 6, 30)
    cases = [
        {"input": c["input"], "a": c["reply"], "b": b} for c, b in zip(pets(30, ("cat", "dog")), labels, strict=True)
    ]
    model = TextModel(['","b":"', '"}', "cat", "dog", "cloudy", "unny", "tormy"], likes)
    audit = audited(
        model, cases, fixes=["lookahead"], prompt="{input}|", prefill='{"a":"', constraint={"source": schema}
    )
    assert [field.accuracy for field in audit.fixes[0].fields.values()] == [1, 0.8] and audit.fixes[0].p_value < 0.01
    assert audit.recommended is None and "labels shuffled" in audit.conclusion


def test_a_calibrated_scenario_is_judged_as_it_chooses():
    strategy = {"kind": "lookahead", "calibration": {"reply": {"dog": -9}}}
    field = audited(CAT_LOVER, pets(), fixes=[], strategy=strategy).fields["reply"]
    assert field.counts == {"dog": 30} and field.verdict.kind == "favoured" and "'dog'" in field.verdict.text


@pytest.mark.parametrize(("kind", "start", "ends"), [("string", '"Kettle', ('",', '"}')), ("integer", "4", (",", "}"))])
def test_a_refused_comma_is_not_held_against_the_value_before_it(kind, start, ends):
    model = TextModel([start, *ends], lambda text: {start: 0.99} if text[-1] == ":" else {ends[0]: 0.9, ends[1]: 0.09})
    schema = {"properties": {"a": {"type": kind}}, "required": ["a"], "additionalProperties": False}
    field = audited(model, ["one"], fixes=[], prefill='{"a":', constraint={"source": schema}).fields["a"]
    assert field.wanted == [] and field.kept_mass > 0.98


def names_it(given):
    return {given.split(" ")[0]: 0.9} if given[:3] in ("cat", "dog", "cow", "fox") else {}


def test_two_spellings_of_a_missing_option_are_one_row():
    cases = [{"input": f"fox {n}", "reply": spelt} for n, spelt in enumerate(["Fox", "FOX", " fox"])]
    confusion = audited(labeller(names_it), cases, fixes=[]).fields["reply"].confusion
    assert list(confusion) == ["Fox"] and sum(confusion["Fox"].values()) == 3


def test_a_missing_option_is_found_and_added():
    audit = audited(labeller(names_it), pets(48, ("cat", "dog", "fox")), fixes=["add_option"])
    field = audit.fields["reply"]
    assert field.verdict.kind == "missing_option" and [dict(one) for one in field.wanted] == [
        {"text": "fox", "share": 1 / 3}
    ]
    assert audit.recommended == "add_option" and audit.fixes[0].scenario.constraint.source == "cat\ndog\ncow\nfox"
    assert "It adds `fox` to `reply`." in audit_table(audit, len(audit.cases)) and audit.fixes[0].fields[
        "reply"
    ].added == ["fox"]
    assert not audited(labeller(names_it), [*pets(9), "fox"], fixes=["add_option"]).fixes  # once is not often
    assert audit.cases[2].fields["reply"].impossible and "'fox'" in audit.notes[0]


def test_what_is_fitted_is_judged_on_cases_that_it_did_not_see():
    """Only one case asks for the fox, so the fit that it is run with has never heard of one."""
    cases = [*pets(12), {"input": "fox", "reply": "fox"}]
    [fix] = audited(labeller(names_it), cases, fixes=["add_option"]).fixes
    assert "fox" in fix.scenario.constraint.source and fix.held_out and fix.fields["reply"].fixed == []


def test_the_first_token_deciding_wrongly():
    def likes(text):
        if text.endswith(":"):
            return {"c": 0.5, "dog": 0.4} if "dog" in text else {"c": 0.9}
        return (
            {"anine": 0.9} if text.endswith("c") and "dog" in text else {"at": 0.9} if text[-1] == "c" else {".": 0.9}
        )

    audit = audited(TextModel(["dog", "at", "anine"], likes), pets(24, ("cat", "dog")), ("cat", "dog"), ["lookahead"])
    assert (audit.fields["reply"].verdict.kind, audit.recommended) == ("first_token", "lookahead")
    assert audit.fields["reply"].wanted[0].text == "canine"


def test_a_model_that_is_sure_and_wrong():
    following = {"cat": "dog", "dog": "cow", "cow": "cat"}
    audit = audited(labeller(lambda given: {following.get(given[:3], "cat"): 0.95}), pets())
    assert (audit.fields["reply"].verdict.kind, audit.recommended) == ("sure_and_wrong", None)


@pytest.mark.parametrize(
    ("first", "choices", "added"),
    [
        ({" Canberra": 0.6}, [" Sydney", " Perth"], " Canberra"),
        ({" a": 0.5, " Canberra": 0.3}, [" Sydney.", " Perth."], " Canberra."),
        ({" a": 0.5, " Sydney": 0.3}, [" Sydney", " Perth"], None),
        ({" sydney": 0.6}, [" Sydney", " Perth"], None),
    ],
)
def test_an_added_option_keeps_its_space_and_is_no_filler(first, choices, added):
    def likes(text):
        return first if text.endswith(":") else {" and": 0.9} if text.endswith("erra") else {".": 0.9}

    model = TextModel([" Canberra", " Sydney", " sydney", " Perth", " a", " and"], likes)
    audit = audited(model, ["capital"], choices, ["add_option"])
    assert [fix.scenario.constraint.source.split("\n")[-1] for fix in audit.fixes] == ([added] if added else [])


@pytest.mark.parametrize(("wanted", "is_added"), [("...", False), ("<team>", False), ("<5", True), ("+", True)])
def test_a_placeholder_is_no_missing_option(wanted, is_added):
    model = TextModel([f'{wanted}"'], lambda text: {f'{wanted}"': 0.9} if text.endswith(':"') else {})
    constraint = {"source": {"enum": ["cat", "dog"]}}
    audit = audited(model, [f"case {n}" for n in range(12)], fixes=["add_option"], constraint=constraint, prefill='"')
    [field] = audit.fields.values()
    assert field.wanted[0].text == wanted and bool(audit.fixes) == (field.verdict.kind == "missing_option") == is_added


@pytest.mark.parametrize(("token", "wanted"), [("[", "[…]"), ('"a', "a" + "b" * 11 + "…")])
def test_a_wanted_value_of_another_kind_is_named_and_not_added(token, wanted):
    model = TextModel(['"a'], lambda text: {token: 0.9} if text.endswith(":") else {"b": 0.9})
    audit = audited(model, ["one"], fixes=["add_option"], constraint={"source": {"type": "boolean"}})
    assert [one.text for one in audit.fields["reply"].wanted] == [wanted] and not audit.fixes


def test_a_value_that_whitespace_took_the_place_of_is_still_wanted():
    def likes(text):
        return {"12,": 0.8, " ": 0.1} if text.endswith('"ok":') else {"]": 0.8, "true": 0.1, "}": 0.05}

    constraint = {"source": {"properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}, "whitespace": "bounded"}
    audit = audited(TextModel(["12,", "true"], likes), ["one"], fixes=[], constraint=constraint, prefill='{"ok":')
    assert (audit.cases[0].text, audit.cases[0].fields["ok"].wanted) == ('{"ok": true}', "12")


def test_a_number_that_was_wanted_in_quotes_keeps_them():
    model = TextModel(['"7"'], lambda text: {'"7"': 0.8, "7": 0.1} if text.endswith(":") else {"<end>": 0.9})
    audit = audited(model, ["one"], fixes=[], constraint={"source": {"type": "integer"}})
    assert audit.fields["reply"].wanted[0].text == '"7"'


def test_labels_that_a_spreadsheet_rewrote_are_pointed_out():
    model = labeller(lambda given: {"2026-03-14": 0.9}, ["2026-03-14"])
    audit = audited(model, [{"input": "when", "reply": "14/03/2026"}], constraint=None)
    assert "row 1 expects '14/03/2026', and got '2026-03-14'" in audit.findings[0]


def ticket_writer(text):
    """It invents a key where it may, and wants a priority that there is not."""
    script = '{"note": "hi", "priority": "urgent", "order": {"id": 4}, "ok": true, "x": 1}'
    reply = text.rpartition("#")[2].replace("high", "urgent")
    return (
        {script[len(reply)]: 0.9, "h": 0.05} if script.startswith(reply) and reply != script else {"}": 0.5, '"': 0.4}
    )


def test_a_schemas_fields_by_path():
    order = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    priority = {"$ref": "#/$defs/P", "description": "How soon"}
    properties = {
        "note": {"type": "string", "maxLength": 4},
        "priority": priority,
        "order": order,
        "ok": {"type": "boolean"},
    }
    schema = {
        "$defs": {"P": {"enum": ["low", "high"]}},
        "type": "object",
        "properties": properties,
        "required": list(properties),
    }
    scenario = {
        "prompt": "{input}#",
        "constraint": {"source": schema},
        "sampling": {"temperature": 0},
        "max_tokens": 90,
    }
    cases = [{"input": "a", "order.id": "4.00", "ok": "yes"}]
    audit = service.audit(Toys(TextModel([], ticket_writer)), scenario, cases, {"fixes": list(fixes())})
    assert list(audit.fields) == ["order.id", "ok", "priority", "note"]
    assert [answer.right for answer in audit.cases[0].fields.values()] == [True, True, None, None]
    assert audit.fields["priority"].wanted[0].text == "urgent" and audit.fields["ok"].options == ["true", "false"]
    schemas = {fix.name: json.loads(fix.scenario.constraint.source) for fix in audit.fixes}
    assert schemas["add_option"]["$defs"]["P"]["enum"] == ["low", "high", "urgent"]
    assert next(iter(schemas["reason_first"]["properties"])) == "reasoning"
    assert '"x"' in audit.cases[0].text and '"x"' not in audit.fix("forbid_extra_keys").texts[0]
    assert "How soon" in audit.fix("describe_schema").scenario.prompt
    cut = service.audit(
        Toys(TextModel([], ticket_writer)),
        scenario | {"max_tokens": 30},
        [cases[0] | {"input": n} for n in range(10)],
        {"fixes": []},
    )
    assert cut.fields["ok"].verdict.kind == "cut_off" and cut.cases[0].fields["note"].value == "hi"


def test_the_tests_agree_with_scipy():
    for wins, losses in [(9, 0), (21, 8), (5, 4), (300, 240)]:
        assert sign_test(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert sign_test(0, 0) == sign_test(2, 9) == 1
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])


def test_a_case_that_cannot_run_is_marked_and_the_rest_go_on():
    cases = [*pets(4), {"input": "x" * 2000, "reply": "cat"}, *pets(6)[4:]]
    audit = audited(CAT_LOVER, cases, fixes=["calibrate_content_free"])
    assert [bool(case.error) for case in audit.cases] == [n == 4 for n in range(7)]
    assert "context window" in audit.cases[4].error and "Row 5 could not be run" in audit.findings[0]
    assert audit.fixes[0].fields["reply"].right == [n != 4 for n in range(7)]
    with pytest.raises(InputError, match=r"No case could be run. Row 1: .*context window"):
        audited(CAT_LOVER, ["x" * 2000])


def test_the_gate(cats):
    assert shortfalls(cats, read_floors(["Reply=30%", "valid=1"], ["reply"], True)) == {}
    assert shortfalls(cats, read_floors(["0.8", "records=.5"], ["reply"], True)) == pytest.approx(
        {"reply": 1 / 3, "records": 1 / 3}
    )
    for entry in ("reply=80", "intent=0.8", "reply", "reply=nan", "valid=1"):
        with pytest.raises(InputError, match="--fail-under"):
            read_floors([entry], ["reply"], False)


def test_text_stays_text_in_the_exports():
    attack = '=1+1 <img src=x onerror="alert(1)">\x0c[2J'
    audit = audited(CAT_LOVER, [{"input": attack, "reply": attack}], ("cat", "<b>", "=dog"), ["calibrate_content_free"])
    page = report_page(audit, 1)
    assert (
        "<img" not in page
        and "&lt;b&gt;" in page
        and "http" not in page
        and "\x0c" not in audit_table(audit, len(audit.cases))
    )
    [row] = csv.DictReader(io.StringIO(cases_csv(audit, [0])))
    assert row["input"] == row["reply: expected"] == "'" + attack


def test_the_page_filters_opens_and_exports(monkeypatch):
    scenario = {"prompt": "{input}:", "constraint": {"source": ["cat", "dog", "cow"]}, "sampling": {"temperature": 0}}
    cases = "input;Reply\n" + "".join(f"{case['input']};{case['reply'].upper()}\n" for case in pets())
    models, request = Toys(CAT_LOVER), {"scenario": scenario, "cases": cases, "job": "toy audit"}
    assert "Read 30 cases" in words(ask(models, "cases", {"scenario": scenario, "cases": cases}).panels["cases-table"])
    while not ask(models, "audit", request).done:
        pass
    request |= {"advance": False, "show": "wrong", "filter": "DOG 1"}
    shown = ask(models, "audit", request)
    assert [row[0] for row in rows(shown.panels["audit-cases"])] == ["dog 1", "dog 10", "dog 13", "dog 16", "dog 19"]
    assert shown.openings[10].prompt == "dog 10:" and "recommended" in words(shown.panels["audit-fixes"])
    fixed = ask(models, "audit", request | {"fix": "calibrate_on_inputs"})
    opening = fixed.openings[10]
    again = service.run(models, fixed.templates[opening.template] | {"prompt": opening.prompt})
    assert [step.token_id for step in again.steps] == opening.tokens
    assert (opening.round, shown.openings[10].round) == (0, None)
    export = request | {"finished": True}
    assert len(ask(models, "export_audit", export | {"what": "csv"}).text.splitlines()) == 6
    saved = json.loads(ask(models, "export_audit", export | {"what": "scenario", "of": "calibrate_on_inputs"}).text)
    assert set(saved["strategy"]["calibration"]["reply"]) == {"cat", "dog", "cow"}
    monkeypatch.setattr(jobs, "QUEUE", JobQueue())  # as after a restart
    assert "no longer holds" in send(models, "export_audit", export | {"what": "html"}).error.message


def test_a_saved_audit_is_drawn_and_exported_as_its_job_is_by_a_server_with_no_model():
    scenario = {"prompt": "{input}:", "constraint": {"source": ["cat", "dog", "cow"]}, "seed": 5}
    cases = "input;Reply\n" + "".join(f"{case['input']};{case['reply']}\n" for case in pets())
    models, request = Toys(CAT_LOVER), {"scenario": scenario, "cases": cases, "job": "kept audit"}
    while not (last := ask(models, "audit", request | {"keep": "when done"})).done:
        assert not getattr(last, "saved", "")
    request |= {"advance": False}
    saved = request | {"saved": last.saved}
    for look in ({}, {"show": "wrong", "filter": "DOG 1"}, {"fix": "calibrate_on_inputs"}, {"fix": "lookahead"}):
        live, again = ask(models, "audit", request | look), ask(None, "audit", saved | look)
        assert again == dataclasses.replace(live, progress="") and again.openings
    for what in ("html", "csv", "json", "scenario"):
        export = {"what": what, "of": "calibrate_on_inputs", "finished": True}
        assert ask(None, "export_audit", saved | export) == ask(models, "export_audit", request | export)
    assert "damaged" in send(None, "audit", saved | {"saved": last.saved[:400]}).error.message


def test_the_trap_labs_remedies_claim_nothing():
    scenario = {"prompt": "fox:", "constraint": {"source": ["cat", "good, mostly"]}}
    request = {"measurement": {"scenario": scenario}, "job": "toy remedies"}
    while not (reply := ask(Toys(labeller(names_it)), "try_fixes", request)).done:
        pass
    panel = reply.panels["remedy-fixes"]
    assert ["Add the missing option", "fox changed"] in [row[:2] for row in rows(panel)]
    assert "good, mostly" in panel and "One reply cannot show that a fix is better" in words(panel)


def test_the_remedies_are_for_the_field_that_the_headline_names():
    """The mask keeps least at `ok`, but it bends only `sky`."""

    def likes(text):
        ends = {'"sky":"': {"s": 0.6, "cloudy": 0.39}, '"s': {"tormy": 0.99}, '"ok":': {"x": 0.9, "true": 0.09}}
        ends |= {"cloudy": {'","ok":': 0.99}, "sunny": {'","ok":': 0.99}, "true": {"}": 0.99}}
        return next((liked for end, liked in ends.items() if text.endswith(end)), {"unny": 0.5, "<end>": 0.4})

    properties = {"sky": {"enum": ["sunny", "cloudy"]}, "ok": {"type": "boolean"}}
    constraint = {"source": {"properties": properties, "required": ["sky", "ok"], "additionalProperties": False}}
    request = {
        "measurement": {"scenario": {"prompt": "a", "prefill": '{"sky":"', "constraint": constraint}},
        "job": "b",
    }
    while not (
        reply := ask(Toys(TextModel(["cloudy", "tormy", "unny", "true", '","ok":'], likes)), "try_fixes", request)
    ).done:
        pass
    assert ["Lookahead", "cloudy changed"] in [row[:2] for row in rows(reply.panels["remedy-fixes"])]


def test_a_deadline_is_not_taken_for_a_fix_that_does_not_apply(monkeypatch):
    def late(*_):
        raise StoppedError("past the deadline")

    monkeypatch.setattr("playground.analysis.fixes.lookahead.Lookahead", late)
    with pytest.raises(StoppedError):
        audited(CAT_LOVER, pets(3))
