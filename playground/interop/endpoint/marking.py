"""Our grammar's marks on a server's tokens. It works on their bytes, so it needs no tokenizer."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise

from playground.base.errors import InputError
from playground.constraints.language import Language, language_of, last_word
from playground.constraints.source import Constraint
from playground.engine.recording.confidence import field_confidences, places_of
from playground.formats.endpoint_reply import EndpointReply, ReportedStep, ReportedSteps, ReportedToken, data_of
from playground.formats.endpoint_trace import EndpointCandidate, EndpointStep, EndpointTrace
from playground.formats.scenario import Scenario

_TRAILING = b" \t\r\n`"
_NEGLIGIBLE = -20  # a log-probability


@dataclass(frozen=True)
class Marker:
    constraint: Constraint | None  # the scenario's, in the layout that the server allows
    prefill: bytes
    start: int = 0  # the bytes of the tokens before the reply, such as a model's reasoning

    @property
    def language(self) -> Language | None:
        return language_of(self.constraint) if self.constraint else None

    def text(self, steps: ReportedSteps) -> bytes:
        return self.prefill + data_of(steps)[self.start :]

    def offsets(self, steps: ReportedSteps) -> list[int]:
        """Where each token starts in `text`, and then its end. Those before the reply are below the prefill's end."""
        return list(accumulate((len(one.token.piece) for one in steps), initial=len(self.prefill) - self.start))

    def befores(self, steps: ReportedSteps) -> list[bytes | None]:
        """For each step, the reply before it. None where the grammar has no say: outside the reply, or past a fault."""
        text, offsets = self.trimmed(steps), self.offsets(steps)
        valid = self.language.valid_length(text) if self.language else len(text)
        return [
            text[:at] if len(self.prefill) <= at <= valid and end <= len(text) else None
            for at, end in pairwise(offsets)
        ]

    def trimmed(self, steps: ReportedSteps) -> bytes:
        """The text, less any spaces or fence after a JSON value that only the server's grammar allows."""
        text, language = self.text(steps), self.language
        valid = language.valid_length(text) if language and language.compiled.is_json else len(text)
        return text if text[valid:].strip(_TRAILING) else text[:valid]

    def allows(self, before: bytes, tokens: list[ReportedToken]) -> list[bool | None]:
        """None for a special token that may be the end, or whose bytes the server did not give."""
        if not (language := self.language):
            return [True] * len(tokens)
        following, is_complete = language.next_bytes(before)

        def allowed(token: ReportedToken) -> bool | None:
            if token.role == "text":
                whole = before + token.data
                return token.data[0] in following and language.valid_length(whole) == len(whole)
            if token.role == "end":
                return is_complete
            return None if is_complete or (token.is_partial and max(following, default=0) >= 0x80) else False

        return list(map(allowed, tokens))


def as_the_server_read(scenario: Scenario, steps: ReportedSteps, text: str) -> Scenario:
    """A server may answer a prefill with a new turn, or count it as the start of its grammar."""
    if not scenario.prefill or not text:
        return scenario
    constraint, is_new_turn = scenario.constraint, text.strip().encode() in data_of(steps)
    if constraint and constraint.after and not constraint.free_tokens and scenario.prefill.endswith(constraint.after):
        bare, data = constraint.replace(after=None), text.rstrip().encode()
        constraint = bare if is_new_turn or language_of(bare).valid_length(data) == len(data) else constraint
    return scenario.replace(constraint=constraint, prefill="" if is_new_turn else scenario.prefill)


def marker_for(scenario: Scenario, steps: ReportedSteps, text: str = "") -> Marker:
    """Servers differ in the layout and the order of keys that they allow, so take the reading that gets furthest."""
    scenario = as_the_server_read(scenario, steps, text)
    data, prefill = data_of(steps), scenario.prefill.encode()
    starts = dict.fromkeys([0, max(0, data.rfind(text.removeprefix(scenario.prefill).encode()) if text else 0)])
    if not scenario.constraint:
        return Marker(None, prefill)
    best, furthest = Marker(scenario.constraint, prefill), -1
    for constraint in _layouts(scenario.constraint):
        for start in starts:
            with suppress(InputError):
                reached = start + language_of(constraint).valid_length(prefill + data[start:]) - len(prefill)
                if reached > furthest:
                    best, furthest = Marker(constraint, prefill, start), reached
            if furthest >= len(data.rstrip(_TRAILING)) and reached:
                return best
    return best


def _layouts(constraint: Constraint) -> Iterator[Constraint]:
    if constraint.kind != "json_schema":
        yield constraint
        return
    yield from (constraint, constraint.replace(fence=True))
    for keys in dict.fromkeys([constraint.object_keys, "required_first", "named"]):
        yield constraint.replace(fence=True, whitespace="free", object_keys=keys)


