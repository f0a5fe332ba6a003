"""A server's trace by itself: as a page that replays it and for the terminal."""

from markupsafe import Markup

from playground.base.resources import styles
from playground.formats.endpoint_reply import data_of
from playground.formats.endpoint_trace import EndpointStep, EndpointTrace
from playground.interop.endpoint.top_chain import Fate
from playground.views.endpoint import captions, panels
from playground.views.explore.tree import draw_tree
from playground.views.markup import NOTHING, render
from playground.views.replay_frames import frame_values
from playground.views.text import label, percent, span

_NO_FIGURE = "-"


def replay_page(trace: EndpointTrace, most: int | None = None) -> str:
    scenario, decided = trace.scenario, {decision.start: decision for decision in trace.decisions}

    reply = trace.reply

    def frame(index: int, step: EndpointStep) -> dict[str, str]:
        fates, decision = [Fate(bounds=step.share_of(one)) for one in step.candidates], decided.get(index)
        caption = captions.explain(step, bool(scenario.constraint)).html()
        before = (scenario.prompt + scenario.prefill).encode() + data_of(reply.steps[:index])
        tree = panels.tree(trace.steps[index : index + 2], 0, fates, before, False)
        return {
            "caption": captions.decision_caption(decision).html() + captions.decision_panel(decision)
            if decision
            else caption,
            "tree": draw_tree(tree, None, clickable=False),
            "chart": panels.chart(step, fates, "after the mask", None) if step.favourite else panels.bare_text(),
            "funnel": NOTHING,
            "whose": captions.WHOSE[trace.steps[0].figures],
        }

    page = render(
        "replay.html",
        styles=Markup(styles()),
        scenario=scenario,
        reply=panels.strip(scenario.prefill, list(enumerate(trace.steps[:most])), 0),
        start=captions.main_step(trace.steps[:most]),
        **frame_values((frame(*entry) for entry in enumerate(trace.steps[:most])), len(trace.steps), most),
        closing=captions.ending(trace),
        ranked=[],
    )
    return str(page)


def step_rows(trace: EndpointTrace) -> list[list[str]]:
    rows = [["step", "token", "by", "probability", "mask keeps", "favourite", ""]]
    for index, step in enumerate(trace.steps):
        own, top = step.chosen, step.favourite
        rows.append(
            [
                str(index),
                label(own, 20),
                step.by,
                _NO_FIGURE if own.probability is None else percent(own.probability),
                span(*step.mask_mass_bounds) if step.mask_mass_bounds else _NO_FIGURE,
                f"{label(top, 20)} {percent(top.probability or 0)}" if top and top != own else "",
                "TRAP" if step.trap else "TRAP?" if step.may_be_trap else "",
            ]
        )
    return rows
