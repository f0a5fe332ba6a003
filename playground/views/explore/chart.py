"""The kept and masked chart: a table with bars, and the same as a picture to export."""

from dataclasses import dataclass

from markupsafe import Markup

from playground.base.tokens import Tokens
from playground.formats.trace import Candidate, Position, Step
from playground.views.explore.position_facts import cut_by, short_name
from playground.views.markup import macro, say
from playground.views.text import can_strike, label, percent

_table, _picture = macro("chart.html", "chart"), macro("chart.html", "picture")
SIZES = {10: 4, 7: 3, 5: 2}  # rows, and how many of them are the model's top tokens; the page shows what fits


def chart_rows(position: Position, size: int = 10) -> list[Candidate]:
    """Survivors are picked apart from the model's top tokens, or they would vanish in just the case that matters."""
    survivors = sorted((c for c in position.candidates if c.after > 0), key=lambda c: -c.after)
    wanted = [position.chosen] if isinstance(position, Step) else []
    wanted += position.candidates[: SIZES[size]] + survivors[: size - SIZES[size]]
    wanted += sorted(position.candidates, key=lambda candidate: not candidate.allowed)
    return sorted(list({c.rank: c for c in wanted}.values())[:size], key=lambda candidate: candidate.rank)


@dataclass(frozen=True)
class Row:
    token: Candidate
    sizes: list[int]  # of the charts that hold it
    removed_by: str
    struck: bool
    mark: Markup | None  # if the reply has it
    about: Markup


def _rows(position: Position, listed: dict[int, list[Candidate]]) -> list[Row]:
    ranks = {size: {token.rank for token in tokens} for size, tokens in listed.items()}
    rows = []
    for token in position.candidates:
        if not (sizes := [size for size in ranks if token.rank in ranks[size]]):
            continue
        remover, mark = short_name(stage) if (stage := cut_by(token)) else "", None
        if isinstance(position, Step) and token.token_id == position.token_id:
            mark = say("forced") if position.by in ("visitor", "grammar") else say("chosen")
        rows.append(Row(token, sizes, remover, bool(remover) and can_strike(token), mark, _about(token, remover)))
    return rows


def _about(token: Candidate, remover: str) -> Markup:
    values = {"token": label(token), "own": percent(token.probability), "stage": remover}
    if not token.allowed:
        return say("{token}: {own}, removed by {stage}. See why.", **values)
    if remover:
        return say("{token}: {own}, removed by {stage}. Force it.", **values)
    return say("{token}: {own}, and {after} after the chain. Force it.", after=percent(token.after), **values)


def token_chart(position: Position, after_name: str, at: int | None = None, selected: Tokens | None = None) -> Markup:
    """With `at`, its place in the reply, its rows can be clicked."""
    listed = {size: chart_rows(position, size) for size in SIZES}
    others = {size: position.others(tokens) for size, tokens in listed.items()}
    picked = selected[-1] if selected and len(selected) - 1 == at else None
    return _table(_rows(position, listed), others, after_name, at, picked)


def chart_picture(position: Position, after_name: str) -> str:
    """An SVG file."""
    listed = chart_rows(position)
    return str(_picture(_rows(position, {len(listed): listed}), position.others(listed), after_name))