def shows_forbidden(marker: Marker, steps: ReportedSteps) -> bool:
    """Whether a word that no grammar would allow is among the top tokens. If so, they are from before the mask."""
    for step, before in zip(steps, marker.befores(steps), strict=True):
        cursor = marker.language.cursor(before) if marker.language and before is not None else None
        if before is not None and not (cursor and cursor.value is None):  # another order of keys may be allowed
            words = [one for one in step.top if one.piece.strip()[:1].isalnum() and (one.logprob or 0) > _NEGLIGIBLE]
            if False in marker.allows(before, words):
                return True
    return False


def explained(scenario: Scenario, reply: EndpointReply, marker: Marker | None = None) -> EndpointTrace:
    marker = marker or marker_for(scenario, reply.steps, reply.text)
    steps = [_step(marker, *pair) for pair in zip(reply.steps, marker.befores(reply.steps), strict=True)]
    valid, objection, notes = None, None, list(reply.notes)
    if constraint := as_the_server_read(scenario, reply.steps, reply.text).constraint:
        language, data = language_of(constraint), reply.text.encode()
        if review := language.judged(data):
            is_fenced = not constraint.fence and data.lstrip().startswith(b"```")
            objection = review.objection or ("It is in a Markdown fence." if is_fenced else None)
        valid = not objection if review else language.is_valid(data)
        whole = reply.text.rstrip("\ufffd").encode()  # a reply may be cut off inside a character
        if valid is False and language.valid_length(whole) < len(whole):
            notes.append("The server did not hold this reply to the constraint. It may ignore that field of a request.")
    return EndpointTrace(
        scenario=scenario,
        text=reply.text,
        thinking=reply.thinking,
        finish=reply.finish,
        steps=steps,
        decisions=list(reply.decisions),
        confidence=_confidences(marker, reply, steps, valid is False),
        notes=list(dict.fromkeys(notes)),
        model_calls=reply.requests,
        positions=reply.positions,
        valid=valid,
        objection=objection if reply.finish != "length" else None,
    )


def _step(marker: Marker, step: ReportedStep, before: bytes | None) -> EndpointStep:
    own, language = step.token, marker.language
    rank = next((n for n, one in enumerate(step.top) if one.is_same_as(own)), len(step.top))
    tokens = [*step.top[:rank], own, *step.top[rank + 1 :]]
    marks = [None] * len(tokens) if before is None else marker.allows(before, tokens)
    candidates = [
        EndpointCandidate(
            token_id=token.id,
            hex=token.data.hex(),
            role=token.role,
            rank=n + 1 if n < len(step.top) else None,
            logprob=token.logprob,
            probability=None if token.logprob is None else min(1, math.exp(token.logprob)),
            allowed=allowed,
            removed_by="mask" if allowed is False else None,
        )
        for n, (token, allowed) in enumerate(zip(tokens, marks, strict=True))
    ]
    had_choice, real_choice, bounds = True, None if before is None else True, None
    if language and before is not None:
        if step.top and step.figures == "before_mask":
            low, removed = (sum(c.probability or 0 for c in candidates if c.allowed is mark) for mark in (True, False))
            bounds = min(1, low), min(1, max(low, 1 - removed))
        if marks[rank]:
            had_choice, real_choice = language.choices(before, own.piece or None)
    is_marked = language and before is not None and marks[rank] and own.piece
    return EndpointStep(
        token_id=own.id,
        logprob=own.logprob,
        by=step.by if step.by != "server" else "sampler" if had_choice else "grammar",
        figures=step.figures,
        chosen=candidates[rank],
        candidates=candidates,
        rest_probability=max(0, 1 - sum(one.probability or 0 for one in candidates)) if step.top else None,
        mask_mass_bounds=bounds,
        real_choice=real_choice,
        begun=last_word(before or b""),
        settles=language.settled_word((before or b"") + own.piece) if language and is_marked else "",
        field=language.field(before or b"", own.piece) if language and is_marked else None,
    )


def _confidences(marker: Marker, reply: EndpointReply, steps: list[EndpointStep], is_invalid: bool) -> dict[str, float]:
    """Lower bounds, since each token's share is of the most that the mask can have kept."""

    def shares(step: EndpointStep) -> list[tuple[bytes, float]] | None:
        if step.real_choice is False:
            return [(step.chosen.reported.piece, 1.0)]
        if step.logprob is None:
            return None
        kept = step.mask_mass_bounds[1] if step.mask_mass_bounds else 1
        allowed = [one for one in step.candidates if one.allowed or one is step.chosen]
        return [(one.reported.piece, (one.probability or 0) / (kept or 1)) for one in allowed]

    if all(step.logprob is None for step in steps):
        return {}
    text, offsets = marker.trimmed(reply.steps), marker.offsets(reply.steps)[:-1]
    choices = {one.field: (one.start, one.options[one.chosen].after) for one in reply.decisions}
    found = field_confidences(places_of(marker.constraint, text), text, offsets, list(map(shares, steps)), choices)
    return dict.fromkeys(found, 0.0) if is_invalid else found
