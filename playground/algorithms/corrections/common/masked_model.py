"""The model and the mask together: after a path, the allowed tokens and the model's probability of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.constraints.masks import Mask
from playground.engine.decoder import Decoder
from playground.engine.draw import draw
from playground.engine.scores import Scores, from_weights, softmax


@dataclass(frozen=True)
class AllowedTokens:
    tokens: NDArray[np.intp]  # ascending
    probabilities: Scores  # the model's own: they add up to `kept`, not to 1
    kept: float
    target: Scores  # `probabilities`, with the end tokens times `end_gain` if the measurement ignores them
    end_gain: float = 1.0  # how much likelier ending here would be, if all that the mask removes counted as ending

    @classmethod
    def among(cls, probabilities: Scores, allowed: Mask, ends: Tokens = (), end_token: bool = True) -> AllowedTokens:
        tokens = np.flatnonzero(allowed & (probabilities > 0))
        kept, ending = float(probabilities[tokens].sum()), float(sum(probabilities[t] for t in ends if allowed[t]))
        own, gain = probabilities[tokens], 1 + max(0.0, 1 - kept) / ending if ending else 1.0
        target = own if end_token or not ending else np.where(np.isin(tokens, ends), own * gain, own)
        return cls(tokens, own, kept, target, gain)

    @property
    def favourite(self) -> int:
        return int(self.tokens[self.probabilities.argmax()])

    def index(self, token: int) -> int:
        return int(np.searchsorted(self.tokens, token))


_NONE_ALLOWED = AllowedTokens(np.zeros(0, np.intp), np.zeros(0), 0.0, np.zeros(0))


class MaskedModel:
    """Paths here are token ids after the scenario's own prefill and path."""

    def __init__(self, decoder: Decoder, end_token: bool = True) -> None:
        """Without `end_token`, a complete text counts as ended wherever the model does not go on with a valid one."""
        if not decoder.masks:
            raise InputError("Bias is what a constraint does to the answer, so it needs one.", field="constraint")
        if decoder.has_ended(decoder.scenario.path):
            raise InputError("The path already ends the reply, so there is nothing left to measure.", field="path")
        if decoder.healing and not decoder.scenario.path:
            raise InputError(
                "Bias cannot be measured from a healed token. Measure from the next one, or turn token healing off.",
                field="token_healing",
            )
        self.language = decoder.masks.language
        if decoder.seconds:  # no stage is run here, so none needs its own logits
            decoder = decoder.with_sampling(decoder.settings.only(lambda stage: not stage.second))
        self.decoder, self.end_token = decoder, end_token
        self.start = decoder.scenario.path
        self.longest = limits.BIAS_REPLY_TOKENS + self.language.compiled.free_tokens  # of a sampled reply
        self.positions = 0  # rows of logits asked for, cached or not: the cost in every comparison
        self._seen: set[int] = set()
        self._recent: LRUCache[Tokens, AllowedTokens] = LRUCache(
            2 * limits.MB, lambda allowed: 16 * len(allowed.tokens) + 600
        )

    @property
    def distinct_positions(self) -> int:
        return len(self._seen)

    def count(self, paths: Sequence[Tokens]) -> None:
        self.positions += len(paths)
        self._seen.update(map(hash, paths))

    def __call__(self, paths: Sequence[Tokens]) -> list[AllowedTokens]:
        self.count(paths)
        found = {path: self._recent[path] for path in paths if path in self._recent}
        missing = [
            p for p in dict.fromkeys(paths) if p not in found and len(self.start + p) < self.decoder.context_left
        ]
        for path, logits in zip(missing, self.decoder.iter_logits([self.start + p for p in missing]), strict=True):
            found[path] = allowed = self.allowed_after(path, logits)
            if 16 * len(allowed.tokens) < self._recent.maxsize / 2:
                self._recent[path] = allowed
        return [found.get(path, _NONE_ALLOWED) for path in paths]  # past the context window nothing can follow

    def allowed_after(self, path: Tokens, logits: Scores) -> AllowedTokens:
        allowed, ends = self.decoder.allowed(self.start + path), self.decoder.vocabulary.end_tokens
        return AllowedTokens.among(softmax(logits), allowed, ends, self.end_token)

    def rows(self, paths: Sequence[Tokens]) -> list[Scores]:
        """The unmasked logits. Unlike the others here, these paths include the scenario's own."""
        self.count([path[len(self.start) :] for path in paths])
        return self.decoder.logits(paths)

    def ending(self, allowed: AllowedTokens) -> tuple[float, float]:
        """Split `end_gain` in two: the factor that is applied to an end token here, and the factor that is not."""
        return (1.0, allowed.end_gain) if self.end_token else (allowed.end_gain, 1.0)

    def pick(self, weights: Scores, sample: int, position: int) -> int:
        """An index, drawn in proportion to `weights`."""
        return draw(from_weights(weights), self.decoder.scenario.seed, sample, position)

    def has_ended(self, path: Tokens) -> bool:
        return self.decoder.has_ended(path)

    def data(self, path: Tokens) -> bytes:
        return self.decoder.data(self.start + path)

    def text(self, path: Tokens) -> str:
        return self.decoder.text(self.start + path)

    def is_complete(self, path: Tokens) -> bool:
        return self.language.next_bytes(self.data(path))[1]
