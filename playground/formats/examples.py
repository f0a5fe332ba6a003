"""Worked examples that go before a prompt: all of them, or the ones whose prompts are most like it.

Choosing the nearest is from Liu et al., 2021, "What Makes Good In-Context Examples for GPT-3?". Here, nearness is the
cosine between TF-IDF vectors of character n-grams, which needs no second model.
"""

import math
import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from playground.base import limits
from playground.base.validation import Format, Frozen, Text, between

Priors = dict[str, dict[str, float]]  # by field and option: a log-probability, above that of an option with no example
_LEAST_PRIOR = 1e-3
_INVERSE_PENALTY = 100  # scikit-learn's default of 1 leaves a hundred short texts near even odds


class Example(Format):
    prompt: Text
    reply: Text
    labels: Annotated[dict[Text, Text], AfterValidator(Frozen)] | None = None  # by closed field: its option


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

    def priors(self, prompt: str) -> Priors:
        """What a plain classifier, trained on the other examples that have labels, makes of the prompt."""
        own = fingerprint(prompt)
        others = tuple(one for one in self.pool if one.labels and fingerprint(one.prompt) != own)
        if not others or not (index := _index(tuple(example.prompt for example in others))):
            return {}
        vector = index[0].transform([prompt])
        return {
            field: {
                str(option): math.log(max(1, chance / _LEAST_PRIOR))
                for option, chance in zip(classifier.classes_, classifier.predict_proba(vector)[0], strict=True)
            }
            for field, classifier in _classifiers(others).items()
        }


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


@lru_cache(maxsize=8)
def _classifiers(pool: tuple[Example, ...]) -> dict[str, Any]:
    """Each takes its options for equally common, since the model's own odds already say how common they are."""
    from sklearn.linear_model import LogisticRegression

    index, found = _index(tuple(example.prompt for example in pool)), {}
    for field in dict.fromkeys(field for example in pool for field in example.labels or ()):
        labels = {n: one.labels[field] for n, one in enumerate(pool) if one.labels and field in one.labels}
        if index and len(set(labels.values())) > 1:
            classifier = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
            found[field] = classifier.fit(index[1][list(labels)], list(labels.values()))
    return found
