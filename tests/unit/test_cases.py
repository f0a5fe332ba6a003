"""A table as people really save it gives the clean table's cases, or a message that names the cause."""

import base64
import datetime
import io
import json
import re

import numpy
import openpyxl
import pandas
import pytest

from playground.analysis.cases import scoring
from playground.analysis.cases.columns import Choice
from playground.analysis.cases.reading import as_typed, read_cases
from playground.analysis.cases.scoring import FieldType
from playground.analysis.cases.targets import Targets
from playground.analysis.compare.answers import read_questions
from playground.base.errors import InputError
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario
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
            assert case.expected == {"intent": intent, "order.id": number} and not case.impossible


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("", "no cases"),
        ("input,intent\n", "no cases"),
        ("input,intnet,note\na,refnud,x", "'intnet' may hold the labels of intent"),
        ("input,topic,sent\na,refund,May", "'topic' may hold the labels of intent"),
        ("text,intent,answer\na,refund,pay_bill", "could each be intent"),
        ("input,intent\nPay it, now,pay_bill", "Row 2 has more cells"),
        ('input,intent\na,refund\n"b,refund\nc,refund', "Row 3 has a quote that is not closed"),
        ("input,intent,Intent\na,refund,refund", "Two columns"),
        ("input,intent\n,refund", "Row 2 has no input"),
        ("a,refund,3\nb,refund,4", "If the first row is a case"),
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
    table = read("input,intent,order.id\na,cancel,4\nb,refund,0\nc,,-1\nd,Refund,4.0")
    assert [sorted(case.impossible) for case in table.cases] == [["intent"], ["order.id"], ["order.id"], []]
    assert "intent of row 2: 'cancel'" in table.notes[1]
    regex = Targets(Constraint(kind="regex", source=r" [A-Z]\d+"))
    assert [bool(case.impossible) for case in read("input,code\na,b12\nb,12\nc,C3", regex).cases] == [
        False,
        True,
        False,
    ]


def test_a_table_with_no_header_or_no_labels():
    assert [c.expected["intent"] for c in read("a\trefund\nb\tpay_bill").cases] == ["refund", "pay_bill"]
    assert [case.input for case in read("input\nHello, you\nWell; no").cases] == ["Hello, you", "Well; no"]
    assert [case.input for case in read('"Hi" he said\nOne, two\nThree\nFour').cases][:2] == [
        '"Hi" he said',
        "One, two",
    ]
    assert column_of(TEXT, None, "a") == ["no label", "a"] and column_of({"enum": ["a", None]}, None) == [None]


@pytest.mark.parametrize(
    "text",
    [
        "Text\nTicket,kind\nHow?,question\nBad,complaint",
        "| input | kind |\n|---|:--:|\n| How? | question |\n| Bad | complaint |",
        "Text,Category\nHow?,question\nBad,complaint\nMeh,neutral",
        "How?,question\nBad,complaint",
        "Message,Assigned kind\nHow?,question\nBad,complaint",
        "Comment,Kind\nHow?,question\nBad,complaint",
    ],
)
def test_headers_that_are_hard_to_tell_from_cases(text):
    cases = read(text, Targets(Constraint(source={"properties": {"kind": {"enum": ["question", "complaint"]}}}))).cases
    assert [(case.input, case.expected["kind"]) for case in cases[:2]] == [("How?", "question"), ("Bad", "complaint")]


@pytest.mark.parametrize(
    "first_row", ["refund,biling", "no,biling", "Frage,Antwort", "Ticket,Category", "Customer message,Assigned kind"]
)
def test_a_first_row_of_unknown_words_may_be_a_case_so_the_user_is_asked(first_row):
    text = f"{first_row}\na,refund\nb,pay_bill"
    with pytest.raises(InputError, match="If the first row is a case"):
        read(text)
    choice = Choice(dict(zip(["input", "intent"], first_row.split(","), strict=True)))
    cases = read_cases(text, TARGETS, 100, choice=choice).cases
    assert [(case.input, case.expected["intent"]) for case in cases] == [("a", "refund"), ("b", "pay_bill")]
    assert [case.impossible for case in read(f"input,intent\n{text}").cases] == [{"intent"}, set(), set()]


def test_whole_replies_beside_a_fields_own_column_are_asked_about():
    rows = [{"input": "a", "intent": "refund", "expected": '{"intent": "pay_bill"}'}]
    with pytest.raises(InputError, match="holds whole replies"):
        read(rows)
    for column, label in (("intent", "refund"), ("", "pay_bill")):
        assert read_cases(rows, TARGETS, 100, choice=Choice({"intent": column})).cases[0].expected["intent"] == label


def test_the_page_takes_the_sheet_that_names_the_fields_and_says_so():
    book = workbook(
        [["Question", "Answer"], ["What is this?", "A test"]], [["input", "intent", "note"], ["a", "refund"]]
    )
    upload = {"file": base64.b64encode(book).decode(), "constraint": {"source": SCHEMA}}
    assert read_table(None, upload).text.startswith("Of the workbook's sheets, 'Sheet2' was read.\ninput\tintent")


