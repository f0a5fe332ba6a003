"""Whole records, scored as the program that reads them would, from logged replies and from toys."""

import json

import pytest
from toy_audit import TextModel, audited, labeller, pets
from toy_page import Toys, ask, words

from playground import service
from playground.base.errors import InputError
from playground.model.registry import Models
from playground.views.audit.cases import column_menus
from playground.views.audit.report import field_panel, report_page
from playground.views.audit.tables import cases_csv

NO_MODEL = Models(["no/such-model"])  # loading it would fail
PROPERTIES = {
    "name": {"type": "string"},
    "food": {"enum": ["Thai", "Greek", None]},
    "tags": {"type": "array", "items": {"enum": ["cheap", "quiet", "big"]}},
}
SCENARIO = {"prompt": "{input}", "constraint": {"source": {"properties": PROPERTIES, "required": ["name"]}}}


def logged(pairs, **options):
    """Each pair is the labels and the reply."""
    rows = [
        {"input": f"text {n}", **labels, "got": reply if isinstance(reply, str) else json.dumps(reply)}
        for n, (labels, reply) in enumerate(pairs)
    ]
    return service.audit(NO_MODEL, SCENARIO, rows, {"replies": "got", **options})


def test_an_invalid_reply_is_wrong_in_every_field_and_a_key_left_out_is_null():
    labels = {"name": "Mill", "food": None}
    replies = ['{"name": "Mill"}', '{"food": null,"name":"Mill"}', '{"name": "Mill", "food": null', {"food": None}]
    audit = logged([(labels, reply) for reply in [*replies, {"name": "Mill", "food": "Thai"}]])
    assert [case.fields["name"].right for case in audit.cases] == [True, True, False, False, True]
    assert [case.fields["food"].right for case in audit.cases] == [True, True, False, False, False]
    assert (audit.valid, audit.records, audit.positions, audit.fields["name"].kept_mass) == (0.6, 0.4, 0, None)
    assert "40%" in words(report_page(audit, 5)) and cases_csv(audit, [2]).splitlines()[1].endswith(",False,")
    with pytest.raises(InputError, match="no fix or variant"):
        logged([(labels, replies[0])], fixes=["lookahead"])


def test_replies_that_equal_their_labels_are_right_in_every_form_of_table():
    address = {"type": ["object", "null"], "properties": {"city": {"type": "string"}}, "required": ["city"]}
    properties = {"to": address, "names": {"type": "array", "items": {"type": "string"}}, "n": {"type": "integer"}}
    scenario = {"prompt": "{input}", "constraint": {"source": {"properties": properties, "required": [*properties]}}}
    records = [{"to": None, "names": [], "n": 1}, {"to": {"city": "Rome"}, "names": ["Al"], "n": 2}]
    for labels in (lambda one: one, lambda one: {"expected": one}, lambda one: {"expected": json.dumps(one)}):
        rows = [{"input": "x", **labels(one), "got": one} for one in records]
        assert service.audit(NO_MODEL, scenario, rows, {"replies": "got"}).records == 1
    rows = [{"input": "x", "n": 2, "names": "", "got": records[1]}, {"input": "y", "n": 1, "got": '{"n": 1}'}]
    audit = service.audit(NO_MODEL, scenario, rows, {"replies": "got"})
    assert audit.records == 0 and "Row 2's reply is invalid" in audit.findings[0]


def test_the_page_offers_a_nested_object_as_the_column_of_logged_replies():
    cases = json.dumps({"input": "a", "name": "Mill", "log": {"name": "Mill", "food": None}})
    table = service.read_audit(NO_MODEL, SCENARIO, cases, service.AuditOptions()).table
    assert '<option value="log">' in column_menus(table.columns)
    assert service.audit(NO_MODEL, SCENARIO, cases, {"replies": "log"}).records == 1


def test_a_list_of_options_is_a_set_with_precision_and_recall():
    pairs = [(["cheap", "quiet"], ["quiet", "cheap"]), (["cheap"], ["big"]), (["big"], ["big", "quiet"])]
    audit = logged([({"tags": label}, {"name": "", "tags": got}) for label, got in pairs])
    scores = {option: (one.precision, one.recall) for option, one in audit.fields["tags"].by_option.items()}
    assert scores == {"cheap": (1, 0.5), "quiet": (0.5, 1), "big": (0.5, 1)} and audit.records == pytest.approx(1 / 3)
    assert "precision" in field_panel(audit, "tags")


@pytest.mark.parametrize(
    ("field", "label", "reply", "kind"),
    [
        ("food", None, {"name": "Mill", "food": "Thai"}, "invented"),
        ("food", "Thai", {"name": "Mill"}, "left_out"),
        ("name", "The Mill", {"name": "Mill"}, "nearly_right"),
        ("name", "Room 12", {"name": "Room 13"}, "unclear"),
        ("name", "Mill", "Sure! Here it is.", "invalid"),
    ],
)
def test_verdicts(field, label, reply, kind):
    assert logged([({"name": "Mill", field: label}, reply)] * 12).fields[field].verdict.kind == kind


def scripted(script):
    """It follows `script(input)` letter by letter. Where the mask has led it off, it closes what it can."""

    def likes(text):
        given, _, reply = text.rpartition("#")
        own = script(given.rpartition("\n")[2])
        return {own[len(reply)]: 0.9} if own.startswith(reply) and own != reply else {'"': 0.4, "}": 0.3, "<end>": 0.2}

    return TextModel([], likes)


def run(script, cases, fixes=(), **fields):
    fields = {"prompt": "{input}#", "constraint": SCENARIO["constraint"], "max_tokens": 60} | fields
    return audited(scripted(script), cases, fixes=fixes, **fields)


def test_a_skipped_key_is_not_cut_off_and_a_fix_is_credited_for_validity():
    cases = [{"input": f"text {n}", "food": "Thai"} for n in range(12)]
    audit = run(lambda _: '{"name":"Mill","why":"' + "so " * 40, cases, ["forbid_extra_keys"])
    assert (audit.valid, audit.fields["food"].verdict.kind) == (0, "invalid")
    fix = audit.fix(audit.recommended)
    assert (fix.name, fix.valid, fix.records) == ("forbid_extra_keys", 1, 0)
    assert audit.recommended_request == fix.name


def test_the_kept_mass_is_taken_where_the_mask_overruled_the_model():
    [case] = run(lambda _: '{"name":"Mill","food":"Italian"}', ["one"]).cases
    assert case.fields["food"].kept_mass < 0.1 and case.fields["food"].wanted == "Italian"


def test_a_wrong_text_opens_where_it_leaves_its_label():
    [case] = run(lambda _: '{"name":"The Mall"}', [{"input": "one", "name": "The Mill"}]).cases
    assert case.text[: case.fields["name"].position] == '{"name":"The M'


def test_a_prompt_with_no_placeholder_is_asked_about():
    model = labeller(lambda given: {"cat": 0.9})
    with pytest.raises(InputError, match="does not say where each case's input goes"):
        audited(model, pets(3), prompt="Name the animal:")
    assert audited(model, pets(3), fixes=[], prompt="cat 0").scenario.prompt == "{input}"
    asked = ask(Toys(model), "cases", {"scenario": {"prompt": "Name the animal:"}, "cases": "input\ncat"})
    assert "Where does each input go?" in asked.panels["cases-table"]
