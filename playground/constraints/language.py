"""A constraint's language, asked about byte by byte, with no tokenizer involved."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice

from cachetools import cached
from cachetools.func import ttl_cache
from llguidance import LLTokenizer

from playground.base import limits
from playground.base.caches import BudgetedCache
from playground.base.errors import BusyError, InputError, LimitError
from playground.base.tokens import Tokens
from playground.constraints import sandbox
from playground.constraints.compiled import Compiled, Review
from playground.constraints.json_source import Cursor, dotted
from playground.constraints.matcher import byte_table, new_matcher, raise_if_broken, too_much_work
from playground.constraints.source import Constraint
from playground.constraints.wrong_kind import advice

UNCHECKED = "jsonschema could not check the reply: a pattern, a number or the nesting is too much for it."
_LONGEST_FORCED = 256
_MOST_LISTED = 300
_REVIEW_SECONDS = 10  # for one screen's questions; a review that ran out of time must not stand for good
_SPACES = frozenset(b" \t\r\n")


class PathMatcher:
    """A matcher that moves from path to path by rolling back to their common prefix.

    There is one for each grammar, so its memory is bounded and its lazily built lexer stays warm.
    """

    def __init__(self, grammar: str, table: LLTokenizer) -> None:
        self._fresh = new_matcher(grammar, table)
        raise_if_broken(self._fresh)
        self._matcher = self._fresh.deep_copy()
        self._path: Tokens = ()
        self._lock = threading.Lock()

    def valid_length(self, path: Tokens) -> int:
        with self._lock:
            return self._move_to(path, time.thread_time() + limits.MASK_SECONDS)

    def options(self, path: Tokens) -> tuple[bytes, bool]:
        """After a valid path: a nonzero byte for each token that may come next, and whether it may end."""
        with self._lock:
            deadline = time.thread_time() + limits.MASK_SECONDS
            if self._move_to(path, deadline) < len(path):
                raise ValueError("The path leaves the language.")
            allowed, complete = self._matcher.compute_logit_bias(), self._matcher.is_accepting()
            # llguidance takes "no token fits" for an error. It is a dead end, and the caller's to report.
            if "NoExtension" in self._matcher.get_error():
                self._restart()
            self._check(deadline)
            return allowed, complete

    def _move_to(self, path: Tokens, deadline: float) -> int:
        taken = min(len(path), len(self._path))
        if path[:taken] != self._path[:taken]:
            taken = next(n for n in range(taken) if path[n] != self._path[n])
        if taken < len(self._path):
            self._matcher.rollback(len(self._path) - taken)
            # llguidance keeps its last mask, keyed by lexer state and depth alone, and a rollback does not clear
            # it: "[(x" would get the mask of "((x". Asking here replaces it with one that holds for the new path.
            self._matcher.compute_bitmask()
        # A few tokens at a time: llguidance bounds the work of a mask, but not of reading an ambiguous text.
        while chunk := list(path[taken : taken + 4]):
            consumed = self._matcher.try_consume_tokens(chunk)
            taken += consumed
            self._check(deadline)
            if consumed < len(chunk):
                break
        self._path = path[:taken]
        return taken

    def _check(self, deadline: float) -> None:
        matcher = self._matcher
        if matcher.is_error() or time.thread_time() > deadline:
            self._restart()
            raise_if_broken(matcher)
            raise too_much_work(f"{limits.MASK_SECONDS} second")

    def _restart(self) -> None:
        self._matcher, self._path = self._fresh.deep_copy(), ()


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    good_length: int  # how many characters from the start can still lead to a valid text
    allowed: list[str]  # the characters that could have come next there
    more_allowed: bool  # there are also too many outside ASCII to list
    may_end: bool


class Language:
    def __init__(self, compiled: Compiled, reviewer: Callable[[str], Review] | None = None) -> None:
        self.compiled = compiled
        self._matcher = PathMatcher(compiled.grammar, byte_table())
        self._reviewer = reviewer and ttl_cache(64, _REVIEW_SECONDS)(reviewer)
        self._read_last = b"", Cursor()

    def answer(self, data: bytes) -> bytes | None:
        """What the source itself describes: the reply less its free part and its fence. None before the marker."""
        if marker := self.compiled.marker:
            if marker not in data:
                return None
            data = data.partition(marker)[2]
        if self.compiled.is_json and data.startswith(b"`"):
            return re.sub(rb"\n`{1,3}\Z", b"", data.partition(b"\n")[2])
        return data

    def cursor(self, prefix: bytes) -> Cursor | None:
        """Where a valid prefix stands in its JSON value, if it has come to one."""
        if not self.compiled.is_json or (answer := self.answer(prefix)) is None:
            return None
        known, cursor = self._read_last
        cursor = cursor.after(answer[len(known) :]) if answer.startswith(known) else Cursor().after(answer)
        self._read_last = answer, cursor
        return cursor

    def field(self, prefix: bytes, piece: bytes) -> str | None:
        """The path of the JSON value that `piece` opens, adds to or closes. A key belongs to the object around it."""
        cursors = [cursor for data in (prefix, prefix + piece) if (cursor := self.cursor(data))]
        return dotted(max((cursor.pointer for cursor in cursors), key=len)) if cursors else None

    def review(self, prefix: bytes) -> Review:
        """Of a valid prefix. Only a schema is also checked by jsonschema."""
        answer = self.answer(prefix)
        if not self._reviewer or answer is None:
            return Review()
        review = self._reviewer(answer.decode(errors="ignore"))
        return review if self.next_bytes(prefix)[1] else replace(review, objection=None, unchecked=False)

    def judged(self, data: bytes) -> Review | None:
        """Of any text at all, whatever the mask makes of it. None unless the constraint is a schema."""
        marker = self.compiled.marker
        if not self._reviewer or marker not in data:
            return None
        value = (data.partition(marker)[2] if marker else data).strip()
        fenced = re.fullmatch(rb"(?s)```\w*\s(.*)```", value)
        return self._reviewer((fenced[1].strip() if fenced else value).decode(errors="replace"))

    def objection(self, data: bytes) -> str | None:
        return review.objection if (review := self.judged(data)) else None

    def is_valid(self, data: bytes) -> bool:
        """Whether the mask takes the text as complete, and jsonschema has nothing against it."""
        return self.valid_length(data) == len(data) and self.next_bytes(data)[1] and not self.objection(data)

    def valid_length(self, data: bytes) -> int:
        """How many of these bytes are a prefix of some valid text."""
        return self._matcher.valid_length(tuple(data))

    def next_bytes(self, prefix: bytes) -> tuple[list[int], bool]:
        """The bytes that may follow a valid prefix, and whether it is complete."""
        allowed, complete = self._matcher.options(tuple(prefix))
        return list(compress(range(255), allowed)), complete

    def forced(self, prefix: bytes) -> bytes:
        """The bytes that must come next, up to the first choice."""
        forced = b""
        while len(forced) < _LONGEST_FORCED:
            options, complete = self.next_bytes(prefix + forced)
            if complete or len(options) != 1:
                break
            forced += bytes(options)
        return forced

    def settled_word(self, prefix: bytes) -> str:
        """The word or phrase that `prefix` ends in, if the constraint leaves just one way to finish it."""
        whole = prefix + self.forced(prefix)
        rest = re.match(r"(?: ?\w)*", whole[len(prefix) :].decode(errors="replace"))
        ending = rest[0] if rest else ""
        following, _ = self.next_bytes(prefix + ending.encode())
        if not ending or any(byte > 0x7F or chr(byte).isalnum() for byte in following):
            return ""
        return last_word(prefix) + ending

    def choices(self, prefix: bytes, piece: bytes | None) -> tuple[bool, bool]:
        """Whether appending `piece` (None: ending) picks among options; and among more than whitespace."""
        chose = False
        for offset, byte in enumerate([None] if piece is None else piece):
            options, complete = self.next_bytes(prefix + (piece or b"")[:offset])
            chose |= len(options) + complete > 1
            if byte not in _SPACES and len(set(options) - _SPACES) + complete > 1:
                return True, True
        return chose, False

    def check(self, data: bytes) -> Verdict:
        good = data[: self.valid_length(data)].decode(errors="ignore")
        options, complete = self.next_bytes(good.encode())
        found = self._characters(good.encode(), b"", [byte for byte in options if byte >= 0x80])
        wide = list(islice(found, _MOST_LISTED))
        too_many = len(wide) == _MOST_LISTED
        allowed = [chr(byte) for byte in options if byte < 0x80] + ([] if too_many else wide)
        return Verdict(complete and good.encode() == data, len(good), allowed, too_many, complete)

    def _characters(self, prefix: bytes, started: bytes, options: list[int]) -> Iterator[str]:
        for byte in options:
            data = started + bytes([byte])
            if character := data.decode(errors="ignore"):
                yield character
            else:
                yield from self._characters(prefix, data, self.next_bytes(prefix + data)[0])


def answer_in(text: str, language: Language | None) -> str:
    """A reply less its thinking and its fence."""
    return (language.answer(text.encode()) or b"").decode() if language else text


def last_word(data: bytes) -> str:
    """The letters and digits at the very end."""
    return re.split(r"\W", data[-60:].decode(errors="ignore"))[-1]


def estimated_bytes(language: Language | InputError) -> int:
    """llguidance does not report its memory. This is above what its lexer tables usually reach."""
    size = 0 if isinstance(language, InputError) else 100 * len(language.compiled.grammar)
    return limits.MB + size


def _review(constraint: Constraint, mask_is_partial: bool, text: str) -> Review:
    try:
        review: Review = sandbox.call("explaining.review", constraint, text)
    except BusyError:
        raise
    except InputError:
        # A whole mask has enforced the schema by itself. What a partial one left out is not known to hold.
        return Review(UNCHECKED if mask_is_partial else None, unchecked=True)
    return review


@cached(BudgetedCache("languages", estimated_bytes), condition=threading.Condition())
def _read(constraint: Constraint) -> Language | InputError:
    try:
        compiled = sandbox.call("compiling.compile_constraint", constraint)
        return Language(compiled, partial(_review, constraint, compiled.partial) if compiled.is_json else None)
    except BusyError:
        raise
    except LimitError as error:
        raise LimitError(str(error), "constraint") from None
    except InputError as error:
        # It is the grammar's own fault, so it is remembered too.
        return InputError(cure) if (cure := advice(constraint.kind, constraint.source)) else error


def language_of(constraint: Constraint) -> Language:
    language = _read(constraint)
    if isinstance(language, InputError):
        error = InputError(str(language), "constraint", language.line, language.column)
        error.remedy = language.remedy
        raise error
    return language
