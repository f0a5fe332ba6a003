"""The audit's report: the result of `playground.audit`. docs/audit.md describes each field."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, JsonValue

from playground.base.validation import Record, Version
from playground.formats.display import ABRIDGED, Displayable, short_repr
from playground.formats.scenario import Scenario

Cause = Literal[
    "invalid", "cut_off", "missing_option", "invented", "left_out", "nearly_right", "first_token", "favoured",
    "sure_and_wrong", "too_few", "none", "unclear",
]  # fmt: skip
DEFAULT_MAX_ERROR = 0.1


class Answer(Record):
    """One field of one case."""

    value: JsonValue
    present: bool  # the reply has the key; an optional one that is left out counts as null
    expected: JsonValue = None
    right: bool | None = None  # None with no expected value
    impossible: bool = False  # the constraint cannot produce the expected value
    options: dict[str, float] | None = None
    kept_mass: float | None = None
    kept_mass_bounds: tuple[float, float] | None = None
    confidence: float | None = None
    wanted: str | None = None
    position: int | None = None  # of the token that decided it


class AuditedCase(Record):
    row: int
    input: str
    inputs: dict[str, str] = Field(default_factory=dict)  # by placeholder, if that is not just `input`
    text: str
    token_ids: list[int]
    valid: bool | None
    error: str | None = None  # why it could not be run
    fields: dict[str, Answer]

    def by_placeholder(self) -> dict[str, str]:
        return self.inputs or {"input": self.input}


class Wanted(Record):
    text: str
    share: float  # of the cases


class Verdict(Record):
    kind: Cause
    text: str


class Share(Record):
    accuracy: float
    interval: tuple[float, float]  # 95%


class Trust(Record):
    threshold: float  # trust an answer whose confidence is at least this
    coverage: float  # the share of the answers that are trusted
    error: float  # among those


class OptionScore(Record):
    precision: float | None  # None if the option never came
    recall: float | None  # or was never expected
    expected: int


class Score(Record):
    labelled: int
    accuracy: float | None
    interval: tuple[float, float] | None  # 95%
    kept_mass: float | None  # None for replies that were logged, or are an endpoint's
    kept_mass_bounds: tuple[float, float] | None = None  # for an endpoint's
    trust: Trust | None = None
    labels_needed: int | None = None  # about how many more would give a threshold, if any number would
    by_option: dict[str, OptionScore] = Field(default_factory=dict)  # for a list of options


class FieldReport(Score):
    options: list[str]  # none unless it is closed
    confusion: dict[str, dict[str, int]]  # by expected value, then by the value that came
    counts: dict[str, int]  # by the value that came
    wanted: list[Wanted]
    verdict: Verdict
    yardstick: Share | None = None  # a plain text classifier on the same folds


class FieldChange(Score):
    fixed: list[int]  # places in `cases`, as in the next two
    broken: list[int]
    changed: list[int]
    added: list[str] = Field(default_factory=list)  # options that the field did not have
    values: list[JsonValue]  # by case, as are the next two
    right: list[bool | None] = Field(default_factory=list)
    confidences: list[float | None] = Field(default_factory=list)


class TriedFix(Record):
    name: str
    label: str
    scenario: Scenario
    request: dict[str, JsonValue] | None  # where one can do all that the scenario does
    server: str | None = None  # the one that the request is for
    held_out: bool  # it is fitted, so each case was run with a fit to the other cases
    fields: dict[str, FieldChange]
    texts: list[str]
    valid: float | None
    records: float | None = None
    records_interval: tuple[float, float] | None = None
    made_valid: list[int] = Field(default_factory=list)  # places in `cases`
    made_invalid: list[int] = Field(default_factory=list)
    positions: int
    cost: float  # its positions over the scenario's own
    requests: float | None = None  # to an endpoint, for each case
    p_value: float | None = None  # that it does no better, allowing for how many fixes were tried
    supported: bool = False

    def __repr__(self) -> str:
        figures = {"valid": self.valid, "records": self.records, "cost": self.cost, "p_value": self.p_value}
        return short_repr("TriedFix", name=self.name, **figures, supported=self.supported)

    __str__ = __repr__


class Audit(Displayable, Record):
    holds_a_past_run: ClassVar[bool] = True

    version: Version = 1
    scenario: Scenario
    positions: int  # asked of the model in all, prompts included, whatever was cached
    requests: int | None = None  # sent to an endpoint; None if the scenario's model is local
    valid: float | None  # the share of the replies
    records: float | None = None  # the share of the labelled cases that are valid and right in every field
    records_interval: tuple[float, float] | None = None
    max_error: float = DEFAULT_MAX_ERROR
    fields: dict[str, FieldReport]
    cases: Annotated[list[AuditedCase], ABRIDGED]
    fixes: list[TriedFix]
    skipped: dict[str, str]  # why each other fix does not apply
    recommended: str | None
    recommended_request: str | None = None
    conclusion: str
    notes: list[str]  # on how the scenario and the cases were read
    findings: list[str]  # further notes, on what only the run showed

    def fix(self, name: str | None) -> TriedFix | None:
        return next((fix for fix in self.fixes if fix.name == name), None)

    def __repr__(self) -> str:
        figures = {"valid": self.valid, "records": self.records, "recommended": self.recommended}
        notes = len(self.notes + self.findings) or None
        return short_repr("Audit", cases=len(self.cases), fields=list(self.fields), **figures, notes=notes)
