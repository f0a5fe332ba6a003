"""The funnel: the tokens, and the model's own probability of them, that each stage left."""

from __future__ import annotations

from itertools import groupby

from playground.core.scenario import STAGE_SETTINGS, Sampling
from playground.core.trace import Position, Stage
from playground.views.text import STAGE_LABELS, STAGE_MEANINGS, action, count, percent


def funnel(position: Position, settings: Sampling, masked: bool, selected: str | None) -> str:
    def name(stage: Stage, title: str) -> str:
        pressed = str(stage.name == selected).lower()
        return f'<button type="button" aria-pressed="{pressed}" {action("stage", stage=stage.name)}>{title}</button>'

    def is_on(stage: Stage) -> bool:
        if stage.name == "mask":
            return masked or position.mask_kept < position.vocabulary_size
        return settings.is_on(stage.name)

    boxes = [_box("Model", "Every token, with the model's own probability.", position.vocabulary_size, 1.0, "")]
    entering = position.vocabulary_size
    for on, run in groupby(position.stages, key=is_on):
        stages = list(run)
        if not on:
            names = " · ".join(name(stage, STAGE_LABELS[stage.name]) for stage in stages)
            boxes.append(f'<li class="stage off"><b>{names}</b><span>off</span></li>')
        for stage in stages if on else []:
            title = STAGE_LABELS[stage.name] if masked or stage.name != "mask" else "Ids with no token"
            if len(STAGE_SETTINGS[stage.name]) == 1:
                title += f" {getattr(settings, STAGE_SETTINGS[stage.name][0]):g}"
            style = "dead" if stage.kept == 0 < entering else "mask" if stage.name == "mask" else "on"
            boxes.append(_box(name(stage, title), STAGE_MEANINGS[stage.name], stage.kept, stage.kept_mass, style))
            entering = stage.kept
    return f'<ol class="funnel">{"".join(boxes)}</ol>'


def _box(title: str, meaning: str, kept: int, mass: float, style: str) -> str:
    left = "removed the last token" if style == "dead" else f"{count(kept, 'token')} · {percent(mass)}"
    return (
        f'<li class="stage {style}" title="{meaning}"><b>{title}</b><span>{left}</span>'
        f'<i class="mass" style="width:{100 * mass:.1f}%"></i></li>'
    )
