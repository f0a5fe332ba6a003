"""Prompt lookup: speculation with no draft model. If the text's last n tokens have come before, guess that what
followed them then will follow again, and check the whole guess in one call.

The check draws a token at each place, just as plain sampling would, and a guess stands for as long as it matches. That
is speculative.py's rule for a draft that is sure of itself (q = 1): x is accepted with probability p(x), and its
replacement is drawn from the rest of p. So the reply is the plain run's, token for token.

Saxena, 2023, "Prompt Lookup Decoding".
"""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from playground.base import limits
from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder
from playground.engine.run import Run, decode
from playground.engine.scores import Scores, softmax
from playground.engine.steps import DecodeStep, LookupStep
from playground.formats.strategy import Strategy


class PromptLookup(Strategy):
    """Copies k tokens from earlier in the text as a draft, and the model checks them all in one call."""

    label = "Prompt lookup"
    group = "Save model calls"
    purpose = "drafts copied from the text"
    rank = 6
    drafts = True

    kind: Literal["prompt_lookup"] = "prompt_lookup"
    k: int = Field(
        default=5, ge=1, le=limits.DRAFT_TOKENS, title="k", description="How many tokens are drafted, at most."
    )
    ngram: int = Field(
        default=2, ge=1, le=limits.DRAFT_TOKENS, title="N-gram", description="How many of the last tokens must match."
    )

    def generate_arguments(self, sampling: bool) -> tuple[dict[str, Any], str]:
        return {"prompt_lookup_num_tokens": self.k, "max_matching_ngram_size": self.ngram}, ""


@decode.register
def look_up(strategy: PromptLookup, run: Run) -> Iterator[DecodeStep]:
    decoder, path, last = run.decoder, run.start, False
    while not last:
        start, text = len(path), decoder.full_sequence(path)
        source = _after_last_match(text, strategy.ngram)
        guess = () if source is None else _usable(decoder, path, text[source : source + strategy.k])

        # One call gives the logits before each guessed token, and after the last.
        prefixes = [path + guess[:n] for n in range(len(guess) + 1) if not decoder.is_finished(path + guess[:n])]
        p: list[Scores] = []
        for prefix, logits in zip(prefixes, run.logits(decoder, prefixes), strict=True):
            if path != prefix:  # the last draw was not the guess
                break
            filtered = decoder.filter(path, logits, run.sample)
            if last := filtered.dead_end:
                break
            p.append(softmax(filtered.scores))
            path += (filtered.draw(),)

        last = last or decoder.is_finished(path)
        yield LookupStep(path, last, start, guess, p, source, strategy.ngram)


def _after_last_match(text: Tokens, n: int) -> int | None:
    """The place just after the last earlier copy of the text's final n tokens."""
    return next((end for end in range(len(text) - 1, n - 1, -1) if text[end - n : end] == text[-n:]), None)


def _usable(decoder: Decoder, path: Tokens, guess: Tokens) -> Tokens:
    """As far as the constraint allows it, and the reply has not ended."""
    for length, token in enumerate(guess):
        if decoder.is_finished(path + guess[:length]) or not decoder.allowed(path + guess[:length])[token]:
            return guess[:length]
    return guess
