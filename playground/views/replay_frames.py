"""The frames of a replay, one for each step: written out in a file, and compressed in a notebook, which stores them."""

import base64
import gzip
import json
from collections.abc import Iterable, Mapping
from typing import Any

from playground.views.markup import macro

_frame = macro("replay_frame.html", "frame")


def frame_values(frames: Iterable[Mapping[str, str]], steps: int, most: int | None) -> dict[str, Any]:
    """For replay.html. `most` is a notebook's limit on the steps."""
    drawn = map(_frame, frames)
    if most is None:
        return {"frames": drawn, "packed": "", "left_out": 0}
    packed = base64.b64encode(gzip.compress(json.dumps(list(drawn)).encode(), 6, mtime=0)).decode()
    return {"frames": (), "packed": packed, "left_out": max(0, steps - most)}
