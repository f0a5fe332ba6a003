"""Score each reply against its case, field by field, as a program that reads the replies would."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pvariance
from typing import Any

from propcache import cached_property

from playground.analysis import intervals
from playground.analysis.audit.report import Answer, OptionScore, Score, Share
from playground.analysis.audit.trust import labels_needed, trust
from playground.analysis.cases.reading import Case, Table
from playground.analysis.cases.replies import ObservedField, ObservedReply
from playground.analysis.cases.scoring import FieldType, alternatives, as_text, is_right, key, option_for
from playground.analysis.cases.targets import Targets
from playground.base import limits
from playground.base.sequences import shared_length
from playground.constraints.closed_fields import REPLY
from playground.engine.scores import softmax

ABSENT, INVALID = "(none)", "(invalid)"


def share_right(marks: Sequence[bool], cases: Sequence[Case]) -> Share | None:
    """The interval counts a repeated input once."""
    if not (values := list(map(float, marks))):
        return None
    inputs = len({case.identity or case.row for case in cases})
    return Share(
        accuracy=fmean(values), interval=intervals.from_moments(fmean(values), pvariance(values), inputs, 0, 1)
    )


@dataclass(frozen=True)
class FieldColumn:
    """One field, over one scenario's replies to all the cases."""

    name: str
    cases: Sequence[Case]
    seen: Sequence[ObservedReply]
    declared: FieldType  # by the constraint itself
    earlier: Sequence[str] = ()  # the fields that the schema has before it

    @cached_property
    def distinct(self) -> FieldColumn:
        """One case for each input, a labelled one if there is one. A repeat is no further evidence."""
        order = sorted(range(len(self.cases)), key=lambda n: (self.name in self.cases[n].expected, -n))
        places = sorted({self.cases[n].identity or n: n for n in order}.values())
        return replace(self, cases=[self.cases[n] for n in places], seen=[self.seen[n] for n in places])

    @cached_property
    def observed_fields(self) -> list[ObservedField | None]:
        return [seen.observed_fields.get(self.name) or self._inner_field(seen) for seen in self.seen]

    def _inner_field(self, seen: ObservedReply) -> ObservedField | None:
        """For a list, an object or a whole reply: the field inside it where the mask kept least."""
        inner = [
            observed
            for name, observed in seen.observed_fields.items()
            if self.name == REPLY or name.startswith(f"{self.name}.")
        ]
        least = min([*inner, *seen.words], key=lambda observed: observed.kept, default=None)
        return least and ObservedField(least.position, least.kept, least.wanted, kept_bounds=least.kept_bounds)

    @cached_property
    def options(self) -> list[str]:
        met = (name for one in self.observed_fields if one and one.closed for name in one.closed.names)
        return list(dict.fromkeys([*map(as_text, self.declared.options), *met]))

    @cached_property
    def kind(self) -> FieldType:
        """A grammar's options show only in a run."""
        return self.declared if self.declared.types else replace(self.declared, options=tuple(self.options))

    @cached_property
    def values(self) -> list[Any]:
        return [seen.values.get(self.name) for seen in self.seen]

    def has_value(self, index: int) -> bool:
        """An optional key that is left out is null."""
        return self.seen[index].is_usable and (self.name in self.seen[index].values or self.kind.nullable)

    @cached_property
    def right(self) -> list[bool | None]:
        return [
            self.has_value(n) and is_right(case.expected[self.name], self.values[n], self.kind)
            if self.name in case.expected
            else None
            for n, case in enumerate(self.cases)
        ]

    @cached_property
    def labels(self) -> list[Any]:
        """Of several acceptable answers, the one that came or else the first. None is null, or no label."""
        found = [alternatives(case.expected.get(self.name)) for case in self.cases]
        return [
            next((one for one in own if len(own) > 1 and is_right(one, value, self.kind)), own[0])
            for own, value in zip(found, self.values, strict=True)
        ]

    @cached_property
    def expected(self) -> list[str | None]:
        """As the option is spelt or, if it is none, as the table first spells it."""
        first = {key(label, self.kind): as_text(label) for label in reversed(self.labels)}
        texts = {own: next(iter(option_for(text, self.options)), text) for own, text in first.items()}
        return [
            None if ok is None else texts[key(one, self.kind)] for one, ok in zip(self.labels, self.right, strict=True)
        ]

    @cached_property
    def got(self) -> list[str]:
        return [
            as_text(self.values[n]) if self.has_value(n) else ABSENT if seen.is_usable else INVALID
            for n, seen in enumerate(self.seen)
        ]

    @cached_property
    def keys(self) -> list[tuple[Hashable, Hashable]]:
        """For each labelled case, forms of the label and of the answer that are equal if it is right."""
        return [
            (own := key(label, self.kind), own if ok else key(value, self.kind) if self.has_value(n) else INVALID)
            for n, (label, value, ok) in enumerate(zip(self.labels, self.values, self.right, strict=True))
            if ok is not None
        ]

    @cached_property
    def impossible(self) -> list[bool]:
        if self.options and not self.declared.options:
            return [expected is not None and expected not in self.options for expected in self.expected]
        return [self.name in case.impossible and not ok for case, ok in zip(self.cases, self.right, strict=True)]

    @cached_property
    def confidences(self) -> list[float | None]:
        """A field inside an object that is null, or left out, has that object's. A bare text has none."""
        steps = self.name.split(".")
        names = [".".join(steps[:length]) for length in range(len(steps), 0, -1)]
        if not any(seen.tokens or seen.confidences for seen in self.seen):
            return [None] * len(self.seen)
        return [
            next((seen.confidences[name] for name in names if name in seen.confidences), None)
            if seen.is_usable
            else 0.0
            for seen in self.seen
        ]

    def score(self, max_error: float) -> Score:
        marked = [(case, ok) for case, ok in zip(self.cases, self.right, strict=True) if ok is not None]
        share = share_right([ok for _, ok in marked], [case for case, _ in marked])
        own = zip(self.distinct.confidences, self.distinct.right, strict=True)
        judged = [(confidence, ok) for confidence, ok in own if confidence is not None and ok is not None]
        confidences, right = [one for one, _ in judged], [ok for _, ok in judged]
        found = trust(confidences, right, max_error) if judged else None
        kept = [observed.kept for observed in self.observed_fields if observed]
        bounds = [observed.kept_bounds for observed in self.observed_fields if observed and observed.kept_bounds]
        return Score(
            labelled=len(marked),
            accuracy=share.accuracy if share else None,
            interval=share.interval if share else None,
            kept_mass=min(1.0, fmean(kept or [1.0])) if any(seen.tokens for seen in self.seen) else None,
            kept_mass_bounds=(fmean(low for low, _ in bounds), fmean(high for _, high in bounds)) if bounds else None,
            trust=found,
            labels_needed=labels_needed(confidences, right, max_error) if judged and not found else None,
            by_option=self._by_option() if self.kind.is_set and marked else {},
        )

    def _by_option(self) -> dict[str, OptionScore]:
        assert self.kind.item
        due, came, both = Counter[Hashable](), Counter[Hashable](), Counter[Hashable]()
        for sides in self.keys:
            label, answer = (side if isinstance(side, frozenset) else frozenset() for side in sides)
            due, came, both = due + Counter(label), came + Counter(answer), both + Counter(label & answer)
        return {
            as_text(option): OptionScore(
                precision=both[own] / came[own] if came[own] else None,
                recall=both[own] / due[own] if due[own] else None,
                expected=due[own],
            )
            for option in self.kind.item.options
            for own in [key(option, self.kind.item)]
        }

    def confusion(self) -> dict[str, dict[str, int]]:
        found: dict[str, Counter[str]] = {}
        for expected, got, right in zip(self.expected, self.got, self.right, strict=True):
            if expected is not None:
                found.setdefault(expected, Counter())[expected if right else got] += 1
        return {expected: dict(counts) for expected, counts in found.items()}

    def probabilities(self, index: int) -> dict[str, float] | None:
        observed = self.observed_fields[index]
        if not observed or not observed.closed or observed.log_probabilities is None or observed.are_bounds:
            return None
        shares = dict(zip(observed.closed.names, softmax(observed.log_probabilities).tolist(), strict=True))
        return dict.fromkeys(self.options[: limits.SCORED_OPTIONS], 0.0) | shares

    def answer(self, index: int) -> Answer:
        observed = self.observed_fields[index]
        return Answer(
            value=self.values[index],
            present=self.name in self.seen[index].values,
            expected=self.cases[index].expected.get(self.name),
            right=self.right[index],
            impossible=self.impossible[index],
            options=self.probabilities(index),
            kept_mass=min(1.0, observed.kept) if observed and self.seen[index].tokens else None,
            kept_mass_bounds=observed.kept_bounds if observed else None,
            confidence=self.confidences[index],
            wanted=observed.wanted if observed else None,
            position=self.deciding(index),
        )

    def deciding(self, index: int) -> int | None:
        """The token that ruled out the expected option or else the likeliest other; or where a text left its label."""
        observed, seen = self.observed_fields[index], self.seen[index]
        if observed and observed.closed:
            names, scores = observed.closed.names, observed.log_probabilities
            ranks = {
                n: (name == self.expected[index], 0 if scores is None else scores[n]) for n, name in enumerate(names)
            }
            return observed.ruled_out_at[max(ranks.keys() - {observed.taken}, key=ranks.__getitem__)]
        if (place := seen.places.get(self.name)) and (self.right[index] is False or not observed):
            written, label = seen.text.encode()[place.start : place.end].lower(), self.labels[index]
            is_json = written.startswith((b'"', b"[")) or not isinstance(label, str)
            due = (json.dumps(label, ensure_ascii=False) if is_json else label).encode().lower()
            spaces = len(written) - len(written.lstrip())
            offset = place.start + spaces + shared_length(written.lstrip(), due.lstrip())
            return max(0, bisect_right(seen.offsets, offset) - 1)
        return observed.position if observed else None


def whole_records(columns: Sequence[FieldColumn]) -> Share | None:
    """The share of the labelled cases that are valid and right in every field that has a label."""
    marks = zip(columns[0].cases, *(column.right for column in columns), strict=True)
    labelled = [(case, False not in own) for case, *own in marks if case.expected]
    return share_right([ok for _, ok in labelled], [case for case, _ in labelled])


def field_names(table: Table, targets: Targets, seen: Sequence[ObservedReply]) -> list[str]:
    """Those with expected values, then the closed ones, then the other values that are not inside a list."""
    closed = [
        name
        for one in seen
        for name, observed in one.observed_fields.items()
        if observed.closed and not targets.type_of(name.rpartition(".")[0]).is_set
    ]
    plain = [
        name
        for one in seen
        for name, value in one.values.items()
        if name != REPLY and not isinstance(value, dict) and not any(map(str.isdigit, name.split(".")))
        if targets.knows(name)
    ]
    names = list(dict.fromkeys([*table.fields, *closed, *dict.fromkeys(plain)])) or targets.names or [REPLY]
    return names[: max(limits.AUDITED_FIELDS, len(table.fields))]
