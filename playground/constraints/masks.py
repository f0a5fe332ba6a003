"""Token masks: a token is allowed exactly when its bytes leave the reply a prefix of some valid text."""

import threading
from functools import lru_cache

import numpy as np
from cachetools import LRUCache, cached, cachedmethod
from llguidance import LLTokenizer
from numpy.typing import NDArray

from playground.base import limits
from playground.base.caches import BudgetedCache
from playground.base.tokens import Tokens
from playground.constraints.language import Language, PathMatcher, estimated_bytes, language_of
from playground.constraints.matcher import token_table
from playground.constraints.source import Constraint
from playground.model.vocabulary import Vocabulary

Mask = NDArray[np.bool_]
_MASK_CACHE_BYTES = limits.MB
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Masks:
    """`given` is how many of a reply's first tokens are its prefill, which does not count towards `free_tokens`."""

    def __init__(self, language: Language, vocabulary: Vocabulary) -> None:
        self.language = language
        self._vocabulary, self._marker = vocabulary, language.compiled.marker
        # Some models end their thinking with a special token.
        special = vocabulary.special - set(vocabulary.end_tokens)
        self._in_marker = frozenset(t for t in special if vocabulary.exists[t] and vocabulary.pieces[t] in self._marker)
        self._matcher = PathMatcher(language.compiled.grammar, _table(vocabulary, self._in_marker))
        self._recent: LRUCache[object, NDArray[np.uint8]] = LRUCache(_MASK_CACHE_BYTES, lambda m: m.nbytes + 2000)
        self._lock = threading.Lock()

    def allowed(self, reply: Tokens, given: int = 0) -> Mask:
        """The tokens that may follow a valid reply. An end token may exactly when it is complete."""
        allowed = np.unpackbits(self._packed(reply), count=len(self._vocabulary)).view(np.bool_)
        return (
            allowed & _spelling(self._vocabulary, pending)
            if (pending := self.pending_marker(reply, given))
            else allowed
        )

    def pending_marker(self, reply: Tokens, given: int = 0) -> bytes:
        """What is left to write of the marker, once the free tokens are spent."""
        marker = self._marker
        if not marker or len(reply) - given < self.language.compiled.free_tokens:
            return b""
        data = self._vocabulary.data(reply)
        begun = next(n for n in reversed(range(len(marker))) if data.endswith(marker[:n]))
        return b"" if marker in data else marker[begun:]

    def valid_length(self, reply: Tokens, given: int = 0, checked: int = 0) -> int:
        """How many tokens from the start of `reply` the masks allow. The first `checked` suit the marker."""
        not_text = self._vocabulary.not_text.intersection(reply)
        never = not_text - self._in_marker
        texts = min(map(reply.index, never), default=len(reply))
        length = self._matcher.valid_length(reply[:texts])
        length += int(length == texts < len(reply) and self.allowed(reply[:texts])[reply[texts]])
        if self._marker:
            spent = given + self.language.compiled.free_tokens
            special = [n for n, token in enumerate(reply) if token in self._in_marker] if not_text - never else []
            for place in sorted({*range(spent, spent + len(self._marker) + 3), *special}):
                if checked <= place < length and not self.allowed(reply[:place], given)[reply[place]]:
                    return place
        return length

    def accepts(self, reply: Tokens) -> bool:
        """Whether decoding could give these tokens and then end."""
        ended = (*reply, self._vocabulary.end_tokens[0])
        return self.valid_length(ended) == len(ended)

    # Tokenisations of one text share a mask, so the key is the bytes.
    @cachedmethod(lambda self: self._recent, lambda self, reply: self._vocabulary.data(reply), lambda self: self._lock)
    def _packed(self, reply: Tokens) -> NDArray[np.uint8]:
        flags, complete = self._matcher.options(reply)
        fits = np.frombuffer(flags, np.uint8, len(self._vocabulary)) > 0
        allowed = fits & self._vocabulary.is_text
        if self._in_marker and self._marker not in self._vocabulary.data(reply):
            allowed[list(self._in_marker)] = fits[list(self._in_marker)]
        allowed[list(self._vocabulary.end_tokens)] = complete
        return np.packbits(allowed)


@lru_cache(maxsize=16)
def _table(vocabulary: Vocabulary, as_text: frozenset[int]) -> LLTokenizer:
    not_text = {n for n, piece in enumerate(vocabulary.pieces) if not vocabulary.is_text[n] or b"\xff" in piece}
    return token_table(vocabulary.pieces, not_text - as_text)


@lru_cache(maxsize=32)
def _spelling(vocabulary: Vocabulary, text: bytes) -> Mask:
    """The tokens that begin this text or run past its end. A character that is under way may be finished first."""
    lead = b"" if text[0] in _CONTINUATION_BYTES else _CONTINUATION_BYTES
    pieces = (piece.lstrip(lead) if lead else piece for piece in vocabulary.pieces)
    return np.array([text.startswith(piece) or piece.startswith(text) for piece in pieces])


@cached(
    BudgetedCache[Masks]("masks", lambda masks: estimated_bytes(masks.language) + _MASK_CACHE_BYTES),
    condition=threading.Condition(),
)
def masks_for(constraint: Constraint, vocabulary: Vocabulary) -> Masks:
    return Masks(language_of(constraint), vocabulary)
