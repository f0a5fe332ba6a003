"""How likely the scenario thinks each field of a reply is: the probability, under the mask, of writing that value.

Tokens straddle the edges of a value, and layout is no part of it. So at each position the rival tokens are compared
with the reply's own text, spaces aside, and only those that would have changed the value count against it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from playground.base.json_text import JSON_STRING
from playground.base.tokens import Tokens
from playground.constraints.closed_fields import REPLY, field_name, schema_fields, writes_json
from playground.constraints.compiled import Span
from playground.constraints.json_source import Pointer, spans_in
from playground.constraints.language import language_of
from playground.constraints.source import Constraint
from playground.engine.decoder import Decoder
from playground.engine.recording.positions import TOP_ALLOWED
from playground.engine.scores import Scores, best, softmax
from playground.formats.trace import Step

_KEY = re.compile(rf"{JSON_STRING}\s*:\s*")

Rivals = dict[int, float]  # the likeliest allowed tokens and the chosen one, with their shares of the allowed mass
Pieces = list[tuple[bytes, float]]  # the same, by their bytes
Choices = Mapping[str, tuple[int, float]]  # by field: where lookahead chose a whole option, and that option's share


def rivals_in(logits: Scores, chosen: int) -> Rivals:
    """`logits` are masked."""
    shares = softmax(logits)
    return {token: float(shares[token]) for token in (*best(logits, TOP_ALLOWED), chosen)}


def rivals_of(step: Step) -> Rivals:
    allowed = [one for one in step.candidates if one.allowed][:TOP_ALLOWED]
    return {one.token_id: one.probability / (step.mask_mass or 1) for one in (*allowed, step.chosen)}


@dataclass(frozen=True)
class Place:
    start: int  # in the reply's bytes
    end: int
    is_open: bool = False  # a longer value starts in the same way, as with a number


def confidences(decoder: Decoder, path: Tokens, rivals: Sequence[Rivals], choices: Choices) -> dict[str, float]:
    """By field, with those that an object leaves out. An invalid reply is wrong in every field."""
    before = (path[:n] for n in range(len(rivals)))
    pieces = [
        [(decoder.piece(at, token), share) for token, share in own.items()]
        for at, own in zip(before, rivals, strict=True)
    ]
    offsets = token_offsets(decoder, path)
    found = field_confidences(places_in(decoder, path), decoder.data(path), offsets, pieces, choices)
    return dict.fromkeys(found, 0.0) if decoder.is_valid(path) is False else found


def field_confidences(
    places: Mapping[str, Place], data: bytes, offsets: list[int], rivals: Sequence[Pieces | None], choices: Choices
) -> dict[str, float]:
    """A field is left out if the rivals of one of its tokens are not known."""
    found = {}
    for name, place in places.items():
        last, confidence = choices.get(name, (len(offsets), 1.0))
        first = max(0, bisect_right(offsets, place.start) - 1)
        for position in range(first, min(last, bisect_right(offsets, place.end))):
            if (pieces := rivals[position]) is None:
                break
            confidence *= _agreeing(pieces, data, offsets[position], place)
        else:
            found[name] = min(1.0, confidence)
    return found


def token_offsets(decoder: Decoder, path: Tokens) -> list[int]:
    lengths = (len(decoder.piece(path[:n], token)) for n, token in enumerate(path))
    return list(accumulate(lengths, initial=len(decoder.data(()))))[:-1]


def _agreeing(pieces: Pieces, data: bytes, offset: int, place: Place) -> float:
    """Of the tokens that lead up to the value as the reply does, the share that go on as it does."""
    if offset >= place.end and not place.is_open:
        return 1.0
    lead, target = _squeezed(data[offset : place.start]), _squeezed(data[offset : place.end])

    def agrees(piece: bytes) -> bool:
        squeezed = _squeezed(piece)
        goes_on = place.is_open and re.match(rb"[\w\x80-\xff]|\.\d", squeezed[len(target) :])
        return bool(piece or not target) and squeezed[: len(target)] == target[: len(squeezed)] and not goes_on

    leading = sum(share for piece, share in pieces if _squeezed(piece)[: len(lead)] == lead[: len(_squeezed(piece))])
    return sum(share for piece, share in pieces if agrees(piece)) / ((leading if lead else 1) or 1)


def _squeezed(text: bytes) -> bytes:
    return b"".join(text.split())


def places_in(decoder: Decoder, path: Tokens) -> dict[str, Place]:
    return places_of(decoder.scenario.constraint, decoder.reply_bytes(path))


def places_of(constraint: Constraint | None, data: bytes) -> dict[str, Place]:
    """Where each field was decided. A key that is left out was decided between the members around it."""
    answer = language_of(constraint).answer(data) if constraint else data
    if answer is None:
        return {}
    base, text = data.rindex(answer), answer.decode("latin-1")  # one character for each byte
    spans: dict[Pointer, Span] = {}
    if writes_json(constraint) if constraint else text.lstrip().startswith(("{", "[")):
        with suppress(LookupError, ValueError):
            spans = {_decoded(pointer): span for pointer, span in spans_in(text).items()}
    places = {REPLY: Place(base, base + len(answer), is_open=True)} if not spans else {}
    for pointer, (start, end) in spans.items():
        start = _after_key(text, start) if pointer and isinstance(pointer[-1], str) else start
        if text[start] != "{":
            places[field_name(pointer)] = Place(base + start, base + end, text[end - 1] not in '"]')
    named = [one.pointer for one in schema_fields(constraint)] if constraint and spans else []
    return places | {field_name(one): Place(base + a, base + b) for one, (a, b) in _left_out(named, spans, text)}


def _decoded(pointer: Pointer) -> Pointer:
    with suppress(UnicodeError):  # the key has an escape, which is decoded already
        return tuple(step.encode("latin-1").decode() if isinstance(step, str) else step for step in pointer)
    return pointer


def _after_key(text: str, start: int) -> int:
    found = _KEY.match(text, start)
    return found.end() if found else start


def _left_out(named: list[Pointer], spans: dict[Pointer, Span], text: str) -> Iterator[tuple[Pointer, Span]]:
    for at, pointer in enumerate(named):
        if pointer and isinstance(pointer[-1], str) and pointer not in spans and (parent := spans.get(pointer[:-1])):
            inside = _after_key(text, parent[0]) if pointer[:-1] else parent[0]
            earlier, later = (
                [spans[one] for one in side if one[:-1] == pointer[:-1] and one and one in spans]
                for side in (named[:at], named[at:])
            )
            if text[inside] == "{":
                yield (
                    pointer,
                    (earlier[-1][1] if earlier else inside + 1, _after_key(text, later[0][0]) if later else parent[1]),
                )
