"""What the model would have written where the mask overruled it, as a whole value and not a token."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playground.base.json_text import JSON_STRING
from playground.base.tokens import Tokens
from playground.constraints.closed_fields import WORD_BYTES, Closed, cursor_in
from playground.engine.admission import admit
from playground.engine.run import Run
from playground.engine.scores import Scores, best
from playground.engine.usage import batched_logits

_MOST_TOKENS, _RIVALS = 12, 5
# Words that open or join a sentence. They are no answer, and they end the phrase before them.
_FILLER = frozenset(
    "a an the this that these those it its i we you he she they there here is are was were be been being has have had "  # noqa: SIM905
    "do does did will would can could should may might not of in on at to for from by with as and or but so if because "
    "which who what when where while than then also very located called known my your our their his her".split()
)
_JSON_VALUE = re.compile(rf"\s*({JSON_STRING}|[\w.+-]+(?=[^\w.+-]))")
_CONTAINERS = {"{": "{…}", "[": "[…]"}
_QUOTED_NUMBER = re.compile(r'"-?\d[\d.]*"')
_PHRASE = re.compile(r"( ?)(\w[\w'’-]*(?: \w[\w'’-]*)*)(?=[^\w '’-]| [^\w]|\Z)")


@dataclass
class FreeContinuation:
    """The model's greedy continuation, with no mask, from a token that the mask refused."""

    run: Run
    path: Tokens
    start: int  # the bytes of the reply before the value
    closed: Closed | None
    is_json: bool
    steps: int = 1

    @property
    def text(self) -> str:
        return self.run.decoder.data(self.path)[self.start :].decode(errors="ignore")

    @property
    def is_whole(self) -> bool:
        if self.is_json:
            return bool(_JSON_VALUE.match(self.text)) or self.text.lstrip()[:1] in _CONTAINERS
        rest = self.text.removeprefix(self._phrase())
        return self.run.decoder.has_ended(self.path) or bool(re.match(r"[^\w '’-]| \W| \w+\W", rest))

    @property
    def running(self) -> bool:
        decoder = self.run.decoder
        can_go_on = self.steps < _MOST_TOKENS and len(self.path) < decoder.context_left
        return can_go_on and not self.is_whole and not decoder.has_ended(self.path)

    def wanted(self) -> str | None:
        """None if it is prose, or comes to an option after all. A JSON value that is not whole has an ellipsis."""
        if self.is_json and not _JSON_VALUE.match(text := self.text.lstrip()):
            return _CONTAINERS.get(text[:1], f"{text[1:].rstrip()}…" if text.startswith('"') else None)
        if not self.is_whole:
            return None
        if not self.is_json:
            text, options = self._phrase(), self.closed.names if self.closed else []
            longest = max((len(option.split()) for option in options), default=2)
            is_option = any(option.rstrip(' .!"\n') == text for option in options)
            return text if 0 < len(text.split()) <= longest + 2 and not is_option else None
        written, literal = _JSON_VALUE.match(self.text).group(0, 1)  # type: ignore[union-attr]
        if self._could_be(written.encode()) or (self.closed and literal.encode() in self.closed.texts):
            return None
        if not self.closed and _QUOTED_NUMBER.fullmatch(literal):  # the quotes may be all that is wrong with it
            return literal
        try:
            return str(json.loads(literal, strict=False)) if literal.startswith('"') else literal
        except ValueError:
            return None

    def _could_be(self, value: bytes) -> bool:
        """If so, the mask refused only what the token has after the value."""
        assert self.run.decoder.masks
        language, reply = self.run.decoder.masks.language, self.run.decoder.data(self.path)[: self.start] + value
        if language.valid_length(reply) < len(reply):
            return False
        following, is_complete = language.next_bytes(reply)
        return is_complete or not set(following).isdisjoint(b",]}")

    def _phrase(self) -> str:
        """With the space that starts it, and up to the first filler."""
        if not (found := _PHRASE.match(self.text)):
            return ""
        words = found[2].split(" ")
        length = next((n for n, word in enumerate(words) if word.lower() in _FILLER), len(words))
        return found[1] + " ".join(words[:length]) if length else ""


def first_wanted(run: Run, path: Tokens, logits: Scores, closed: Closed | None) -> FreeContinuation | None:
    """If the model would rather have begun or gone on with a value that the mask refuses here."""
    decoder, allowed = run.decoder, run.decoder.allowed(path)
    reply = decoder.data(path)
    assert decoder.scenario.constraint
    cursor = cursor_in(decoder.scenario.constraint, reply)
    if cursor:
        start = len(reply) - len(cursor.value or b"")
    else:
        start = min(closed.start, len(reply)) if closed else len(reply.rstrip(WORD_BYTES))
    for token in best(logits, 1 if cursor else _RIVALS):
        if allowed[token] or not decoder.vocabulary.is_text[token] or (cursor and cursor.value is None):
            return None
        piece = decoder.piece(path, token).decode(errors="ignore")
        is_filler = start == len(reply) and (piece.strip().lower() in _FILLER or not re.match(r" ?\w", piece))
        if cursor or not is_filler:
            return FreeContinuation(run, (*path, token), start, closed, bool(cursor))
    return None


def write_freely(writers: Sequence[FreeContinuation]) -> Iterator[None]:
    """Greedily, all in one batch, until each has a whole value."""
    while running := admit([one for one in writers if one.running], lambda one: (one.run.decoder, one.path)):
        rows = batched_logits([(one.run.usage, one.run.decoder, one.path) for one in running])
        for one, logits in zip(running, rows, strict=True):
            one.path, one.steps = (*one.path, int(logits.argmax())), one.steps + 1
        yield None
