"""What is known of one case's reply: its values and, if it was run here, what the mask did to it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playground.base.tokens import Tokens
from playground.constraints.closed_fields import REPLY, Closed, field_name, writes_json
from playground.constraints.json_source import Pointer, spans_in
from playground.constraints.language import language_of
from playground.constraints.source import Constraint
from playground.engine.recording.confidence import Place
from playground.engine.scores import Scores


@dataclass
class ObservedField:
    """One field of one reply."""

    position: int  # of the token at which the mask kept least; in a closed field, among those that chose
    kept: float
    wanted: str | None = None  # what the model would have written, where the mask forbade it
    closed: Closed | None = None
    taken: int | None = None  # the option that the reply has
    ruled_out_at: list[int] = field(default_factory=list)  # for each other option, the position of the token that did
    log_probabilities: Scores | None = None  # of the whole options
    are_bounds: bool = False  # some of those are only lower bounds, so they give no shares
    kept_bounds: tuple[float, float] | None = None  # at an endpoint, where `kept` is the lower, or else 0


@dataclass
class ObservedReply:
    """One case's reply, with what was observed in each of its fields."""

    text: str
    tokens: Tokens
    finished: bool
    valid: bool | None
    values: dict[str, Any]
    positions: int = 0  # what the run would cost by itself, prompt included
    inspection_positions: int = 0  # what inspecting it cost
    requests: int = 0  # to an endpoint; such a reply has no `tokens`
    observed_fields: dict[str, ObservedField] = field(default_factory=dict)
    words: list[ObservedField] = field(default_factory=list)  # a grammar's closed words, which have no names
    round_ends: list[int] = field(default_factory=list)  # the reply's length after each, if a round weighed options
    confidences: dict[str, float] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    offsets: list[int] = field(default_factory=list)  # where each token starts, in the reply's bytes
    wants_a_space: bool = False  # the model's favourite start of the answer has one
    objection: str | None = None  # why a logged reply is invalid
    error: str | None = None  # why the case could not be run

    @property
    def is_usable(self) -> bool:
        """Otherwise a program could not read it, and every field is wrong."""
        return self.valid is not False and not self.error


def failed_reply(error: str, constraint: Constraint | None) -> ObservedReply:
    return ObservedReply("", (), False, False if constraint else None, {}, error=error)


def logged_reply(text: str, constraint: Constraint | None) -> ObservedReply:
    """A schema is judged by jsonschema alone, since another server lays out its JSON in its own way."""
    if not constraint:
        return ObservedReply(text, (), True, None, field_values(text, None))
    language = language_of(constraint)
    if review := language.judged(text.encode()):
        answer = (text.partition(constraint.after)[2] if constraint.after else text).strip()
        valid = not review.objection and (constraint.fence or not answer.startswith("```"))
        answer = answer.partition("\n")[2].removesuffix("```") if answer.startswith("```") else answer
    else:  # a cell has lost the spaces around it
        whole = next((one for one in (text, f" {text}", f"{text}\n") if language.is_valid(one.encode())), None)
        valid, answer = whole is not None, (language.answer((whole or text).encode()) or b"").decode()
    return ObservedReply(
        text, (), True, valid, field_values(answer, constraint), objection=review.objection if review else None
    )


def field_values(answer: str, constraint: Constraint | None) -> dict[str, Any]:
    is_json = writes_json(constraint) if constraint else answer.lstrip().startswith(("{", "["))
    return {REPLY: answer} | (_json_values(answer) if is_json else {})


def _json_values(text: str) -> dict[str, Any]:
    """By path, each value that is whole, even where the text was cut off after it."""
    spans: dict[Pointer, tuple[int, int]] = {}
    with suppress(LookupError, ValueError):
        spans = spans_in(text)
    values = {}
    for pointer, (start, end) in spans.items():
        with suppress(ValueError, RecursionError):
            is_member = bool(pointer) and isinstance(pointer[-1], str)
            value = json.loads(f"{{{text[start:end]}}}" if is_member else text[start:end], strict=False)
            if not (pointer and end == len(text) and text[-1].isdigit()):  # a number may have been going on
                values[field_name(pointer)] = value[pointer[-1]] if is_member else value
    return values
