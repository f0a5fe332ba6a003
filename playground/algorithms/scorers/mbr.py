"""Minimum Bayes risk (MBR): the sample that is most like all the samples wins.

The samples stand in for the model's distribution, so a sample's mean utility against them estimates how good it would
be if the right reply were drawn from the model. The utility here is chrF, an overlap of character n-grams.

Eikema and Aziz, 2020, "Is MAP Decoding All You Need? The Inadequacy of the Mode in Neural Machine Translation", and
Popović, 2015, "chrF: character n-gram F-score for automatic MT evaluation".
"""

from collections import Counter
from functools import cache
from statistics import fmean

from playground.formats.scorer_registry import Samples, Scoring, scorer

_LONGEST_NGRAM, _BETA = 6, 2  # sacrebleu's defaults; recall counts β times as much as precision
NGrams = list[set[tuple[str, int]]]  # by length; each has the number of its occurrence, so that a repeat counts again


@scorer("mean chrF against all the samples", reads_answers=True)
def mbr(samples: Samples) -> Scoring:
    ngrams = cache(character_ngrams)
    texts = [answer or "" for answer in samples.answers]  # one with no answer is like nothing, not even itself
    utilities = [[chrf(ngrams(candidate), ngrams(reference)) for reference in texts] for candidate in texts]
    return Scoring(list(map(fmean, utilities)), utilities)


def chrf(candidate: NGrams, reference: NGrams) -> float:
    """From 0, for nothing in common, to 100, for the same text."""
    sizes = [(len(ours & theirs), len(ours), len(theirs)) for ours, theirs in zip(candidate, reference, strict=False)]
    if not any(shared for shared, _, _ in sizes):
        return 0.0
    precision = fmean(shared / ours for shared, ours, _ in sizes)
    recall = fmean(shared / theirs for shared, _, theirs in sizes)
    return 100 * (1 + _BETA**2) * precision * recall / (_BETA**2 * precision + recall)


def character_ngrams(text: str) -> NGrams:
    """Whitespace is left out."""
    text, found = "".join(text.split()), []
    for n in range(1, min(_LONGEST_NGRAM, len(text)) + 1):
        counts = Counter(text[start : start + n] for start in range(len(text) - n + 1))
        found.append({(ngram, repeat) for ngram, count in counts.items() for repeat in range(count)})
    return found
