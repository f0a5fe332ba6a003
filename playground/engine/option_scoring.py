"""The model's probability of each whole option of a closed field, from one tree of token paths.

An option's probability is that of its usual tokens, times that of closing it there: with any token that starts with
its closing quote or, after a bare word, any token that does not go on with the word. So neither the end token nor the
layout after the field has a say.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from propcache import cached_property

from playground.base import limits
from playground.base.tokens import Tokens
from playground.constraints.closed_fields import WORD_BYTES, Closed, entered
from playground.constraints.masks import Mask
from playground.engine.decoder import Decoder
from playground.engine.scores import Scores, log_softmax
from playground.model.vocabulary import Vocabulary

GetLogits = Callable[[list[Tokens]], Iterable[Scores]]  # the model's logits after each path
_LOG_ZERO = -1e4  # in place of minus infinity, so that offsets and means stay finite
_MIN_SHARE_LEFT = 1e-9  # of an option's mass, once longer options have taken theirs


@dataclass(frozen=True)
class OptionTree:
    """The token paths of a closed field's options, from the end of a reply."""

    decoder: Decoder
    path: Tokens
    closed: Closed
    rests: list[bytes]  # what each option would add to the reply
    tokenisations: list[Tokens]  # the tokenizer's own tokens for each of those

    @classmethod
    def at(cls, decoder: Decoder, path: Tokens, token: int) -> OptionTree | None:
        """The tree, if `token` would enter a closed field whose options can all be tokenised and fit the context."""
        constraint, reply, piece = decoder.scenario.constraint, decoder.data(path), decoder.piece(path, token)
        if not constraint or not (closed := entered(constraint, reply, piece)):
            return None
        rests = [((reply + piece)[: closed.start] + text)[len(reply) :] for text in closed.texts]
        if decoder.healing and not path:  # their first token writes the healed text again
            tokenisations, rests = list(map(decoder.encode, rests)), [decoder.healing.text + rest for rest in rests]
        else:
            tokenisations = [_tokenise(decoder.vocabulary, rest) for rest in rests]
        usable = [
            tokens for tokens in tokenisations if tokens is not None and len(path + tokens) < decoder.context_left
        ]
        return cls(decoder, path, closed, rests, usable) if len(usable) == len(rests) else None

    @cached_property
    def nodes(self) -> list[Tokens]:
        """Every token prefix of an option that needs the model's logits."""
        ends = (len(tokens) + _ends_in_word(rest) for tokens, rest in zip(self.tokenisations, self.rests, strict=True))
        starts = (
            tokens[:length] for tokens, end in zip(self.tokenisations, ends, strict=True) for length in range(end)
        )
        return list(dict.fromkeys([(), *starts]))

    def log_probabilities(self, get_logits: GetLogits) -> Scores:
        """The log-probability of each option. They are not renormalised, so the options add up to less than 1."""
        vocabulary, reached, ending = self.decoder.vocabulary, {Tokens(): 0.0}, np.full(len(self.rests), -np.inf)
        for first in range(0, len(self.nodes), limits.PASS_TOKENS):  # parents come before their children
            nodes = self.nodes[first : first + limits.PASS_TOKENS]
            for node, logits in zip(nodes, get_logits([self.path + node for node in nodes]), strict=True):
                row, written = log_softmax(logits), len(vocabulary.data(node))
                for option, tokens in enumerate(self.tokenisations):
                    if tokens[: len(node)] != node:
                        continue
                    if len(tokens) > len(node):
                        reached[tokens[: len(node) + 1]] = reached[node] + row[tokens[len(node)]]
                    rest = self.rests[option]
                    closing = _log_sum(row[_closing_tokens(vocabulary, rest[written:], _ends_in_word(rest))])
                    ending[option] = np.logaddexp(ending[option], reached[node] + closing)
        return np.maximum(self._subtract_longer_options(ending), _LOG_ZERO)

    def _subtract_longer_options(self, ending: Scores) -> Scores:
        """A text that goes on from `good` to `good, mostly` counts for the longer option alone."""
        for option in sorted(np.flatnonzero(ending > -np.inf).tolist(), key=lambda option: -len(self.rests[option])):
            if longer := self._longer_than(option):
                taken = np.exp(np.minimum(0, ending[longer] - ending[option])).sum()
                ending[option] += np.log(max(1 - taken, _MIN_SHARE_LEFT))
        return ending

    def _longer_than(self, option: int) -> list[int]:
        rest = self.rests[option]
        longer = [n for n, other in enumerate(self.rests) if other != rest and other.startswith(rest)]
        return [n for n in longer if not _ends_in_word(rest) or self.rests[n][len(rest)] not in WORD_BYTES]

    def plan(self, option: int) -> TokenPlan:
        vocabulary, rest, tokens = self.decoder.vocabulary, self.rests[option], self.tokenisations[option]
        closers = np.zeros(len(vocabulary), dtype=bool)
        longer = [other for other in self.rests if other != rest and other.startswith(rest)]
        # A closing quote often shares a token with what follows it, and that is the model's to choose.
        if not _ends_in_word(rest) and not longer:
            closers[vocabulary.starting_with(vocabulary.pieces[tokens[-1]])] = True
            return TokenPlan(self.path + tokens[:-1], closers)
        closers[_closing_tokens(vocabulary, b"", True) if _ends_in_word(rest) else slice(None)] = True
        for other in longer:
            closers[vocabulary.starting_with(other[len(rest) :][:1])] = False
        return TokenPlan(self.path + tokens, closers)


@dataclass(frozen=True)
class TokenPlan:
    """How the option that was chosen is written: these tokens, and then one that closes it."""

    path: Tokens
    closers: Mask

    def allowed(self, path: Tokens) -> Mask:
        """The tokens that follow the plan after `path`, which is a prefix of the plan's."""
        is_next: Mask = np.arange(len(self.closers)) == self.path[len(path)] if path != self.path else self.closers
        return is_next


def _ends_in_word(rest: bytes) -> bool:
    return not rest or rest[-1] in WORD_BYTES


def _log_sum(scores: Scores) -> float:
    top = scores.max(initial=-np.inf)
    return float(top + np.log(np.exp(scores - top).sum())) if top > -np.inf else -np.inf


@lru_cache(maxsize=4096)
def _tokenise(vocabulary: Vocabulary, text: bytes) -> Tokens | None:
    return vocabulary.encode_if_possible(text)


@lru_cache(maxsize=4096)
def _closing_tokens(vocabulary: Vocabulary, rest: bytes, is_word: bool) -> NDArray[np.intp]:
    """The tokens that write all of `rest` and show that the option ends there."""
    if not is_word and rest:
        return vocabulary.starting_with(rest)
    if not is_word:
        return np.zeros(0, np.intp)  # it was closed a token ago
    pieces, size = vocabulary.pieces, len(rest)
    past_it = [t for t in vocabulary.starting_with(rest) if len(pieces[t]) > size and pieces[t][size] not in WORD_BYTES]
    return np.array([*past_it, *([] if rest else vocabulary.end_tokens)], dtype=np.intp)
