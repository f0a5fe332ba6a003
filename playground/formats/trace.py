"""A trace is the record of a run. It holds all that the views draw, so it replays without the model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, computed_field

from playground.base.errors import InputError
from playground.base.tokens import Token
from playground.base.validation import Record, Version, brief
from playground.constraints.runaway import Runaway
from playground.formats.detection import Detection
from playground.formats.display import ABRIDGED, Displayable, short_repr
from playground.formats.scenario import Scenario

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

Finish = Literal["eos", "stop", "length", "dead_end"]
Chooser = Literal["sampler", "visitor", "grammar", "earlier"]  # earlier: by other settings, or another strategy


class Candidate(Token):
    """One token at one position."""

    rank: int  # in the model's own order, from 1
    probability: float  # the model's own
    after: float  # after the chain; at temperature 0, in the distribution that entered that stage
    removed_by: str | None
    allowed: bool  # by the mask, whichever stage removed it first


class Stage(Record):
    name: str
    kept: int
    kept_mass: float  # the model's own probability of the tokens still alive


class Others(Record):
    """The totals for the tokens of a position that are not listed."""

    count: int
    probability: float
    left: int  # how many of them the chain left
    after: float


class Position(Record):
    """The next-token distribution at one place in a reply, and what each stage did to it."""

    stages: list[Stage]
    candidates: list[Candidate]  # the model's top tokens, the top survivors and the chosen one, by rank
    vocabulary_size: int
    mask_kept: int  # what the mask would keep by itself, wherever it stands in the chain
    mask_mass: float
    after_kept: int  # how many tokens share the `after` distribution
    rest_probability: float  # of all the tokens that are not candidates
    rest_after: float

    def candidate(self, token_id: int) -> Candidate:
        return next(candidate for candidate in self.candidates if candidate.token_id == token_id)

    def others(self, listed: Sequence[Candidate]) -> Others:
        ids = {candidate.token_id for candidate in listed}
        unlisted = [candidate for candidate in self.candidates if candidate.token_id not in ids]
        return Others(
            count=self.vocabulary_size - len(listed),
            probability=min(1, self.rest_probability + sum(candidate.probability for candidate in unlisted)),
            left=self.after_kept - sum(candidate.after > 0 for candidate in listed),
            after=min(1, self.rest_after + sum(candidate.after for candidate in unlisted)),
        )


class Step(Position):
    token_id: int
    logprob: float  # the model's own
    by: Chooser
    jumped: bool = False  # appended by jump-forward, without asking the model
    real_choice: bool  # the constraint offered other text here, whitespace aside
    begun: str  # the part of a word that the reply ended in before this token
    settles: str  # the word that this token commits the reply to, if the constraint forces its rest
    field: str | None = None  # of a JSON reply, the path of the value that this token is part of; "" is the whole

    @computed_field  # type: ignore[prop-decorator]
    @property
    def trap(self) -> bool:
        """The mask removed the model's favourite and most of its probability, where the text was still open."""
        wanted = self.candidates[0]
        if not self.real_choice or wanted.allowed or self.mask_mass >= 0.5:
            return False
        chosen = self.chosen.data.decode(errors="replace")
        return not (wanted.data.isspace() and chosen.isascii() and not any(map(str.isalnum, chosen)))  # only layout

    @property
    def chosen(self) -> Candidate:
        return self.candidate(self.token_id)

    @property
    def favourite(self) -> Candidate:
        return self.candidates[0]

    def __repr__(self) -> str:
        return step_repr(self.chosen, self.chosen.probability, self.by, self.trap)

    __str__ = __repr__

    def lead_over(self, rival: Candidate) -> float:
        """How far the chosen token is ahead of a rival after the chain, in logits."""
        return math.log(self.chosen.after / rival.after)


def step_repr(chosen: Token, probability: float | None, by: str, trap: bool | None) -> str:
    text = chosen.data.decode(errors="backslashreplace")
    return short_repr("Step", token=text, probability=probability, by=by, trap=trap or None)


