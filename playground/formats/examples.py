"""Worked examples that go before a prompt: all of them, or the ones whose prompts are most like it.

Choosing the nearest is from Liu et al., 2021, "What Makes Good In-Context Examples for GPT-3?". Here, nearness is the
cosine between TF-IDF vectors of character n-grams, which needs no second model.
"""

import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from playground.base import limits
from playground.base.validation import Format, Text, between


class Example(Format):
    prompt: Text
    reply: Text


class Examples(Format):
    pool: tuple[Example, ...] = Field(min_length=1, max_length=limits.EXAMPLES)
    nearest: Annotated[int, between(1, limits.TURNS // 2, whole=True)] | None = None  # how many; by default, all

    def before(self, prompt: str) -> list[Example]:
        """The nearest comes last. An example of the prompt itself is left out, so that a test of it stays a test."""
        places = list(range(len(self.pool)))
        if self.nearest and (index := _index(tuple(example.prompt for example in self.pool))):
            vectoriser, vectors = index
            places = (vectors @ vectoriser.transform([prompt]).T).toarray()[:, 0].argsort(kind="stable").tolist()
        own = fingerprint(prompt)
        return [self.pool[n] for n in places if fingerprint(self.pool[n].prompt) != own][-(self.nearest or 0) :]


@lru_cache(maxsize=2 * limits.EXAMPLES)
def fingerprint(text: str) -> str:
    """The same for texts that differ only in letter case, spacing, or the marks that end a sentence."""
    return " ".join(re.sub(r"[.,!?]+(?!\w)", "", text.casefold()).split())


def character_tfidf(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # it takes a second to import

    return TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, **options)


@lru_cache(maxsize=8)
def _index(prompts: tuple[str, ...]) -> tuple[Any, Any] | None:
    vectoriser = character_tfidf(max_df=max(1, len(prompts) - 1))  # what all the prompts share is their template
    try:
        return vectoriser, vectoriser.fit_transform(prompts)
    except ValueError:  # nothing tells them apart
        return None