def column_of(field, *cells):
    """The labels that these cells give, in a field with that schema."""
    targets = Targets(Constraint(source={"type": "object", "properties": {"x": field}, "required": ["x"]}))
    rows = cells[0] if isinstance(cells[0], bytes) else [{"input": "a", "x": cell} for cell in cells]
    return [case.expected.get("x", "no label") for case in read(rows, targets).cases]


DATE, TIME = ({"type": "string", "format": name} for name in ("date", "time"))
NUMBER, TEXT = {"type": "number"}, {"type": "string"}


@pytest.mark.parametrize(
    ("field", "cells", "labels"),
    [
        (DATE, ["3/4/2025", "3/25/2025"], ["2025-03-04", "2025-03-25"]),
        (DATE, ["3/4/2025", "25/3/2025"], ["2025-04-03", "2025-03-25"]),
        (DATE, ["4 March 2025", numpy.datetime64("2025-03-04"), pandas.NaT], ["2025-03-04", "2025-03-04", "no label"]),
        (DATE, ["4.3.2025", "25.3.2025", "3/25/2025"], ["2025-03-04", "2025-03-25", "2025-03-25"]),
        (TIME, ["14:30 GMT+1"], ["14:30:00+01:00"]),
        ({"type": ["string", "null"]}, ["Nan", "NaN", "[1]"], ["Nan", None, "[1]"]),
        (TIME, ["2:30 PM", datetime.time(9, 5)], ["14:30:00", "09:05:00"]),
        (NUMBER, ["$1,250.50", "(4.00)", "29 €", numpy.float32(0.5)], [1250.5, -4, 29, 0.5]),
        (NUMBER, ["1.250", "3,5"], [1250, 3.5]),
        ({"type": "boolean"}, ["VRAI", "no", numpy.True_, 0], [True, False, True, False]),
        (TEXT, ["1.10", "007", "None"], ["1.10", "007", "None"]),
        ({"type": "array", "items": TEXT}, ["['a', 'b']", "a; b", '["a"]', "[]"], [["a", "b"], ["a", "b"], ["a"], []]),
    ],
)
def test_a_label_is_a_value_of_its_fields_type(field, cells, labels):
    assert column_of(field, *cells) == labels


@pytest.mark.parametrize(
    ("field", "cells"),
    [(DATE, ["25-03-04", "25-03-28"]), (DATE, ["4.3.2025", "3/25/2025"]), (TIME, ["2 PM CST"]), (NUMBER, ["12%"])],
)
def test_a_label_with_two_readings_is_not_guessed(field, cells):
    with pytest.raises(InputError, match="Row 1, x"):
        column_of(field, *cells)


def test_every_row_that_cannot_be_read_is_named():
    with pytest.raises(InputError) as error:
        column_of(DATE, "3/4/2025", "2025-01-02", "soon", "March")
    assert re.findall(r"Row (\d)", str(error.value)) == ["1", "3", "4"]
    assert "could be 2025-03-04 or 2025-04-03" in str(error.value)


@pytest.mark.parametrize(
    ("field", "value", "number_format", "label"),
    [
        (TEXT, 1.1, "0.00", "1.10"),
        (TEXT, 1234.5, '"$"#,##0.00', "$1,234.50"),
        (TEXT, datetime.datetime(2024, 5, 3), "d mmm yyyy", "3 May 2024"),
        (DATE, datetime.datetime(2024, 5, 3), "dd/mm/yyyy", "2024-05-03"),
        (NUMBER, 1.2504, "0.000", 1.25),
    ],
)
def test_a_workbooks_cell_is_what_it_shows(field, value, number_format, label):
    book = openpyxl.Workbook()
    book.active.append(["input", "x"])
    book.active.append(["a", value])
    book.active["B2"].number_format = number_format
    book.save(output := io.BytesIO())
    assert column_of(field, output.getvalue()) == [label]


def test_a_blank_is_null_only_in_a_labelled_row():
    table = read("input,intent,note\na,refund,\nb,,")
    assert [case.expected for case in table.cases] == [{"intent": "refund", "note": None}, {}]
    assert "a blank cell is null" in table.notes[0] and "not scored (1)" in table.notes[1]


