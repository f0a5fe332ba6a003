"""The first screen, drawn from a recorded trace so that it does not wait for the model.

`python -m playground.server.explore.recorded` records it again.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from playground.base.resources import ASSETS, examples
from playground.core.trace import Trace
from playground.views.captions import Caption, explain
from playground.views.chart import token_chart
from playground.views.funnel import funnel
from playground.views.reading import after_name, telling_trap
from playground.views.replay import recorded_tree
from playground.views.reply import reply_strip

RECORDING = ASSETS / "opening-trace.json"


@cache
def recorded_trace() -> Trace:
    return Trace.model_validate_json(RECORDING.read_text(encoding="utf-8"))


def record() -> Trace:
    from playground import run

    return run(next(iter(examples().values()))["scenario"])


def paint_recorded(chart_width: int) -> dict[str, Any]:
    trace = recorded_trace()
    position, settings = telling_trap(trace.steps) or 0, trace.scenario.sampling
    step = trace.steps[position]
    label = Caption(
        "plain", "A recorded run.", f"{trace.scenario.model} is still loading; its live run will replace this one."
    )
    panels = {
        "reply": reply_strip(trace.prefill_tokens, trace.steps, position, masked=True),
        "idle": label.html(),
        "caption": explain(step, settings).html(),
        "tree": recorded_tree(trace, position),
        "funnel": funnel(step, settings, True, None),
    }
    figures = {"chart": token_chart(step, after_name(settings, True), chart_width)}
    return {"panels": panels, "figures": figures, "position": position, "positions": len(trace.steps)}


if __name__ == "__main__":
    RECORDING.write_text(record().model_dump_json() + "\n", encoding="utf-8")
