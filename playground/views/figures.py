"""What the plotly figures share. Colours are CSS variables, which the page fills in."""

from html import escape
from typing import Any

from markupsafe import Markup

from playground.views.markup import macro

Figure = dict[str, Any]
SERIES = ("var(--masked)", "var(--kept)", "var(--good)", "var(--visitor)", "var(--teal)", "var(--ink)", "var(--field)")
SYMBOLS = ("x", "circle", "square", "diamond", "triangle-up", "star")  # so that colour is never the only cue
HATCHED = {
    "color": "var(--masked-soft)",
    "pattern": {"shape": "/", "size": 7, "solidity": 0.45, "fillmode": "overlay", "fgcolor": "var(--masked)"},
}
_lines = macro("inline.html", "lines")


def plotly_text(text: str) -> str:
    """plotly reads a little HTML in labels, and $…$ as TeX."""
    return escape(text, quote=False).replace("$", "&#36;")


def plotly_lines(lines: list[str]) -> str:
    return str(_lines([Markup(plotly_text(line)) for line in lines]))


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "gridcolor": "var(--line)", "zeroline": False, "automargin": True, **options}


def make_figure(data: list[dict[str, Any]], height: int, **layout: Any) -> Figure:
    return {
        "data": data,
        "layout": {
            "height": height,
            "margin": {"l": 10, "r": 14, "t": 10, "b": 10},
            "font": {"family": "var(--sans)", "size": 14, "color": "var(--ink)"},
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            **layout,
        },
    }


def line(name: str, x: list[Any], y: list[Any], series: int, **options: Any) -> dict[str, Any]:
    colour = SERIES[series % len(SERIES)]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": plotly_text(name),
        "x": x,
        "y": y,
        "line": {"color": colour, "width": 2, "dash": options.pop("dash", "solid")},
        "marker": {"color": colour, "symbol": SYMBOLS[series % len(SYMBOLS)], "size": 7},
        **options,
    }
