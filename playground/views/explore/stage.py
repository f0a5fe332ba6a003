"""One stage of the chain, over the whole vocabulary: its formula with this step's numbers, and its picture."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from playground.engine.chain import StageResult
from playground.engine.explanation import (
    Bars,
    Dots,
    Explainer,
    Explanation,
    MemoryPlot,
    Moved,
    Picture,
    before_and_after,
)
from playground.engine.scores import Scores, best, from_weights
from playground.views.explore.formula import filled_in
from playground.views.figures import HATCHED, Figure, axis, line, make_figure, plotly_text
from playground.views.inline import block, bold
from playground.views.markup import NOTHING, paragraph, say
from playground.views.text import count, label

_REMOVED, _KEPT, _GUIDE = 0, 1, 5  # series
_LOG_PROBABILITY = {"type": "log", "exponentformat": "power"}
_SCALES: dict[str, dict[str, Any]] = {
    "log": _LOG_PROBABILITY,
    "share": {"tickformat": ".0%", "range": [0, 1.05]},
    "linear": {},
}


def explanation_of(result: StageResult) -> Explanation:
    shown_off = result.stage.explains_when_off and result.stage.name not in result.settings.replaced()
    own: Explainer | None = result.stage.explain if result.ran or shown_off else None
    return (own or before_and_after)(result)


def stage_text(result: StageResult, explanation: Explanation) -> Markup:
    stage, state = result.stage, NOTHING
    if replacement := result.settings.replaced().get(stage.name):
        state = say("It is replaced by {stage} now.", stage=replacement.label.lower())
    elif not result.ran:
        state = say("It is off now, so it changes nothing.")
    about = paragraph(bold(f"{stage.label}."), stage.meaning, state)
    return block(about) + block(filled_in(explanation, result.context.vocabulary), "formula")


def stage_chart(result: StageResult, picture: Picture, width: int) -> Figure:
    if isinstance(picture, Bars):
        return _bars(result, picture, width)
    # Every rank near the top, both sides of each early cut, and ever fewer down the tail.
    cuts = np.flatnonzero(np.diff(result.kept))[:40]
    spread = np.geomspace(1, result.input_count, 260).astype(int) - 1
    ranks = np.unique(np.concatenate([spread, cuts, cuts + 1, [result.input_count - 1]]))
    match picture:
        case Dots():
            lines, layout = _dots(result, picture, ranks)
        case Moved():
            lines, layout = _moved(result, picture, ranks)
        case None:
            lines, layout = _before_and_after(result, ranks)
    ends = [-0.08, math.log10(max(2, result.input_count)) + 0.08]
    title = f"rank among {count(result.input_count, 'token')}"
    x_axis = axis(title, type="log", dtick=1, tickformat=",", range=ends)
    return make_figure(lines, 300, width=width, showlegend=True, xaxis=x_axis, **layout)


Ranks = NDArray[np.intp]
Drawing = tuple[list[dict[str, Any]], dict[str, Any]]  # lines and layout


def _over(name: str, ranks: Ranks, heights: Scores, series: int, **options: Any) -> dict[str, Any]:
    return line(name, (ranks + 1).tolist(), heights[ranks].tolist(), series, **options)


def _guide(name: str, x: list[float], y: list[float]) -> dict[str, Any]:
    return line(name, x, y, _GUIDE, dash="dash", mode="lines")


def _dots(result: StageResult, picture: Dots, ranks: Ranks) -> Drawing:
    heights = result.p if picture.heights is None else picture.heights
    steps = _over(picture.axis, ranks, heights, 2, mode="lines")
    lines = [steps | {"line": {"shape": "hv", "color": "var(--field)", "width": 1}}] if picture.stairs else []
    lines.append(_over("kept", ranks[result.kept[ranks]], heights, _KEPT, mode="markers"))
    lines.append(_over("removed", ranks[~result.kept[ranks]], heights, _REMOVED, mode="markers"))
    for name, level in picture.levels.items():
        if level or picture.scale != "log":
            lines.append(_guide(name, [1, max(2, result.input_count)], [level] * 2))
    if picture.cut:
        lines.append(_guide("the cut", [result.output_count + 0.5] * 2, [result.p[result.p > 0][-1], result.p[0]]))
    layout: dict[str, Any] = {"yaxis": axis(picture.axis, **_SCALES[picture.scale])}
    if picture.band:
        wash = {"fillcolor": "var(--kept-wash)", "line": {"width": 0}, "layer": "below"}
        low, high = picture.band
        layout["shapes"] = [{"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high, **wash}]
    return lines, layout


def _moved(result: StageResult, picture: Moved, ranks: Ranks) -> Drawing:
    marked = np.flatnonzero(np.isin(result.tokens, picture.tokens))
    stay, gone = marked[result.kept[marked]], marked[~result.kept[marked]]
    lines = [
        _over("all tokens", ranks, result.p, _GUIDE, mode="lines"),
        _over(f"{picture.name}: before", stay, result.p, _KEPT, mode="markers"),
        _over(f"{picture.name}: after", stay, result.p_after, 3, mode="markers"),
        _over("removed", gone, result.p, _REMOVED, mode="markers"),
    ]
    if len(marked):
        name = plotly_text(label(result.context.vocabulary.token(int(result.tokens[marked[0]])), 10))
        style = {"mode": "text", "text": [name], "textposition": "top right", "showlegend": False, "cliponaxis": False}
        lines.append(_over("", marked[:1], result.p, _KEPT, **style))
    return lines, {"yaxis": axis("probability", **_LOG_PROBABILITY)}


def _before_and_after(result: StageResult, ranks: Ranks) -> Drawing:
    lines = [
        _over("before this stage", ranks, result.p, _GUIDE),
        _over("after it", ranks[result.kept[ranks]], result.p_after, _KEPT, mode="markers"),
        _over("removed", ranks[~result.kept[ranks]], result.p, _REMOVED, mode="markers"),
    ]
    return lines, {"yaxis": axis("probability", tickformat=".0%", rangemode="tozero")}


def _bars(result: StageResult, picture: Bars, width: int) -> Figure:
    peak = np.max(list(picture.distributions.values()), axis=0)
    tokens = best(from_weights(peak), 8 if width > 500 else 4)
    names = [plotly_text(label(result.context.vocabulary.token(token), 12 if width > 800 else 9)) for token in tokens]
    looks = (HATCHED, {"color": "var(--kept-soft)"}, {"color": "var(--kept)"})
    bars: list[dict[str, Any]] = [
        {
            "type": "bar",
            "name": name,
            "offsetgroup": name,
            "x": list(range(len(tokens))),
            "y": shares[tokens].tolist(),
            "marker": look,
        }
        for (name, shares), look in zip(
            picture.distributions.items(), looks[-len(picture.distributions) :], strict=True
        )
    ]
    if picture.green is not None:
        last = bars.pop()
        for name, colour, wanted in (("green", "var(--good)", picture.green), ("red", "var(--masked)", ~picture.green)):
            places = [place for place, token in enumerate(tokens) if wanted[token]]
            own = {"name": f"{last['name']}: {name}", "x": places, "y": [last["y"][place] for place in places]}
            bars.append(
                last | own | {"marker": {"color": colour}, "text": name, "textposition": "outside", "cliponaxis": False}
            )
    x_axis = axis(tickvals=list(range(len(tokens))), ticktext=names, tickfont={"family": "var(--mono)"})
    return make_figure(
        bars, 300, width=width, showlegend=True, xaxis=x_axis, yaxis=axis("probability", tickformat=".0%")
    )


def memory_chart(memories: Mapping[int, Any], plot: MemoryPlot, current: int, width: int) -> Figure | None:
    """`memories` has what a stage remembered after each token, counted from 1. Only numbers are drawn."""
    series: dict[str, dict[int, float]] = {}
    for token, memory in memories.items():
        for name, value in memory.items() if isinstance(memory, dict) else [("memory", memory)]:
            if isinstance(value, Real) and math.isfinite(value):
                series.setdefault(str(name), {})[token] = float(value)
    if not series:
        return None
    lines = [line(name, list(points), list(points.values()), n) for n, (name, points) in enumerate(series.items(), 1)]
    ends = [min(memories) - 0.5, max(memories) + 0.5]
    lines += [_guide(name, ends, [level] * 2) for name, level in plot.levels.items()]
    here = {"type": "rect", "yref": "paper", "x0": current - 0.5, "x1": current + 0.5, "y0": 0, "y1": 1}
    here |= {"fillcolor": "var(--kept-wash)", "line": {"width": 0}, "layer": "below"}
    x_axis = axis("after this token of the reply", dtick=1 if len(memories) < 12 else None)
    return make_figure(lines, 260, width=width, showlegend=True, xaxis=x_axis, yaxis=axis(plot.axis), shapes=[here])
