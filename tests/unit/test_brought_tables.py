"""Tables of the kinds that people bring. Each scenario's prefill is its whole reply, so the marks are known."""

import numpy as np
import pandas as pd
import pytest
from places import CASES
from toy_audit import TextModel
from toy_page import Toys

from playground import service
from playground.base.errors import InputError

MODELS = Toys(TextModel([], lambda text: {"<end>": 0.9}))
FRAMES = {
    "01": pd.DataFrame({"input": ["By 4 March", "When you can"], "due": pd.to_datetime(["2025-03-04", None])}),
    "12": pd.DataFrame({"input": ["Soup", "Porter"], "tags": [np.array(["food", "room"]), np.array(["staff"])]}),
}
MARKS = {"01": [True, None], "05": [True, True, False, False]}


def audit_of(number, **options):
    files = list((CASES / "brought").glob(f"{number}-*"))
    [scenario] = [file.read_text(encoding="utf-8") for file in files if file.name.endswith(".scenario.json")]
    tables = [file.read_bytes() for file in files if not file.name.endswith(".scenario.json")]
    scenario = service.read(MODELS, scenario)[0].replace(chat=False, history=())
    return service.audit(MODELS, scenario, tables[0] if tables else FRAMES[number], {"fixes": [], **options})


def marks(audit):
    [name] = [name for name, field in audit.fields.items() if field.labelled]
    return [case.fields[name].right for case in audit.cases]


@pytest.mark.parametrize("number", [f"{n:02}" for n in (1, 3, 4, 5, 6, 8, *range(10, 17), *range(18, 22))])
def test_each_is_scored_as_its_owner_would(number):
    assert marks(audit_of(number)) == MARKS.get(number, [True, False])


@pytest.mark.parametrize(("number", "column"), [("09", "ground_truth"), ("17", "label_text")])
def test_columns_in_doubt_are_asked_about(number, column):
    with pytest.raises(InputError, match=f"{column}.*--column team="):
        audit_of(number)
    assert marks(audit_of(number, columns={"team": column})) == [True, False]


def test_the_assistants_turn_never_reaches_the_prompt():
    assert [case.input for case in audit_of("08").cases if "billing" in case.input or "role" in case.input] == []


def test_each_placeholder_is_filled_from_its_column():
    case = audit_of("20").cases[0]
    assert list(case.inputs) == ["premise", "hypothesis"] and all(text in case.input for text in case.inputs.values())