class BeamCandidate(Token):
    parent: int  # its index among the beams that the previous round kept
    step_score: float
    total: float
    fate: Literal["kept", "pruned", "finished"]
    duplicate: bool  # a better candidate of this round spells the same text
    offset: float = 0.0  # added to the total when they are ranked: noise, or less the diversity penalties so far
    group: int | None = None  # of diverse beams, from 0
    penalty: float = 0.0  # the diversity penalty of this token
    pushed_out: bool = False  # but for that penalty, it would be among its group's best

    @property
    def score(self) -> float:
        return self.total + self.offset


class Hypothesis(Record):
    """A finished beam, or one of best-of-N's samples."""

    text: str
    score: float  # what it is ranked by
    total: float  # its log-probability; a beam's is after the stages that it went through
    token_ids: list[int]
    finish: Finish
    duplicate: bool = False  # a better beam has the same text
    passed: bool | None = None  # by best-of-N's validator
    answer: str | None = None  # what it voted for, or what MBR compared
    utilities: list[float] | None = None  # MBR's, against each sample in turn
    group: int | None = None  # of diverse beams, from 0


class OpenedPrefix(Record):
    parent: int | None  # its index among those opened; None for the start
    token_id: int | None  # its last token
    total: float


class BestFirstSearch(Record):
    opened: list[OpenedPrefix]  # in order
    proved: bool  # the reply is the likeliest of all
    bound: float | None  # the total of the likeliest prefix left, which no reply that was not met can beat


class Drafted(Token):
    q: float  # the draft's probability, after the chain
    p: float | None  # the target's; under prompt lookup, None after the first rejection
    draw: float | None  # accepted if below p / q; None after the first rejection, and under prompt lookup
    accepted: bool


class Residual(Token):
    p: float
    q: float  # 0 for a bonus token
    share: float  # of max(0, p - q)


class Lookup(Record):
    """Where prompt lookup found its draft."""

    ngram: list[Token]  # the last tokens of the text, which it looked for
    source: int | None  # the place just after their match, in the prompt and reply together; None if there was none
    in_prompt: bool
    before: list[Token]  # a few tokens ahead of the match
    after: list[Token]  # and a few after the draft


class SpeculativeRound(Record):
    start: int  # the steps before it
    token_ids: list[int]  # what it added
    drafted: list[Drafted]
    residual: list[Residual]  # the top of the distribution that `extra` was drawn from
    extra: int | None  # the replacement for a rejected token, or the bonus token
    dead_end: bool
    lookup: Lookup | None = None


class Speculation(Record):
    rounds: list[SpeculativeRound]
    target_calls: int
    drafted: int
    checked: int
    acceptance_rate: float  # of the tokens checked
    tokens_per_target_call: float

    @classmethod
    def of(cls, rounds: Sequence[SpeculativeRound]) -> Speculation:
        drafted = [token for round_ in rounds for token in round_.drafted]
        checked = sum(min(len(one.drafted), 1 + sum(token.accepted for token in one.drafted)) for one in rounds)
        return cls(
            rounds=list(rounds),
            target_calls=len(rounds),
            drafted=len(drafted),
            checked=checked,
            acceptance_rate=sum(token.accepted for token in drafted) / (checked or 1),
            tokens_per_target_call=sum(len(round_.token_ids) for round_ in rounds) / (len(rounds) or 1),
        )


class WholeOption(Record):
    text: str
    logprob: float  # the model's own, with no end token
    share: float  # among the options
    offset: float  # subtracted by calibration
    after: float  # its share after biases, bans, penalties and the offsets


class Decision(Record):
    """A closed field, chosen among its whole options."""

    start: int  # the steps before it
    field: str  # empty for a word of a grammar
    options: list[WholeOption]
    chosen: int
    masked: int | None  # the option that the mask's best tokens lead to
    positions: int  # in the tree that scored them


