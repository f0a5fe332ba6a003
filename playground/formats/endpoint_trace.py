"""The trace of a server's reply. It has a local trace's keys, with null for what the server cannot tell."""

from typing import Annotated, Literal

from pydantic import Field, computed_field

from playground.base.tokens import Token
from playground.base.validation import Record
from playground.formats.display import ABRIDGED
from playground.formats.endpoint_reply import EndpointDecision, EndpointReply, Figures, ReportedStep, ReportedToken
from playground.formats.trace import Trace, step_repr


class EndpointCandidate(Token):
    token_id: int | None  # type: ignore[assignment]
    rank: int | None  # None below the top tokens
    logprob: float | None
    probability: float | None  # as the server reported it, never renormalised
    allowed: bool | None  # by our reading of the constraint
    after: None = None
    removed_by: Literal["mask"] | None = None

    @property
    def reported(self) -> ReportedToken:
        return ReportedToken(self.data, self.logprob, self.token_id, self.role)


class EndpointStep(Record):
    token_id: int | None
    logprob: float | None
    by: Literal["sampler", "grammar", "mask", "lookahead", "visitor"]  # the sampler is the server's
    figures: Figures
    chosen: EndpointCandidate
    candidates: list[EndpointCandidate]  # the top tokens by rank, and then the chosen one if it is not among them
    rest_probability: float | None  # of all the other tokens
    mask_mass_bounds: tuple[float, float] | None  # the allowed mass that was seen, and that plus the mass not seen
    real_choice: bool | None
    begun: str = ""
    settles: str = ""
    field: str | None = None
    jumped: bool = False
    mask_mass: None = None
    mask_kept: None = None
    stages: None = None
    vocabulary_size: None = None
    after_kept: None = None
    rest_after: None = None

    @property
    def favourite(self) -> EndpointCandidate | None:
        return next((one for one in self.candidates[:1] if one.rank == 1), None)

    def share_of(self, token: EndpointCandidate) -> tuple[float, float] | None:
        """Bounds on its share of what the mask keeps."""
        if token.probability is None or not token.allowed:
            return None
        if not self.mask_mass_bounds:
            return None if self.figures == "unknown" else (token.probability, token.probability)
        low, high = self.mask_mass_bounds
        return min(1, token.probability / (high or 1)), min(1, token.probability / (low or 1))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def trap(self) -> bool | None:
        """As in a local trace. None if the figures do not settle it."""
        if self.real_choice is False or (self.figures == "before_mask" and self.favourite and self.favourite.allowed):
            return False
        if not self.mask_mass_bounds or not self.favourite or self.favourite.allowed is None:
            return None
        (low, high), chosen = self.mask_mass_bounds, self.chosen.data.decode(errors="replace")
        is_layout = self.favourite.data.isspace() and chosen.isascii() and not any(map(str.isalnum, chosen))
        return False if is_layout or low >= 0.5 else True if high < 0.5 else None

    @property
    def may_be_trap(self) -> bool:
        """The mask removed the favourite, and has not been shown to keep half of the probability."""
        return self.trap is not False and bool(self.mask_mass_bounds and self.favourite)

    def __repr__(self) -> str:
        return step_repr(self.chosen, self.chosen.probability, self.by, self.trap)

    __str__ = __repr__


class EndpointTrace(Trace):
    endpoint: Literal[True] = True  # it never says which
    steps: Annotated[list[EndpointStep], ABRIDGED]  # type: ignore[assignment]
    decisions: list[EndpointDecision] = Field(default_factory=list)  # type: ignore[assignment]
    prompt_tokens: None = None  # type: ignore[assignment]
    prefill_tokens: None = None  # type: ignore[assignment]
    model_passes: None = None  # type: ignore[assignment]
    thinking: str = ""  # where the server sends that apart from the reply

    @property
    def reply(self) -> EndpointReply:
        steps = tuple(
            ReportedStep(
                step.chosen.reported,
                tuple(one.reported for one in step.candidates if one.rank),
                step.figures,
                "server" if step.by in ("sampler", "grammar") else step.by,
            )
            for step in self.steps
        )
        return EndpointReply(
            text=self.text,
            finish=self.finish,
            steps=steps,
            thinking=self.thinking,
            decisions=tuple(self.decisions),
            notes=tuple(self.notes),
            requests=self.model_calls,
            positions=self.positions,
        )
