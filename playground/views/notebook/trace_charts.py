"""A trace's charts: the reply along its tokens, and the kept and masked tokens of one step."""

from dataclasses import dataclass
from typing import Any

from playground.base.errors import InputError
from playground.formats.endpoint_trace import EndpointStep, EndpointTrace
from playground.formats.trace import Position, Step, Trace
from playground.views.explore.chart import chart_rows
from playground.views.explore.position_facts import after_name, cut_by, short_name
from playground.views.figures import HATCHED, Figure, axis, line, make_figure, plotly_text
from playground.views.text import count, label, percent, span

_LABELLED = 64  # with more tokens than this, the axis has their numbers
_WHOSE = {"before_mask": "model's probability", "after_mask": "after the server's mask", "unknown": "as reported"}
_MONO = {"family": "var(--mono)"}
_KEPT = {"color": "var(--kept)"}


def reply_chart(trace: Trace, indices: range, width: int) -> Figure:
    steps: dict[int, Step | EndpointStep] = {index: trace.steps[index] for index in indices}
    groups: dict[tuple[str, bool], list[int]] = {}
    for index, step in steps.items():
        if step.chosen.probability is not None:
            groups.setdefault((_whose(step), bool(step.trap)), []).append(index)
    if not groups:
        raise InputError("The server gave no probabilities for this reply, so there is nothing to draw.")
    is_labelled = len(steps) <= _LABELLED
    data = [
        {
            "type": "bar",
            "name": "at a trap" if is_trap else f"chosen token: {whose}",
            "x": places,
            "y": [steps[n].chosen.probability for n in places],
            "width": 0.8 if is_labelled else 1,
            "hovertext": [_about(n, steps[n]) for n in places],
            "hoverinfo": "text",
            "marker": {"color": "var(--masked)" if is_trap else "var(--kept-soft)"},
        }
        for (whose, is_trap), places in sorted(groups.items(), key=lambda group: group[0][1])
    ]
    if trace.scenario.constraint:
        data += _kept_marks(steps, 8 if is_labelled else 4)
    x_axis = axis("step", showgrid=False)
    if is_labelled:
        labels = [plotly_text(label(step.chosen, 16)) for step in steps.values()]
        x_axis = axis(tickvals=list(steps), ticktext=labels, tickangle=-90, tickfont=_MONO, showgrid=False)
        x_axis["ticklabelstandoff"] = 6
        width = max(width, 110 + 17 * len(steps))
    x_axis["range"] = [min(steps) - 0.6, max(steps) + 0.6]
    y_axis = axis(tickformat=".0%", range=[0, 1.05], ticklabelstandoff=6)
    # A trap's own bar is often too short to see.
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    band |= {"fillcolor": "var(--masked-soft)", "opacity": 0.6}
    bands = [band | {"x0": n - 0.5, "x1": n + 0.5} for n, step in steps.items() if step.trap]
    axes = {"xaxis": x_axis, "yaxis": y_axis}
    return make_figure(data, 440, width=width, barmode="overlay", showlegend=True, shapes=bands, **axes)


def _whose(step: Step | EndpointStep) -> str:
    return _WHOSE[step.figures if isinstance(step, EndpointStep) else "before_mask"]


def _about(index: int, step: Step | EndpointStep) -> str:
    return plotly_text(f"step {index}: {label(step.chosen, 40)} {percent(step.chosen.probability or 0)}")


def _kept_marks(steps: dict[int, Step | EndpointStep], size: int) -> list[dict[str, Any]]:
    """A server gives only bounds: the mark is at the lower, and a whisker reaches the upper."""
    marks: list[dict[str, Any]] = []
    for is_trap in (False, True):
        found = {n: kept for n, step in steps.items() if bool(step.trap) == is_trap and (kept := _kept(step))}
        if not found:
            continue
        colour = "var(--masked)" if is_trap else "var(--ink)"
        mark = line("the mask keeps", list(found), [low for low, _ in found.values()], 0, mode="markers")
        mark |= {"marker": {"color": colour, "symbol": "diamond", "size": size}, "cliponaxis": False}
        mark |= {"hovertext": [f"step {n}: the mask keeps {span(*kept)}" for n, kept in found.items()]}
        if any(gaps := [high - low for low, high in found.values()]):
            mark["name"] = "the mask keeps, between bounds"
            mark["error_y"] = {"array": gaps, "arrayminus": [0] * len(gaps), "color": colour, "thickness": 1}
        marks.append(mark | {"hoverinfo": "text", "showlegend": not marks, "legendgroup": "kept"})
    return marks


