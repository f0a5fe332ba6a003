"""Token masks: a token is allowed exactly when its bytes leave the reply a prefix of some valid text."""

from __future__ import annotations

import threading
from functools import cache

import numpy as np
from cachetools import LRUCache, cached, cachedmethod
from llguidance import LLTokenizer
from numpy.typing import NDArray

from playground.base import limits
from playground.base.caches import Budgeted
from playground.base.tokens import Tokens
from playground.constraints.language import Language, Walker, estimated_bytes, language_of
from playground.constraints.matcher import token_table
from playground.constraints.source import Constraint
from playground.model.vocabulary import Vocabulary

Mask = NDArray[np.bool_]
_MASK_CACHE_BYTES = limits.MB


class Masks:
    def __init__(self, language: Language, vocabulary: Vocabulary) -> None:
        self.language = language
        self._vocabulary = vocabulary
        self._walker = Walker(language.compiled.grammar, _table(vocabulary))
        self._recent: LRUCache[object, NDArray[np.uint8]] = LRUCache(_MASK_CACHE_BYTES, lambda m: m.nbytes + 2000)
        self._lock = threading.Lock()

    def allowed(self, reply: Tokens) -> Mask:
        """The tokens that may follow a valid reply. An end token may exactly when it is complete."""
        return np.unpackbits(self._packed(reply), count=len(self._vocabulary)).view(np.bool_)

    def valid_length(self, reply: Tokens) -> int:
        """How many tokens from the start of `reply` the masks allow."""
        vocabulary = self._vocabulary
        texts = min(map(reply.index, vocabulary.not_text.intersection(reply)), default=len(reply))
        length = self._walker.valid_length(reply[:texts])
        return length + int(length == texts < len(reply) and self.allowed(reply[:texts])[reply[texts]])

    def accepts(self, reply: Tokens) -> bool:
        """Whether decoding could give these tokens and then end."""
        ended = (*reply, self._vocabulary.end_tokens[0])
        return self.valid_length(ended) == len(ended)

    # Tokenisations of one text share a mask, so the key is the bytes.
    @cachedmethod(lambda self: self._recent, lambda self, reply: self._vocabulary.data(reply), lambda self: self._lock)
    def _packed(self, reply: Tokens) -> NDArray[np.uint8]:
        flags, complete = self._walker.options(reply)
        allowed = (np.frombuffer(flags, np.uint8, len(self._vocabulary)) > 0) & self._vocabulary.is_text
        allowed[list(self._vocabulary.end_tokens)] = complete
        return np.packbits(allowed)


@cache
def _table(vocabulary: Vocabulary) -> LLTokenizer:
    not_text = {n for n, piece in enumerate(vocabulary.pieces) if not vocabulary.is_text[n] or b"\xff" in piece}
    return token_table(vocabulary.pieces, not_text)


@cached(
    Budgeted[Masks]("masks", lambda masks: estimated_bytes(masks.language) + _MASK_CACHE_BYTES),
    condition=threading.Condition(),
)
def masks_for(constraint: Constraint, vocabulary: Vocabulary) -> Masks:
    return Masks(language_of(constraint), vocabulary)
