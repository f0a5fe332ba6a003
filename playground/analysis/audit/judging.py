"""Which fix, if any, the cases show to be better.

A fix is supported if it passes two tests, both allowing for how many fixes were tried. It mends more cases than it
breaks, by more than luck would. And its answers follow the inputs: it is right more often than with the labels
shuffled, so that merely giving the commonest label earns nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from playground.analysis.audit.answers import Column
from playground.analysis.audit.report import FieldChange, TriedFix
from playground.analysis.audit.statistics import LEVEL, holm, shuffle_test, sign_test


def change(before: Column, after: Column) -> FieldChange:
    marks = list(zip(before.right, after.right, strict=True))
    return FieldChange(
        **dict(after.score()),
        fixed=[index for index, pair in enumerate(marks) if pair == (False, True)],
        broken=[index for index, pair in enumerate(marks) if pair == (True, False)],
        changed=[index for index, (old, new) in enumerate(zip(before.got, after.got, strict=True)) if old != new],
        values=[seen.values.get(after.name) for seen in after.seen],
    )


def tally(fix: TriedFix, inputs: Sequence[str]) -> tuple[int, int]:
    """The inputs with more fields right than before, and those with fewer. An input that is repeated counts once."""
    gains = Counter[str]()
    for field in fix.fields.values():
        gains.update(inputs[index] for index in field.fixed)
        gains.subtract(inputs[index] for index in field.broken)
    return sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())


def judged(
    tried: Sequence[TriedFix], columns: Mapping[str, Sequence[Column]], inputs: Sequence[str]
) -> tuple[list[TriedFix], str | None, str]:
    """The fixes with their tests, the name of the one to recommend, and the conclusion. `columns` are by fix."""
    if not tried:
        return [], None, "No fix was tried."
    if not any(field.labelled for field in tried[0].fields.values()):
        return list(tried), None, "With no expected values, this shows what each fix would change, not which is better."
    tallies = [tally(fix, inputs) for fix in tried]
    p_values = holm([sign_test(*counts) for counts in tallies])
    fixes = [
        fix.replace(p_value=p, supported=p < LEVEL and _follows_inputs(columns[fix.name], len(tried)))
        for fix, p in zip(tried, p_values, strict=True)
    ]
    gains = {fix.name: sum(len(f.fixed) - len(f.broken) for f in fix.fields.values()) for fix in fixes}
    place = max(range(len(fixes)), key=lambda n: (fixes[n].supported, gains[fixes[n].name]))  # the first, on a tie
    best, (wins, losses) = fixes[place], tallies[place]
    counts = f"mended {wins:,} and broke {losses:,} of {len(set(inputs)):,} cases"
    if best.supported:
        beyond_luck = f"That is more than luck, allowing for the {len(fixes)} tried."
        return fixes, best.name, f"“{best.label}” {counts}. {beyond_luck}"
    if wins <= losses:
        return fixes, None, "None of them mended more cases than it broke."
    why = "luck could do that" if p_values[place] >= LEVEL else "it would do as well with the labels shuffled"
    return fixes, None, f"The nearest, “{best.label}”, {counts}, but {why}. More cases could tell."


def _follows_inputs(columns: Sequence[Column], tried: int) -> bool:
    codes: dict[Hashable, int] = {None: -1}
    coded = np.array([[[codes.setdefault(key, len(codes)) for key in pair] for pair in one.keys] for one in columns])
    coded = coded[:, (coded[:, :, 0] >= 0).any(axis=0)]  # the labelled cases
    expected, got = coded[:, :, 0].T, coded[:, :, 1].T
    is_one_label = bool((expected == expected[0]).all())  # shuffling it would change nothing
    return is_one_label or shuffle_test(expected, got) * tried < LEVEL
