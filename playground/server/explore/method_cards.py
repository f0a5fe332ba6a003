"""The cards of the methods that work under any strategy: token healing, and a watermark's detector."""

from bisect import bisect_right
from itertools import accumulate

from markupsafe import Markup

from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder
from playground.engine.detection import detection
from playground.engine.recording.healing import record_healing
from playground.formats.detection import Detection
from playground.formats.sampler_registry import SAMPLERS
from playground.server.explore.records import cached_for_path
from playground.server.explore.strip import window
from playground.views.explore.healing import healing_panel
from playground.views.explore.watermark import watermark_panel
from playground.views.markup import button


def method_cards(decoder: Decoder, tokens: Tokens, shown: int | None, hides_first: bool) -> dict[str, Markup]:
    """`shown` is the token of the reply that the screen is about, if there is one."""
    panels = {}
    if not hides_first and (healed := cached_for_path(decoder, (), "healing", lambda: record_healing(decoder), 20_000)):
        panels["healing"] = healing_panel(healed, list(map(decoder.vocabulary.token, decoder.full_sequence(())[-4:])))
    if found := reply_detection(decoder, tokens):
        here = None
        if shown is not None and shown < len(tokens) and found.tokens:  # the detector may split the text differently
            ends = list(accumulate(len(token.data) for token in found.tokens))
            here = min(bisect_right(ends, len(decoder.data(tokens[:shown]))), len(ends) - 1)
        listed = window(len(found.tokens), len(found.tokens) - 1 if here is None else here)
        panels["watermark"] = watermark_panel(found, listed, here)
        panels["edit-reply"] = button(
            "Start from the reply", "type", "small", field="marked-text", value=decoder.text(tokens)
        )
    return panels


def reply_detection(decoder: Decoder, tokens: Tokens) -> Detection | None:
    if not any(stage.detect and decoder.settings.is_on(name) for name, stage in SAMPLERS.items()):
        return None
    marking = decoder.settings.only(lambda stage: bool(stage.detect))
    what, text = ("detection", marking), decoder.reply_bytes(tokens)
    return cached_for_path(
        decoder, tokens, what, lambda: detection(marking, decoder.vocabulary, text), 600 * len(text) + 600
    )
