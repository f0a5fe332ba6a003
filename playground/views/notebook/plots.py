"""Results as plotly figures that stand without the page."""

import re
from functools import cache, singledispatch
from typing import Any

import plotly.graph_objects as go

from playground.analysis.bias.report import BiasReport
from playground.analysis.compare.metrics import METRICS
from playground.analysis.compare.report import CompareReport
from playground.base.errors import InputError
from playground.base.resources import ASSETS
from playground.base.validation import brief
from playground.formats.trace import Trace
from playground.views.bias.race import race_chart
from playground.views.bias.report import paired_bars
from playground.views.compare.comparison import surprisal_chart, sweep_chart, variants_chart
from playground.views.figures import Figure
from playground.views.notebook.trace_charts import reply_chart, step_chart

_WIDTH = 800


def figure(result: object, which: Any, dark: bool) -> go.Figure:
    chart = _chart(result, which)
    # Opaque, so that it can be read in a notebook of either theme.
    own = {"paper_bgcolor": "var(--card)", "template": "none", "margin": {"l": 90, "r": 24, "t": 48, "b": 64}}
    drawn = go.Figure(_resolved(chart | {"layout": chart["layout"] | own}, _variables(dark)))
    return drawn.update_xaxes(title_standoff=8).update_yaxes(title_standoff=12)


@cache
def _variables(dark: bool) -> dict[str, str]:
    sheet, found = (ASSETS / "css" / "base.css").read_text(encoding="utf-8"), dict[str, str]()
    for selector, rules in re.findall(r"^(body|body\.dark) \{(.*?)\}", sheet, re.MULTILINE | re.DOTALL):
        if dark or selector == "body":
            found |= {f"var({name})": value.strip() for name, value in re.findall(r"(--[\w-]+):([^;]+);", rules)}
    return found


def _resolved(value: Any, variables: dict[str, str], key: str = "") -> Any:
    """Only colours and fonts are looked up, since a token could spell "var(--ink)" too."""
    if isinstance(value, dict):
        return {name: _resolved(item, variables, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, variables, key) for item in value]
    if not isinstance(value, str):
        return value
    return variables.get(value, value) if key.endswith(("color", "family")) else str(value)


@singledispatch
def _chart(result: object, which: Any) -> Figure:
    raise NotImplementedError(f"{type(result).__name__} has no figure.")


@_chart.register
def _(trace: Trace, step: Any) -> Figure:
    if step is not None and not isinstance(step, slice):
        return step_chart(trace, trace.index_of(step), _WIDTH)
    try:
        indices = range(len(trace.steps))[step or slice(None)]
    except (TypeError, ValueError):
        raise InputError(f"step must be a slice of whole numbers, not {brief(step)}.", "step") from None
    if not indices:
        raise InputError(f"There is no step to draw{' there' if step else ''}: the trace has {len(trace.steps)}.")
    return reply_chart(trace, indices, _WIDTH)


@_chart.register
def _(report: BiasReport, of: Any) -> Figure:
    if of not in ("shares", "methods"):
        raise InputError(f"There is no figure {brief(of)}. This result has 'shares' and 'methods'.")
    if of == "methods" and not report.methods:
        raise InputError("No correction was run. Give measure_bias some, as in methods=['rejection', 'cars'].")
    if of == "shares" and not report.outcomes:
        raise InputError("No valid reply was found, so there are no shares to draw.")
    if of == "shares":
        chart = paired_bars(report, _WIDTH)
        chart["layout"]["height"] += 70  # for the wider margins
        return chart
    chart = race_chart(report, _WIDTH)
    for name in ("x", "y"):  # a short run may not reach from one power of ten to the next
        values = [value for curve in chart["data"] for value in curve[name] if value]
        if values and max(values) < 100 * min(values):
            chart["layout"][f"{name}axis"] |= {"type": "linear", "dtick": None, "rangemode": "tozero"}
    return chart


@_chart.register
def _(report: CompareReport, metric: Any) -> Figure:
    if metric == "surprisal":
        chart = surprisal_chart(report.surprisals(), _WIDTH)
        chart["layout"]["height"] += 100  # the variants' names may take a line each
        return chart
    counted = report.metrics
    if metric is None:  # the first that tells the columns apart
        varying = [name for name in counted if len({one and one.value for one in report.estimates(name)}) > 1]
        metric = "right" if "right" in counted else next(iter(varying + counted), "repetition")
    if metric not in counted:
        needs = {"right": "questions, and answers that can be found", "valid": "a constraint", "variety": "two seeds"}
        cause = f"There is no metric {brief(metric)}."
        if isinstance(metric, str) and metric in METRICS:
            cause = f"{metric!r} was not counted: it needs {needs.get(metric, 'figures that the server did not give')}."
        raise InputError(f"{cause} This comparison has {', '.join(map(repr, counted)) or 'none'}.", "metric")
    if sweep := report.sweep:
        return sweep_chart(sweep.setting.rpartition(".")[2], sweep.values, report.columns, metric, _WIDTH)
    return variants_chart(report.names, report.estimates(metric), metric, _WIDTH)
