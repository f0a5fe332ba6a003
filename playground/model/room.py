"""How long a path a model's cache of keys and values can serve."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from playground.base import caches, limits
from playground.base.errors import InputError


@dataclass(frozen=True)
class Room:
    token_bytes: int = 0  # of one token's keys and values
    cached_tokens: int = sys.maxsize  # past this the architecture allows no cache

    @property
    def tokens(self) -> int:
        """How many the cache holds, if this model has all of it."""
        if not self.token_bytes:
            return sys.maxsize
        return max(limits.LEAST_KEYS, caches.share_bytes("keys") // self.token_bytes)

    def check(self, tokens: int) -> None:
        """A path that did not fit would be computed again for every token, and stall everyone."""
        if not caches.is_capped():
            return  # a lone script may take what it needs
        if tokens > (most := max(self.cached_tokens, limits.UNCACHED_TOKENS)):
            cause = f"this model's keys cannot be cached at that length, so the limit is {most:,}."
        elif self.tokens < tokens <= self.cached_tokens:
            needed = caches.megabytes_for("keys", (tokens + limits.ROOMY_TOKENS) * self.token_bytes)
            cause = f"the cache has room for {self.tokens:,}. Shorten them, or start with --cache-mb {needed}."
        else:
            return
        raise InputError(f"The prompt and reply take {tokens:,} tokens, but {cause}", field="prompt")
