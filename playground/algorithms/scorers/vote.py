"""Voting, or self-consistency: the answer that most samples give wins.

Many different replies can hold one answer. So the likeliest answer need not be that of the likeliest reply, and a vote
estimates which it is. It is MBR (mbr.py) with an exact match as the utility.

Wang et al., 2023, "Self-Consistency Improves Chain of Thought Reasoning in Language Models".
"""

from collections import Counter

from playground.formats.scorer_registry import Samples, Scoring, scorer


@scorer("number of votes", reads_answers=True)
def vote(samples: Samples) -> Scoring:
    tally = Counter(answer for answer in samples.answers if answer is not None)
    return Scoring([0 if answer is None else tally[answer] for answer in samples.answers])