def test_nothing_is_dropped_silently():
    assert [case.input for case in read("input,intent\na,refund\nb,refund\nTotal,pay_bill").cases][-1] == "Total"
    assert "Row 6 is a total" in read(CSV + "x,refund,1\nTotal,,24\n").notes[0]
    wide = workbook([[*(f"c{n}" for n in range(300)), "input", "intent"], [*range(300), "a", "refund"]])
    assert read(wide).cases[0].expected == {"intent": "refund"}
    tall = workbook([["input", "intent"], ["a", "refund"], *[[]] * 61_000, ["b", "refund"]])
    assert [case.row for case in read(tall).cases] == [2, 61_003]
    unlabelled = read("id,input,sent\n1,a,Monday")
    assert not unlabelled.fields and "sent" in unlabelled.notes[0]
    others = [
        '{"question": "a", "intent": "refund", "docs": [{"text": "d"}, {"text": "e"}]}',
        '{"text": ["a"], "intent": ["refund"]}',
        pandas.DataFrame({"input": ["a"], "intent": ["refund"]}).set_index("intent"),
        [{"prompt": "a", "completion": '```json\n{"intent": "refund"}\n```'}],
    ]
    for given in others:
        assert [(case.input, case.expected) for case in read(given).cases] == [("a", {"intent": "refund"})]
    assert read("| input | intent |\n|--|--|\n| a \\| b | refund |").cases[0].input == "a | b"
    with pytest.raises(InputError, match="If the first row is a case"):
        read("France,Paris\nItaly,Rome", Targets(None))
    with pytest.raises(InputError, match="If the first row is a case"):
        read("I was charged twice,no such intent\ncrash,refund")
    assert [case.input for case in read("Not yet labelled,\na,refund\nb,refund").cases] == [
        "Not yet labelled",
        "a",
        "b",
    ]
    any_object = Targets(Constraint(source={"type": "object"}))
    assert read("text,city,id\nin Rome,Rome,1", any_object).cases[0].expected == {"city": "Rome"}
    assert [case.input for case in read("Q,A\na,refund").cases] == ["a"]


def test_a_label_never_reaches_the_prompt():
    [case] = read('Pay it => {"intent": "pay_bill"}').cases
    assert (case.input, case.expected["intent"]) == ("Pay it", "pay_bill")
    turns = [{"role": "user", "content": "Pay it"}, {"role": "assistant", "content": "pay_bill"}]
    assert [case.input for case in read([{"input": {"messages": turns}}]).cases] == ["Pay it"]
    for hidden in ("input\nPay it => pay_bill", ["Pay it => pay_bill"], [{"input": {"a": "Pay", "intent": "refund"}}]):
        with pytest.raises(InputError, match=r"a label|a field of the reply"):
            read(hidden)
    for name in ("label", "intent"):
        with pytest.raises(InputError, match="labels"):
            read_cases(f"body,{name}\na,refund", TARGETS, 100, ["body", name])
    with pytest.raises(InputError, match="cannot be both"):
        read_cases(CSV, TARGETS, 100, choice=Choice({"input": "intent", "intent": "intent"}))


def test_a_choice_that_no_longer_fits_is_an_error_unless_the_page_only_remembered_it():
    for columns, cause in [({"intent": "truth"}, "no column 'truth'"), ({"team": "intent"}, "no placeholder")]:
        with pytest.raises(InputError, match=cause):
            read_cases(CSV, TARGETS, 100, choice=Choice(columns))
        assert read_cases(CSV, TARGETS, 100, choice=Choice(columns, is_remembered=True)) == read(CSV)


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
    cases = read_questions(text, "", [Scenario(prompt="{input}")]).cases
    assert [(case.input, scoring.key(case.expected["answer"], ANY)) for case in cases] == [("2 + 2", 4), ("1, 2", 3)]


ANY, STRING = FieldType(), FieldType(("string",))
TAGS = FieldType(("array",), item=FieldType(("string",), options=("a", "b")))


@pytest.mark.parametrize(
    ("label", "value", "kind", "right"),
    [
        ("4.00", 4, ANY, True),
        ("1,234.50", 1234.5, ANY, True),
        ("Paris", " Paris.", ANY, True),
        ("a; B", ["a", "b"], ANY, True),
        ('["Paris", "Lutetia"]', "Lutetia", ANY, True),
        (1250.5, "1250.50", FieldType(("number", "string")), True),
        ("007", "7", ANY, False),
        ("4.01", 4, ANY, False),
        (" New  York", "new york", STRING, True),
        ("1.10", "1.1", STRING, False),
        (1, True, FieldType(("number", "boolean")), False),
        (["b", "a"], ["a", "b"], TAGS, True),
        (["a"], ["a", "b"], TAGS, False),
        (["b", "a"], ["a", "b"], FieldType(("array",), item=STRING), False),
        ("14:30:00", "14:30:00Z", FieldType(("string",), format="time"), True),
    ],
)
def test_the_scorer(label, value, kind, right):
    assert scoring.is_right(label, value, kind) is right


def test_options_that_differ_only_in_case_stay_apart():
    assert [scoring.option_for(text, ["us", "US", " No."]) for text in ("US", "us", "no")] == [["US"], ["us"], [" No."]]


@pytest.mark.parametrize("written", ["1 234,5", "1\u202f234.50", "1'234.5", "1.234,5"])
def test_thousands_as_other_countries_write_them(written):
    assert column_of(NUMBER, written) == [1234.5]
