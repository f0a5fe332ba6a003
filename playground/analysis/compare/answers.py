"""A comparison's questions, read and scored as an audit's cases are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playground.analysis.cases.prompts import as_template, placeholders_of
from playground.analysis.cases.reading import Case, ColumnsError, Table, read_cases
from playground.analysis.cases.replies import field_values
from playground.analysis.cases.scoring import FieldType, as_text, is_right, key
from playground.analysis.cases.targets import Targets
from playground.analysis.compare.runs import Result
from playground.analysis.compare.wording import ON_THE_PAGE, Wording
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.constraints.closed_fields import REPLY
from playground.constraints.language import answer_in, language_of
from playground.formats.scenario import Scenario

_NAMED_FIELDS = 6


@dataclass(frozen=True)
class Questions:
    table: Table
    field: str  # the one whose expected values are scored
    kind: FieldType

    @property
    def cases(self) -> list[Case]:
        return self.table.cases

    def asked(self, variant: Scenario, case: Case) -> Scenario:
        return as_template(variant, self.cases).with_inputs(case.inputs)

    def marks(self, variant: Scenario, runs: Sequence[Result], answers: Sequence[str]) -> list[bool]:
        """For a variant's runs, question by question. `answers` are the texts that were picked out of them."""
        constraint, each = variant.constraint, len(runs) // len(self.cases)
        is_typed, marks = self.kind.types and Targets(constraint).type_of(self.field) == self.kind, []
        for index, (run, answer) in enumerate(zip(runs, answers, strict=True)):
            label = self.cases[index // each].expected[self.field]
            if constraint and is_typed:
                value = field_values(answer_in(run.text, language_of(constraint)), constraint).get(self.field)
                right = is_right(label, value, self.kind)
            else:
                right = is_right(label, answer, FieldType())
            marks.append(right and run.valid is not False)
        return marks


def read_questions(given: Any, answer: str, variants: Sequence[Scenario], wording: Wording = ON_THE_PAGE) -> Questions:
    """`answer` is a JSON field or a /regex/. The first schema that has that field says what type the labels are."""
    if isinstance(given, str) and not given.strip():
        return Questions(Table([], [], []), "", FieldType())
    name = "answer" if answer.startswith("/") else answer or "answer"
    schemas = (Targets(variant.constraint, name) for variant in variants if name == answer)
    targets = next((one for one in schemas if one.is_json and one.type_of(name).types), Targets(None, name))
    placeholders = placeholders_of(*variants)
    try:
        table = read_cases(given, targets, limits.QUESTIONS, placeholders)
    except ColumnsError as error:
        if not error.columns.doubts:
            raise
        doubts = " ".join(error.columns.doubts.values())
        raise InputError(f"{doubts} Call the columns {', '.join(placeholders)} and expected.", "cases") from None
    if unanswered := next((case for case in table.cases if name not in case.expected), None):
        raise InputError(f"Row {unanswered.row} of the questions has no expected answer. {wording.add_the_answer}")
    for variant in variants:
        as_template(variant, table.cases)
    return Questions(table, name, targets.type_of(name))


def check_scorable(variants: Sequence[Scenario], questions: Questions, answer: str, wording: Wording) -> None:
    """A whole JSON object never equals a plain expected value, so it would score 0% however right it was."""
    expected = [case.expected[questions.field] for case in questions.cases]
    if answer or not expected or any(isinstance(key(value, FieldType()), frozenset) for value in expected):
        return
    for name, variant in zip(wording.variants, variants, strict=False):
        targets = Targets(variant.constraint)
        if _writes_an_object(targets):
            fields = f": {', '.join(targets.names[:_NAMED_FIELDS])}" if targets.names else ""
            raise InputError(
                f"Variant {name} replies with a JSON object, and the questions expect answers such as "
                f"{brief(as_text(expected[0]))}. {wording.name_the_answer} the field that holds it{fields}."
            )


def _writes_an_object(targets: Targets) -> bool:
    constraint = targets.constraint
    if not constraint or constraint.kind == "json_schema":
        return targets.type_of(REPLY).types == ("object",)
    return targets.is_json and ord("[") not in language_of(constraint).next_bytes(b"")[0]
