"""A table as people really save it gives the clean table's cases, or a message that names the cause."""

import base64
import datetime
import io
import json

import openpyxl
import pandas
import pytest

from playground.analysis.cases import scoring
from playground.analysis.cases.reading import as_typed, read_cases
from playground.analysis.cases.targets import Targets
from playground.analysis.compare.experiment import read_questions
from playground.base.errors import InputError
from playground.constraints.source import Constraint
from playground.server.events.audit import read_table

ORDER = {"type": "object", "properties": {"id": {"type": "integer", "minimum": 1}}}
SCHEMA = {
    "type": "object",
    "properties": {"intent": {"enum": ["pay_bill", "refund"]}, "order": ORDER, "note": {"type": ["string", "null"]}},
}
TARGETS = Targets(Constraint(source=SCHEMA))
CLEAN = [("Pay it, now", "pay_bill", 4), ('My "refund"\nplease', "refund", 12), ("Café; thé", "refund", 7)]
CSV = 'input,intent,order.id\n"Pay it, now",pay_bill,4\n"My ""refund""\nplease",refund,12\nCafé; thé,refund,7\n'


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(output := io.BytesIO())
    return output.getvalue()


def read(given, targets=TARGETS):
    return read_cases(given, targets, 100)


ROWS = [{"input": text, "intent": intent, "order": {"id": number}} for text, intent, number in CLEAN]
FORMS = {
    "csv": CSV,
    "crlf and a BOM": ("\ufeff" + CSV.replace("\n", "\r\n")).encode(),
    "windows-1252": CSV.encode("cp1252"),
    "utf-16 tabs": 'input\tintent\torder.id\nPay it, now\tpay_bill\t4\n"My ""refund""\nplease"\trefund\t12\nCafé; thé\trefund\t7'.encode(  # noqa: E501
        "utf-16"
    ),
    "semicolons": 'input;intent;order.id\nPay it, now;pay_bill;4,00\n"My ""refund""\nplease";refund;12\n"Café; thé";refund;7',  # noqa: E501
    "titles": "Intent test set,,\nExported 3 May\n\n" + CSV,
    "empty columns": 'input,,intent,order.id,,\n"Pay it, now",,pay_bill,4,,\n,,,,\n"My ""refund""\nplease",,refund,12,,\nCafé; thé,,refund,7',  # noqa: E501
    "letter case": CSV.replace("input,intent,order.id", "Input , Expected Intent,Order.ID").replace(
        "pay_bill", "PAY_BILL"
    ),
    "4.00": CSV.replace(",4\n", ",4.00\n"),
    "a header twice": CSV + "input,intent,order.id\n",
    "json lines": "\n".join(map(json.dumps, ROWS)) + "\n\n",
    "a comment": "// exported today\n" + "\n".join(map(json.dumps, ROWS)),
    "a total": CSV + "Total,,23\n",
    "full stops and wide digits": CSV.replace("pay_bill,4", "Pay_bill.,４"),
    "a json list": json.dumps(ROWS, indent=1),
    "dicts": ROWS,
    "a DataFrame": pandas.DataFrame(CLEAN, columns=["input", "intent", "order.id"]),
    "a remark in a column with no name": CSV.replace("order.id", "order.id,").replace(",12", ",12,check this"),
    "xlsx": workbook(
        [["Read me"]], [["Cases"], [], [None, "input", "intent", "order.id"], *([None, *r] for r in CLEAN)]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_cases(form):
    given = FORMS[form]
    for table in (read(given), *([read(as_typed(given, TARGETS))] if isinstance(given, bytes) else [])):
        assert [case.input for case in table.cases] == [text for text, _, _ in CLEAN]
        for case, (_, intent, number) in zip(table.cases, CLEAN, strict=True):
            assert scoring.option_meant(case.expected["intent"], ["pay_bill", "refund"]) == intent
            assert scoring.key(case.expected["order.id"]) == scoring.key(number) and not case.impossible


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("", "no cases"),
        ("input,intent\n", "no cases"),
        ("input,intnet\na,refund", "'intnet' names no field of the reply. Did you mean intent?"),
        ("input,topic\na,refund", "'topic' names no field"),
        ("input,intent\nPay it, now,pay_bill", "Row 2 has more cells"),
        ('input,intent\na,refund\n"b,refund\nc,refund', "Row 3 has a quote that is not closed"),
        ("input,intent,Intent\na,refund,refund", "Two columns"),
        ("input,intent\n,refund", "Row 2 has no input"),
        ("a,refund,3\nb,refund,4", "3 columns and no header"),
        ('{"input": "a"}\n{"input": "b"', "Line 2"),
        ([{"intent": "refund"}], "No column is called input"),
        ([3], "Case 1 must be like"),
        ({"input": "a"}, "must be a list"),
        ([{"input": "a"}] * 101, "limit here is 100"),
        (workbook([["input", "order.id"], ["a", "=1+2"]]), "Row 2 has a formula with no value"),
        (b"PK\x03\x04 broken", "not an .xlsx workbook"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
    ],
)
def test_what_is_unclear_is_named(given, cause):
    with pytest.raises(InputError) as error:
        read(given)
    assert cause in str(error.value)


def test_values_that_cannot_come_are_flagged():
    table = read("input,intent,order.id\na,cancel,4\nb,refund,0\nc,,x1\nd,Refund,4.0")
    assert [sorted(case.impossible) for case in table.cases] == [["intent"], ["order.id"], ["order.id"], []]
    assert "intent of row 2: 'cancel'" in table.notes[0] and "intent" not in table.cases[2].expected
    regex = Targets(Constraint(kind="regex", source=r" [A-Z]\d+"))
    assert [bool(case.impossible) for case in read("input,code\na,b12\nb,12", regex).cases] == [False, True]


def test_a_table_with_no_header_or_no_labels():
    assert [c.expected["intent"] for c in read("a\trefund\nb\tpay_bill").cases] == ["refund", "pay_bill"]
    assert [case.input for case in read("Frage;Antwort\na;refund\nb;pay_bill").cases] == ["a", "b"]
    assert [case.input for case in read("input\nHello, you\nWell; no").cases] == ["Hello, you", "Well; no"]
    assert [case.input for case in read('"Hi" he said\nOne, two\nThree\nFour').cases][:2] == [
        '"Hi" he said',
        "One, two",
    ]
    assert read([{"id": 1, "input": "a", "intent": None, "note": None}]).cases[0].expected == {"note": None}


@pytest.mark.parametrize(
    "text",
    [
        "Text\nTicket,kind\nHow?,question\nBad,complaint",
        "| input | kind |\n|---|:--:|\n| How? | question |\n| Bad | complaint |",
        "Ticket,Category\nHow?,question\nBad,complaint\nMeh,neutral",
        "How?,question\nBad,complaint",
        "Comment,Kind\nHow?,question\nBad,complaint",
    ],
)
def test_headers_that_are_hard_to_tell_from_cases(text):
    cases = read(text, Targets(Constraint(source={"properties": {"kind": {"enum": ["question", "complaint"]}}}))).cases
    assert [(case.input, case.expected["kind"]) for case in cases[:2]] == [("How?", "question"), ("Bad", "complaint")]


def test_the_page_takes_the_sheet_that_names_the_fields_and_says_so():
    book = workbook(
        [["Question", "Answer"], ["What is this?", "A test"]], [["input", "intent", "note"], ["a", "refund"]]
    )
    upload = {"file": base64.b64encode(book).decode(), "constraint": {"source": SCHEMA}}
    assert read_table(None, upload).text.startswith("From the sheet Sheet2\ninput\tintent")


def test_a_workbooks_dates_and_booleans():
    schema = {"properties": {"on": {"type": "string", "format": "date"}, "ok": {"type": "boolean"}}, "type": "object"}
    book = workbook([["input", "on", "ok"], [5, datetime.datetime(2024, 5, 3), True]])
    [case] = read(book, Targets(Constraint(source=schema))).cases
    assert (case.input, case.expected, case.impossible) == ("5", {"on": "2024-05-03", "ok": "true"}, set())


@pytest.mark.parametrize(
    "text",
    [
        "2 + 2 => 4\n1, 2 => 3",
        "question => answer\n2 + 2 => 4.00\n1, 2 => 3",
        "2 + 2\t4\t\n1, 2\t3\t",
        "Sums\n\nQuestion;Answer\n2 + 2;4,0\n1, 2;3",
        'input,expected,\n2 + 2,4,\n"1, 2",3,',
        '{"prompt": "2 + 2", "expected": 4}\n1, 2 => 3',
    ],
)
def test_compare_reads_its_questions_the_same_way(text):
    cases = read_questions(text, "").cases
    assert [(case.input, scoring.key(case.expected["answer"])) for case in cases] == [("2 + 2", 4), ("1, 2", 3)]


@pytest.mark.parametrize(
    ("expected", "got", "right"),
    [
        ("4.00", 4, True),
        ("1,234.50", 1234.5, True),
        (" New  York", "new york", True),
        ("TRUE", True, True),
        ("a; B", ["a", "b"], True),
        ('["a"]', ["a"], True),
        ("007", "7", False),
        ("1", True, False),
        ("b, a", ["a", "b"], False),
        ("4.01", 4, False),
    ],
)
def test_the_scorer(expected, got, right):
    one, other = scoring.keys(expected, got)
    assert (one == other) is right


def test_options_that_differ_only_in_case_stay_apart():
    assert [scoring.option_meant(text, ["us", "US", " No."]) for text in ("US", "us", "no")] == ["US", "us", " No."]


@pytest.mark.parametrize("written", ["1 234,5", "1\u202f234.50", "1'234.5", "1.234,5"])
def test_thousands_as_other_countries_write_them(written):
    assert scoring.key(written) == scoring.key(1234.5)
