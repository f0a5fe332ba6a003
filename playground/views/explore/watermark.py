"""A watermark's detector at work: the green and red tokens of a text, and z as the text grows."""

import math

from markupsafe import Markup

from playground.formats.detection import THRESHOLD, Detection
from playground.views.digits import apart
from playground.views.markup import Caption, macro, paragraph, say
from playground.views.text import percent

_draw = macro("watermark.html", "detection")
_MOST_POINTS = 300


def watermark_caption(found: Detection) -> Caption:
    if not found.scored:
        return Caption("plain", "Nothing to test yet.", "The first token has none before it to set its colour.")
    title = say(
        "Marked: z = {z}." if found.z >= THRESHOLD else "Not enough evidence: z = {z}.",
        z=apart([found.z, THRESHOLD])(found.z),
    )
    counted = say(
        "{green:,} of {scored:,} tokens are green, where chance would give {expected:.1f}.",
        green=found.green,
        scored=found.scored,
        expected=found.ratio * found.scored,
    )
    chance = say(
        "An unmarked text has a chance of {chance} of being this green.", chance=percent(max(found.p_value, 1e-300))
    )
    return Caption("plain", title, paragraph(counted, chance))


def watermark_panel(
    found: Detection, shown: range, here: int | None = None, earlier: Detection | None = None
) -> Markup:
    """`shown` are the tokens to list, and `here` one to point at. `earlier` is another text's line, to compare with."""
    lines = {"earlier": earlier, "own": found}
    heights = {name: [token.z for token in one.tokens] for name, one in lines.items() if one}
    every = [z for own in heights.values() for z in own]
    low, high = math.floor(min([0, *every])), math.ceil(max([THRESHOLD + 1, *every]))
    length = max(2, *map(len, heights.values()))

    def across(index: int) -> float:
        return round(100 * index / (length - 1), 1)

    def down(z: float) -> float:
        return round(100 * (high - z) / (high - low), 1)

    def points(own: list[float]) -> str:
        indices = sorted({*range(0, len(own), 1 + len(own) // _MOST_POINTS), *range(len(own))[-1:]})
        return " ".join(f"{across(index)},{down(own[index])}" for index in indices)

    return _draw(
        caption=watermark_caption(found),
        tokens=[(index, found.tokens[index]) for index in shown],
        left_out=(shown.start, len(found.tokens) - shown.stop),
        here=here,
        z_here=None if here is None else found.tokens[here].z,
        dot=None if here is None else (across(here), down(found.tokens[here].z)),
        lines={name: points(own) for name, own in heights.items()},
        levels={level: down(level) for level in (0, THRESHOLD, *([high] if high > 1.4 * THRESHOLD else []))},
        threshold=THRESHOLD,
        length=length,
    )