class Likely(Token):
    probability: float


class HealedToken(Record):
    """What token healing did at the first position."""

    token: Token  # the one that was taken back
    extensions: int  # how many tokens start with its text
    mass: float  # the model's probability of those, once it is taken back
    before: list[Likely]  # the likeliest next tokens with no healing
    after: list[Likely]  # the likeliest extensions, with their shares of `mass`


class Ending(Record):
    valid: bool | None = None  # by the mask and, for a schema, by jsonschema too; None without a constraint
    objection: str | None = None  # jsonschema's error, if it rejects the reply
    runaway: Runaway | None = None  # what a cut-off reply could have gone on repeating
    runaway_field: str | None = None
    invented_keys: list[str] = Field(default_factory=list)  # keys that the schema neither names nor forbids


class Trace(Displayable, Ending):
    """The result of `playground.run`. docs/api.md describes each field."""

    holds_a_past_run: ClassVar[bool] = True  # so it opens without the samplers that made it
    recompute: ClassVar[Callable[[Any, Any, Any], Any]]  # `playground/__init__.py` sets it, since it needs a model
    of_an_endpoint: ClassVar[Any]  # and this subclass

    version: Version = 1
    scenario: Scenario
    prompt_tokens: list[Token]
    prefill_tokens: list[Token]
    text: str
    finish: Finish
    steps: Annotated[list[Step], ABRIDGED]
    dead_end: list[Stage] | None = None
    dead_end_position: Position | None = None
    beams: list[Hypothesis] = Field(default_factory=list)
    beam_rounds: list[list[BeamCandidate]] = Field(default_factory=list)
    samples: list[Hypothesis] = Field(default_factory=list)  # of best-of-N, best first
    search: BestFirstSearch | None = None
    speculation: Speculation | None = None
    healing: HealedToken | None = None
    watermark: Detection | None = None
    decisions: list[Decision] = Field(default_factory=list)  # lookahead's
    confidence: dict[str, float] = Field(default_factory=dict)  # by field
    notes: list[str] = Field(default_factory=list)
    model_calls: int
    positions: int
    model_passes: int

    @classmethod
    def read(cls, value: Any) -> Trace:
        is_endpoints = cls is Trace and isinstance(value, dict) and value.get("endpoint")
        trace: Trace = cls.of_an_endpoint.read(value) if is_endpoints else super().read(value)
        return trace

    def recorded_positions(self) -> list[Position]:
        """The steps, and then any dead end."""
        return [*self.steps, *filter(None, [self.dead_end_position])]

    def index_of(self, step: Any) -> int:
        """A step's place among `recorded_positions`. As in a list, -1 is the last step."""
        last = len(self.recorded_positions()) - 1
        if isinstance(step, bool) or not isinstance(step, Integral) or not -len(self.steps) <= int(step) <= last:
            allowed = f"a whole number from 0 to {last}" if last >= 0 else "one of the trace's, which has none"
            raise InputError(f"step must be {allowed}, not {brief(step)}.", "step")
        return int(step) + (len(self.steps) if int(step) < 0 else 0)

    def figure(self, step: int | slice | None = None, *, dark: bool = False) -> Figure:
        """A plotly figure of the reply along its tokens, or of a slice of them; or one step's kept and masked chart."""
        return Displayable.load_views().figure(self, step, dark)

    def distribution(self, step: int, after: str | None = None) -> DataFrame:
        """Every token of the vocabulary at one step, after the stage that is named or else the whole chain.

        It runs the model again, and raises InputError if that no longer gives what the trace recorded.
        """
        return Displayable.load_views().frame(Trace.recompute(self, step, after), None)

    def __repr__(self) -> str:
        traps, notes = sum(bool(step.trap) for step in self.steps) or None, len(self.notes) or None
        shown = {"steps": len(self.steps), "finish": self.finish, "valid": self.valid, "traps": traps, "notes": notes}
        return short_repr(type(self).__name__, text=self.text, **shown)
