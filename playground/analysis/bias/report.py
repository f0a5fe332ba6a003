"""The bias report: the result of `playground.measure_bias`. docs/bias.md describes each field."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from playground.base.tokens import Token
from playground.base.validation import Record, Version
from playground.formats.display import ABRIDGED, Displayable, short_repr
from playground.formats.scenario import Scenario

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Precision = Literal["exact", "bounded", "estimated"]


class Outcome(Record):
    text: str  # the whole reply or, in `groups`, the group's name
    probability: dict[str, float]  # true, masked, any corrected, and each method's sample frequency
    bounds: dict[str, tuple[float, float]] | None = None
    # No longer measured, since it understated. A stored report keeps its own, and nothing shows it.
    error: dict[str, float] | None = None
    interval: dict[str, tuple[float, float]] | None = None  # 95%

    def range(self, key: str) -> tuple[float, float] | None:
        """The interval of an estimate, else the bounds; None where the figure is exact."""
        return (self.interval or {}).get(key) or (self.bounds or {}).get(key)


class Share(Token):
    """One allowed token at the deciding position."""

    probability: float  # the model's own
    masked: float  # its share under masking
    gamma: float  # the chance of a valid finish after it: reach × end
    reach: float  # the chance of getting to a complete text
    end: float  # the chance, from there, of a valid end
    rightful: float  # probability × gamma, normalised
    precision: Precision


class Deciding(Record):
    """On masking's most likely path, the first real choice of text or else that of the field grouped by."""

    path: list[int]  # after the scenario's own
    text: str  # the reply so far
    kept_mass: float
    shares: list[Share]


class OptionShare(Record):
    text: str
    masked: float
    whole: float  # the model's own probability of it, among the options
    corrected: float | None = None


class ClosedField(Record):
    """A closed field on masking's most likely path, given the text before it."""

    field: str
    path: list[int]  # after the scenario's own
    text: str  # the reply so far
    kept_mass: float
    options: list[OptionShare]


class Sway(Record):
    """A warning that an option, or a token, owes much of its true share to the end token or to layout."""

    cause: Literal["end_token", "layout"]
    text: str
    with_it: float
    without: float


class Corrected(Record):
    """How far the scenario is from the truth with its own remedies."""

    by: list[str]  # its strategy's kind, "corrector", or both
    precision: Precision
    kl: float | None  # KL(corrected ‖ true)
    total_variation: float | None


class MethodResult(Record):
    samples: int
    attempts: int
    positions: int  # asked for, whatever was cached
    training_positions: int = 0
    kl: float | None  # KL(method ‖ true) in nats; None without a sample
    curve: list[tuple[int, float]]  # (positions, kl) as it ran
    stopped: str | None  # why it fell short of the samples asked for


class BiasReport(Displayable, Record):
    holds_a_past_run: ClassVar[bool] = True

    version: Version = 1
    scenario: Scenario
    exact: bool
    precision: Precision
    outcomes: Annotated[list[Outcome], ABRIDGED]
    group_by: str | None
    groups: list[Outcome]
    valid_mass: float  # the model's own probability of a valid reply
    valid_mass_bounds: tuple[float, float]
    dead_end_mass: float  # how often masked sampling dies
    kl: float | None  # KL(masked ‖ true), over the groups if there are any
    total_variation: float | None
    prefixes: int
    probes: int
    effective_probes: float
    deciding: Deciding | None
    methods: dict[str, MethodResult]
    notes: list[str]
    # A stored report may lack these.
    fields: list[ClosedField] = Field(default_factory=list)
    sway: Sway | None = None
    corrected: Corrected | None = None
    end_token: bool = True
    positions: int = 0  # asked for in all, whatever was cached

    def figure(self, of: str = "shares", *, dark: bool = False) -> "Figure":
        """A plotly figure of the masked and true "shares", or of the "methods" as they near the truth."""
        return Displayable.load_views().figure(self, of, dark)

    def __repr__(self) -> str:
        sizes = {"outcomes": len(self.outcomes), "groups": len(self.groups) or None, "notes": len(self.notes) or None}
        figures = {"kl": self.kl, "total_variation": self.total_variation, "valid_mass": self.valid_mass}
        return short_repr("BiasReport", precision=self.precision, **figures, **sizes)
