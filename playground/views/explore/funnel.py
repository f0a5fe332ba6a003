"""The funnel: the tokens, and the model's own probability of them, that each stage left."""

from dataclasses import dataclass
from itertools import groupby

from markupsafe import Markup

from playground.formats.sampler_registry import Sampler, sampler_named
from playground.formats.sampling import Sampling
from playground.formats.trace import Position, Stage
from playground.views.digits import setting
from playground.views.markup import NOTHING, macro, say

_draw = macro("funnel.html", "funnel")


@dataclass(frozen=True)
class _Box:
    style: str
    titles: dict[str, str]  # by stage; idle ones share a box
    note: str  # why they are idle, or what the stage means
    left: Stage | None = None


def funnel(position: Position, settings: Sampling, masked: bool, selected: str | None, healed: bool = False) -> Markup:
    """`healed` says that token healing has chosen the tokens that may come here."""
    replaced = settings.replaced()

    def why_idle(stage: Stage) -> Markup:
        nothing_to_mask = not masked and position.mask_kept == position.vocabulary_size
        if not settings.is_on(stage.name) or (sampler_named(stage.name).role == "constraint" and nothing_to_mask):
            return say("off")
        replacement = replaced.get(stage.name)
        return say("replaced by {stage}", stage=replacement.label.lower()) if replacement else NOTHING

    boxes, entering = [], position.vocabulary_size
    for idle, stages in groupby(position.stages, key=why_idle):
        if idle:
            boxes.append(_Box("off", {stage.name: sampler_named(stage.name).label for stage in stages}, idle))
            continue
        for stage in stages:
            known = sampler_named(stage.name)
            masks = known.role == "constraint"
            title = _titled(known, settings)
            if masks and healed:
                title = say("Token healing, and the mask") if masked else say("Token healing")
            elif masks and not masked:
                title = say("Ids with no token")
            if stage.kept > entering:
                title = say("{stage}: a second draw brings tokens back", stage=title)
            style = "dead" if stage.kept == 0 < entering else "mask" if masks else "on"
            boxes.append(_Box(style, {stage.name: title}, known.meaning, stage))
            entering = stage.kept
    return _draw(position.vocabulary_size, boxes, selected)


def _titled(stage: Sampler, settings: Sampling) -> str:
    """With its number, if it has just one."""
    values = list(settings.values_for(stage).values())
    if len(values) != 1 or type(values[0]) not in (int, float):
        return stage.label
    return f"{stage.label} {setting(values[0])}"
