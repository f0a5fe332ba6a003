"""The result of `playground.compare`. docs/notebooks.md describes it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.analysis.compare.answers import Questions
from playground.analysis.compare.experiment import Column, Comparison, Sweep
from playground.analysis.compare.metrics import METRICS, Estimate
from playground.analysis.compare.surprisal import Surprisal
from playground.base.errors import InputError
from playground.formats.display import Displayable, short_repr
from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.trace import Trace

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

PASSAGE = "the passage"


@dataclass(frozen=True, repr=False)
class CompareReport(Displayable):
    names: list[str]  # of the columns
    columns: list[Column]  # one for each variant, or for each value of the sweep
    questions: Questions
    sweep: Sweep | None
    notes: list[str]
    passage: Trace | None = None  # a person's text, forced as the first variant's reply

    @classmethod
    def of(cls, comparison: Comparison, names: list[str], notes: list[str], passage: Trace | None) -> CompareReport:
        """From one that has run to its end. `names` are those of its variants."""
        columns, sweep, notes = comparison.columns, comparison.experiment.sweep, [*notes]
        if sweep:
            names = [f"{sweep.setting} {value:g}" for value in sweep.values]
            if len({column.replies for column in columns}) == 1:
                notes.append("Every value gave the same replies.")
        for name, column in zip(names, columns, strict=True):
            notes += [f"{name}: {note}" for note in column.trace.notes] if column.trace else []
            if comparison.experiment.answer and column.lacks_answers():
                notes.append(f"{name}: No reply has the field or the match that answer= names.")
        notes = list(dict.fromkeys(comparison.questions.table.notes + notes))
        return cls(names, columns, comparison.questions, sweep, notes, passage)

    @property
    def traces(self) -> dict[str, Trace]:
        """One reply of each variant, for its own seed and the first question. A sweep has none."""
        return {name: column.trace for name, column in zip(self.names, self.columns, strict=True) if column.trace}

    @property
    def metrics(self) -> list[str]:
        """Those that were counted for any column."""
        return [metric for metric in METRICS if any(self.estimates(metric))]

    def estimates(self, metric: str) -> list[Estimate | None]:
        """By column."""
        return [None if metric == "right" and self.lacks_answers else one.metrics.get(metric) for one in self.columns]

    @property
    def lacks_answers(self) -> bool:
        """If no column has an answer, the field or regex is at fault, and the replies are not scored as wrong."""
        return all(column.lacks_answers() for column in self.columns)

    def surprisals(self) -> dict[str, Surprisal]:
        """Of the passage, if there is one, and of each of `traces`."""
        if self.sweep:
            raise InputError("A sweep keeps no replies to score. For their surprisal, give the values as variants.")
        traces = ({PASSAGE: self.passage} if self.passage else {}) | self.traces
        if any(isinstance(trace, EndpointTrace) for trace in traces.values()):
            raise InputError("Surprisal needs the model's own probability of every token, so it needs a local model.")
        return {name: Surprisal.of(trace) for name, trace in traces.items() if trace.steps}

    def figure(self, metric: str | None = None, *, dark: bool = False) -> Figure:
        """A plotly figure of one metric with its 95% intervals: a bar for each variant, or a sweep's curve.

        "surprisal" draws one reply of each variant token by token, beside any passage.
        """
        return Displayable.load_views().figure(self, metric, dark)

    def __repr__(self) -> str:
        what = {"sweep": self.sweep.setting, "values": [*self.sweep.values]} if self.sweep else {"variants": self.names}
        runs, questions = sum(column.runs for column in self.columns), len(self.questions.cases) or None
        return short_repr("CompareReport", **what, runs=runs, questions=questions, metrics=", ".join(self.metrics))
