"""Which fix, if any, the cases show to be better.

A fix is supported if it passes two tests, both allowing for how many fixes were tried. It mends more cases than it
breaks, by more than chance would. And it still does, counting only the fields whose answers follow the inputs: those
that are right more often than with the labels shuffled. So merely giving the commonest label earns nothing.
A reply that becomes valid is always a gain, with labels or without.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from playground.analysis.audit.answers import FieldColumn
from playground.analysis.audit.report import FieldChange, TriedFix
from playground.analysis.audit.statistics import LEVEL, holm, shuffle_test, sign_test

_SHUFFLES = 2000


def change(before: FieldColumn, after: FieldColumn, is_edited: bool, max_error: float) -> FieldChange:
    """Unless the constraint `is_edited`, an option that is new was only not met before."""
    marks = list(zip(before.right, after.right, strict=True))
    return FieldChange(
        **dict(after.score(max_error)),
        fixed=[index for index, pair in enumerate(marks) if pair == (False, True)],
        broken=[index for index, pair in enumerate(marks) if pair == (True, False)],
        changed=[index for index, (old, new) in enumerate(zip(before.got, after.got, strict=True)) if old != new],
        added=[option for option in after.options if option not in before.options] if is_edited else [],
        values=after.values,
        right=after.right,
        confidences=after.confidences,
    )


def tally(fix: TriedFix, inputs: Sequence[str], credited: Collection[str] | None = None) -> tuple[int, int]:
    """The inputs with more right than before, validity included, and those with less. A repeated input counts once."""
    gains = Counter(inputs[index] for index in fix.made_valid)
    gains.subtract(inputs[index] for index in fix.made_invalid)
    for name, field in fix.fields.items():
        gains.update(inputs[index] for index in field.fixed if credited is None or name in credited)
        gains.subtract(inputs[index] for index in field.broken)
    return sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())


def judged(
    tried: Sequence[TriedFix], columns: Mapping[str, Sequence[FieldColumn]], inputs: Sequence[str]
) -> list[TriedFix]:
    """The fixes with their tests. `columns` are by fix. With no labels, only a change in validity can be tested."""
    if not any(fix.records is not None or fix.made_valid for fix in tried):
        return list(tried)
    p_values = holm([sign_test(*tally(fix, inputs)) for fix in tried])
    credited = [
        _credited(fix, columns[fix.name], len(tried)) if p < LEVEL else None
        for fix, p in zip(tried, p_values, strict=True)
    ]
    earned = holm([sign_test(*tally(fix, inputs, names)) for fix, names in zip(tried, credited, strict=True)])
    return [
        fix.replace(p_value=p, supported=max(p, own) < LEVEL)
        for fix, p, own in zip(tried, p_values, earned, strict=True)
    ]


def best_of(fixes: Sequence[TriedFix]) -> TriedFix | None:
    """The supported fix with the most whole records right, and then the most fields. On a tie, the first."""

    def gain(fix: TriedFix) -> tuple[float, int]:
        fields = sum(len(field.fixed) - len(field.broken) for field in fix.fields.values())
        return fix.records or 0, fields + len(fix.made_valid) - len(fix.made_invalid)

    return max((fix for fix in fixes if fix.supported), key=gain, default=None)


def conclusion(fixes: Sequence[TriedFix], inputs: Sequence[str]) -> str:
    if not fixes:
        return "No fix was tried."
    if fixes[0].p_value is None:
        return "With no expected values, this shows what each fix would change, not which is better."
    best = best_of(fixes) or min(fixes, key=lambda fix: (sign_test(*(own := tally(fix, inputs))), own[1] - own[0]))
    wins, losses = tally(best, inputs)
    counts = f"mended {wins:,} and broke {losses:,} of {len(set(inputs)):,} cases"
    if best.supported:
        return f"“{best.label}” {counts}. That is more than chance, allowing for the {len(fixes)} tried."
    if wins <= losses:
        return "None of them mended more cases than it broke."
    why = "chance could do that" if (best.p_value or 0) >= LEVEL else "it would do as well with the labels shuffled"
    return f"The nearest, “{best.label}”, {counts}, but {why}. More cases could tell."


def _credited(fix: TriedFix, columns: Sequence[FieldColumn], tried: int) -> set[str]:
    """The fields whose mended cases count. Each is tested alone, or a good one would vouch for the others."""
    mended = [column for column in columns if fix.fields[column.name].fixed]
    return {column.name for column in mended if _follows_inputs(column.distinct, LEVEL / (tried * len(mended)))}


def _follows_inputs(column: FieldColumn, level: float) -> bool:
    codes: dict[Hashable, int] = {}
    if not (labelled := column.keys):
        return False
    expected, got = np.array([[codes.setdefault(key, len(codes)) for key in pair] for pair in labelled]).T
    is_one_label = bool((expected == expected[0]).all())  # shuffling it would change nothing
    return is_one_label or shuffle_test(expected, got, max(_SHUFFLES, round(5 / level))) < level
