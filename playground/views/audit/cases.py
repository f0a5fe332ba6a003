"""A table of cases as it was read, so that a misreading shows before anything runs."""

from markupsafe import Markup

from playground.analysis.cases.columns import ADD_A_HEADER, Columns
from playground.analysis.cases.reading import Case, ColumnsError, Table
from playground.analysis.cases.scoring import as_text
from playground.base import limits
from playground.base.phrases import listing
from playground.formats.scenario import PLACEHOLDER
from playground.views.inline import block, styled
from playground.views.markup import NOTHING, button, code, joined, macro, paragraph, say, table
from playground.views.text import count, shorten

_window, _menus = macro("audit.html", "window"), macro("audit.html", "menus")
_ROWS = 50


def counted(cases: Table) -> Markup:
    expected = f"expected values for {listing(cases.fields)}" if cases.fields else "no expected values"
    return paragraph(f"Read {count(len(cases.cases), 'case')}, with {expected}.")


def shown_cases(cases: Table, most: int) -> list[Case]:
    """The first ones, and among them any that are flagged."""
    flagged = [case for case in cases.cases if case.impossible][: most // 2]
    others = [case for case in cases.cases[:most] if case not in flagged][: most - len(flagged)]
    return sorted(flagged + others, key=lambda case: case.row)


def one_line(text: str, most: int) -> str:
    return shorten(text.replace("\n", " ⏎ "), most)


def expected_cell(case: Case, field: str) -> Markup:
    text = one_line(as_text(case.expected[field]), 60) if field in case.expected else "–"
    return styled(say("{value} ✕ cannot come", value=text), "bad") if field in case.impossible else Markup.escape(text)


def column_menus(columns: Columns | None) -> Markup:
    if not columns:
        return NOTHING
    inputs = [(say("{name} from", name=code(f"{{{name}}}")), name, one) for name, one in columns.inputs.items()]
    labels = [(say("Expected {name} from", name=code(name)), name, one) for name, one in columns.labels.items()]
    entries = [*inputs, *labels[: limits.AUDITED_FIELDS], (say("Logged replies from"), "", columns.replies)]
    return _menus([(*entry, entry[1] in columns.doubts) for entry in entries], columns.names + columns.groups())


def fault_in_table(error: ColumnsError) -> Markup:
    doubts = error.columns.doubts.values()
    return block(" ".join([*doubts, "Choose below.", ADD_A_HEADER]) if doubts else str(error), "warn fault")


def placement_question() -> Markup:
    after = button("After the prompt", "placeInput", "small", keepsPrompt=True)
    instead = button("In place of the prompt", "placeInput", "small", keepsPrompt=False)
    question = say(
        "Where does each input go? Write {mark} at that place in the prompt, or choose:", mark=code(PLACEHOLDER)
    )
    return block(question, "warn") + block(paragraph(after, instead))


def table_as_read(cases: Table) -> Markup:
    if not cases.cases:
        return NOTHING
    rows = [
        [
            paragraph(styled(str(case.row), "hint"), one_line(case.input, 160)),
            *(expected_cell(case, f) for f in cases.fields),
        ]
        for case in shown_cases(cases, _ROWS)
    ]
    more = say("{count} are shown.", count=len(rows)) if len(rows) < len(cases.cases) else None
    notes = joined(block(note, "warn") for note in cases.notes)
    return block(paragraph(counted(cases), more)) + notes + _window(table(["input", *cases.fields], rows, "wrap"))
