"""The first screen, drawn from a recorded trace so that it does not wait for the model.

`python -m playground.explore.recorded` records it again.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from playground.resources import ASSETS, examples
from playground.trace import Step, Trace
from playground.views.captions import Caption, explain
from playground.views.chart import token_chart
from playground.views.funnel import funnel
from playground.views.reading import after_name, cut_by, telling_trap
from playground.views.reply import reply_strip
from playground.views.tree import Node, Tree, draw_tree

RECORDING = ASSETS / "opening-trace.json"


@cache
def recorded_trace() -> Trace:
    return Trace.model_validate_json(RECORDING.read_text(encoding="utf-8"))


def record() -> Trace:
    from playground import run

    return run(next(iter(examples().values()))["scenario"])


def _branches(steps: list[Step], width: int) -> list[Node]:
    """The likeliest removed and kept tokens of the first step, with the later steps below the chosen one."""
    step = steps[0]
    shown = [c for c in step.candidates if cut_by(c)][:width] + [c for c in step.candidates if not cut_by(c)][
        : 2 * width
    ]
    nodes = []
    for candidate in (c for c in step.candidates if c in shown or c == step.chosen):
        node = Node(candidate, (), "masked" if not candidate.allowed else "cut" if cut_by(candidate) else "kept")
        if candidate == step.chosen:
            node.kind, node.children = "shown", _branches(steps[1:], 0) if steps[1:] else []
        nodes.append(node)
    return nodes


def paint_recorded(chart_width: int) -> dict[str, Any]:
    trace = recorded_trace()
    position, settings = telling_trap(trace.steps) or 0, trace.scenario.sampling
    step, before = trace.steps[position], b"".join(step.chosen.data for step in trace.steps[:position])
    label = Caption(
        "plain", "A recorded run.", f"{trace.scenario.model} is still loading; its live run will replace this one."
    )
    panels = {
        "reply": reply_strip(trace.prefill_tokens, trace.steps, position, masked=True),
        "idle": label.html(),
        "caption": explain(step, settings).html(),
        "tree": draw_tree(
            Tree(before, (), _branches(trace.steps[position : position + 3], 2), 0), None, clickable=False
        ),
        "funnel": funnel(step, settings, True, None),
    }
    return {"panels": panels, "figures": {"chart": token_chart(step, after_name(settings, True), chart_width)}}


if __name__ == "__main__":
    RECORDING.write_text(record().model_dump_json() + "\n", encoding="utf-8")
