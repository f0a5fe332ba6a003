"""A trace is the record of a run. It holds all that the views draw, so it replays without the model."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from playground.scenario import Scenario, StageName

Finish = Literal["eos", "length", "dead_end"]
Chooser = Literal["sampler", "visitor", "grammar"]
Runaway = Literal["whitespace", "digits", "list", "text"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def to_dict(self) -> dict[str, Any]:
        """The record as plain JSON."""
        return self.model_dump(mode="json")


class Token(Record):
    token_id: int
    hex: str  # its bytes: a token may hold only part of a character
    role: Literal["text", "end", "special"]

    @property
    def data(self) -> bytes:
        return bytes.fromhex(self.hex)


class Candidate(Token):
    """One token at one position."""

    rank: int  # in the model's own order, from 1
    probability: float  # the model's own
    after: float  # after the chain; at temperature 0, in the distribution that entered that stage
    removed_by: StageName | None
    allowed: bool  # by the mask, whichever stage removed it first


class Stage(Record):
    name: StageName
    kept: int
    kept_mass: float  # the model's own probability of the tokens still alive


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


class Step(Position):
    token_id: int
    logprob: float  # the model's own
    by: Chooser
    jumped: bool = False  # appended by jump-forward, without asking the model
    real_choice: bool  # the constraint offered other text here, whitespace aside
    begun: str  # the part of a word that the reply ended in before this token
    settles: str  # the word that this token commits the reply to, if the constraint forces its rest

    @property
    def chosen(self) -> Candidate:
        return self.candidate(self.token_id)


class BeamCandidate(Token):
    parent: int  # its place among the beams that the previous round kept
    step_score: float
    total: float
    fate: Literal["kept", "pruned", "finished"]


class Hypothesis(Record):
    text: str
    score: float  # total / length ** length_penalty
    total: float
    token_ids: list[int]
    finish: Finish


class Trace(Record):
    """The result of `playground.run`. docs/api.md describes each field."""

    version: int = 1
    scenario: Scenario
    prompt_tokens: list[Token]
    prefill_tokens: list[Token]
    text: str
    finish: Finish
    steps: list[Step]
    dead_end: list[Stage] | None = None
    dead_end_position: Position | None = None
    valid: bool | None = None  # whether the constraint accepts the reply; None without one
    runaway: Runaway | None = None  # what a cut-off reply could have gone on repeating
    beams: list[Hypothesis] = []
    beam_rounds: list[list[BeamCandidate]] = []
    notes: list[str] = []
    model_calls: int
    positions: int
    model_passes: int