def _kept(step: Step | EndpointStep) -> tuple[float, float] | None:
    return step.mask_mass_bounds if isinstance(step, EndpointStep) else (step.mask_mass, step.mask_mass)


@dataclass(frozen=True)
class _Row:
    name: str
    own: float | None
    after: tuple[float, float] | None  # the same twice, where it is exact
    removed_by: str = ""
    is_chosen: bool = False


def _rows(position: Position) -> list[_Row]:
    listed, chosen = chart_rows(position), position.chosen if isinstance(position, Step) else None
    rows = [
        _Row(label(c, 20), c.probability, (c.after, c.after), short_name(s) if (s := cut_by(c)) else "", c == chosen)
        for c in listed
    ]
    rest = position.others(listed)
    others = _Row(count(rest.count, "other"), rest.probability, (rest.after,) * 2, "" if rest.left else "all removed")
    return [*rows, others] if rest.count else rows


def _served_rows(step: EndpointStep) -> list[_Row]:
    if not step.favourite:
        raise InputError("The server gave no top tokens for this step, so there is nothing to draw.")
    allowed = [token for token in step.candidates if token.allowed]
    wanted = list(dict.fromkeys([step.chosen, *step.candidates[:4], *allowed[:6], *step.candidates]))[:10]
    return [
        _Row(label(c, 20), c.probability, step.share_of(c), "grammar" if c.allowed is False else "", c == step.chosen)
        for c in step.candidates
        if c in wanted
    ]


def step_chart(trace: Trace, index: int, width: int) -> Figure:
    """Two panels on the same rows: the model's probability, and what became of it."""
    if isinstance(trace, EndpointTrace):
        rows, before, after = _served_rows(trace.steps[index]), _whose(trace.steps[index]), "after the mask"
    else:
        rows, before = _rows(trace.recorded_positions()[index]), _WHOSE["before_mask"]
        after = after_name(trace.scenario.chain(), trace.scenario.constraint is not None)
    kept, removed = ({n: row for n, row in enumerate(rows) if bool(row.removed_by) == cut} for cut in (False, True))
    fates = {n: _fate(row) for n, row in enumerate(rows)}
    data = [
        _bars("kept", {n: _own(row) for n, row in kept.items()}, {"color": "var(--kept-soft)"}),
        _bars("removed", {n: _own(row) for n, row in removed.items()}, HATCHED),
        _bars(plotly_text(after), fates, _KEPT) | {"xaxis": "x2", "showlegend": False},
    ]
    data[2]["textfont"] = {"color": ["var(--masked)" if row.removed_by else "var(--ink)" for row in rows]}
    scale = {"showticklabels": False, "showgrid": False, "side": "top"}
    names = [plotly_text(row.name) for row in rows]
    y_axis = axis(tickvals=list(fates), ticktext=names, tickfont=_MONO, ticklabelstandoff=6, showgrid=False)
    return make_figure(
        [bars for bars in data if bars["y"]],
        130 + 30 * len(rows),
        width=width,
        xaxis=axis(before, domain=[0, 0.45], range=[0, 1.35], **scale),
        xaxis2=axis(plotly_text(after), domain=[0.5, 1], range=[0, 1.8], anchor="y", **scale),
        yaxis=y_axis | {"range": [len(rows) - 0.5, -0.5]},
        barmode="overlay",
        legend={"orientation": "h", "y": 0, "yanchor": "top"},
    )


def _own(row: _Row) -> tuple[float, str]:
    return (0, "not given") if row.own is None else (row.own, percent(row.own))


def _fate(row: _Row) -> tuple[float, str]:
    mark = " ◀ chosen" if row.is_chosen else ""
    if row.removed_by:
        return 0, f"✕ {row.removed_by}{mark}"
    return (row.after[0], span(*row.after) + mark) if row.after else (0, f"not known{mark}")


def _bars(name: str, rows: dict[int, tuple[float, str]], marker: dict[str, Any]) -> dict[str, Any]:
    """By row number, since two tokens may read the same."""
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "y": list(rows),
        "x": [share for share, _ in rows.values()],
        "text": [plotly_text(text) for _, text in rows.values()],
        "width": 0.7,
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "text",
        "marker": marker,
    }
