"""Token healing: take back the prompt's last token, and make the reply's first token start with its text.

A prompt that ends in `http:` tells the model that `//` does not follow, since `://` is one token and it did not get
that one. Healing lets the model choose that token again, among all those that start with the text that was typed.

See Dagan et al., 2024, "Getting the most out of your tokenizer for pre-training and domain adaptation".
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from propcache import cached_property

from playground.base.tokens import Tokens
from playground.constraints.masks import Mask, masks_for
from playground.constraints.source import Constraint
from playground.model.interface import Logits
from playground.model.vocabulary import Vocabulary


@dataclass(frozen=True)
class Healing:
    vocabulary: Vocabulary
    token: int  # the one that was taken back

    @classmethod
    def of(cls, given: Tokens, vocabulary: Vocabulary) -> Healing | None:
        """None if the last token is a special one, or if the model would be left with nothing to read."""
        return cls(vocabulary, given[-1]) if len(given) > 1 and vocabulary.is_text[given[-1]] else None

    @property
    def text(self) -> bytes:
        return self.vocabulary.pieces[self.token]

    @cached_property
    def extensions(self) -> Mask:
        """The tokens that start with the text, the one taken back among them."""
        found = np.zeros(len(self.vocabulary), dtype=bool)
        found[self.vocabulary.starting_with(self.text)] = True
        return found

    def conditioned(self, logits: Logits) -> Logits:
        """The model's distribution for the first token, given that the text comes next."""
        return np.where(self.extensions, logits, np.float32(-np.inf))

    def allowed(self, constraint: Constraint, prefill: bytes) -> Mask:
        """The extensions that the constraint allows. It sees only what they add to the text."""
        tokens = np.flatnonzero(self.extensions)
        mask = masks_for(constraint, _additions(self)).allowed(tuple(prefill), len(prefill))
        allowed = np.zeros(len(self.vocabulary), dtype=bool)
        allowed[tokens] = mask[256:-1]
        allowed[self.token] = True  # it adds nothing
        return allowed


@lru_cache(maxsize=8)
def _additions(healing: Healing) -> Vocabulary:
    """Each byte, to spell a prefill with; then what each extension adds; then an end token."""
    pieces = [bytes([byte]) for byte in range(256)]
    pieces += (healing.vocabulary.pieces[token][len(healing.text) :] for token in np.flatnonzero(healing.extensions))
    return Vocabulary([*pieces, b"end"], [len(pieces)])
