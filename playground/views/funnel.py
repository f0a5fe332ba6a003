"""The funnel: the tokens, and the model's own probability of them, that each stage left."""

from __future__ import annotations

from html import escape
from itertools import groupby

from playground.core.sampler import Sampler, sampler_named
from playground.core.sampling import Sampling
from playground.core.trace import Position, Stage
from playground.views.text import action, count, percent


def funnel(position: Position, settings: Sampling, masked: bool, selected: str | None) -> str:
    replaced = settings.replaced()

    def name(stage: Stage, title: str) -> str:
        pressed, click = str(stage.name == selected).lower(), action("stage", stage=stage.name)
        return f'<button type="button" aria-pressed="{pressed}" {click}>{escape(title)}</button>'

    def why_idle(stage: Stage) -> str:
        nothing_to_mask = not masked and position.mask_kept == position.vocabulary_size
        if not settings.is_on(stage.name) or (sampler_named(stage.name).role == "constraint" and nothing_to_mask):
            return "off"
        return f"replaced by {replaced[stage.name].label.lower()}" if stage.name in replaced else ""

    boxes = [_box("Model", "Every token, with the model's own probability.", position.vocabulary_size, 1.0, "")]
    entering = position.vocabulary_size
    for idle, stages in groupby(position.stages, key=why_idle):
        if idle:
            names = " · ".join(name(stage, sampler_named(stage.name).label) for stage in stages)
            boxes.append(f'<li class="stage off"><b>{names}</b><span>{idle}</span></li>')
            continue
        for stage in stages:
            known = sampler_named(stage.name)
            masks = known.role == "constraint"
            title = "Ids with no token" if masks and not masked else _titled(known, settings)
            style = "dead" if stage.kept == 0 < entering else "mask" if masks else "on"
            title += ": a second draw brings tokens back" * (stage.kept > entering)
            boxes.append(_box(name(stage, title), known.meaning, stage.kept, stage.kept_mass, style))
            entering = stage.kept
    return f'<ol class="funnel">{"".join(boxes)}</ol>'


def _titled(stage: Sampler, settings: Sampling) -> str:
    """With its number, if it has just one."""
    values = list(settings.values_for(stage).values())
    return f"{stage.label} {values[0]:g}" if len(values) == 1 and type(values[0]) in (int, float) else stage.label


def _box(title: str, meaning: str, kept: int, mass: float, style: str) -> str:
    left = "removed the last token" if style == "dead" else f"{count(kept, 'token')} · {percent(mass)}"
    return (
        f'<li class="stage {style}" title="{escape(meaning)}"><b>{title}</b><span>{left}</span>'
        f'<i class="mass" style="width:{100 * mass:.1f}%"></i></li>'
    )
