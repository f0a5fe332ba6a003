"""Explore under a stepwise strategy: extend the reply, and draw one position of it."""

from __future__ import annotations

import time

from playground.base.sequences import shared_length
from playground.constraints.language import last_word
from playground.core.decoder import Decoder
from playground.core.recorder import build_trace
from playground.core.run import Run
from playground.core.trace import Position, Step
from playground.server.explore.branches import TreeBuilder
from playground.server.explore.inspector import inspect
from playground.server.explore.records import refiltered, reply_steps
from playground.server.explore.screen import Screen
from playground.server.explore.view import View
from playground.views import captions
from playground.views.chart import chart_buttons, token_chart
from playground.views.constraint import why_masked
from playground.views.funnel import funnel
from playground.views.reading import after_name, fatal_stage, telling_trap
from playground.views.reply import reply_strip, reply_text
from playground.views.text import button, code, percent, shorten
from playground.views.tree import Tree, draw_tree


def settle(view: View, decoder: Decoder) -> View:
    """Cut the reply back to what is still possible, as when the mask is switched on again."""
    for tokens in (view.tokens, *(branch.tokens for branch in view.branches)):
        decoder.check_tokens(tokens)
    tokens = view.tokens[: min(decoder.valid_length(view.tokens), decoder.room)]
    can_go_on = not decoder.has_ended(tokens) and len(tokens) < decoder.room
    open_end = can_go_on and (view.open_end or not tokens or tokens != view.tokens)
    return view.replace(
        tokens=tokens,
        forced=tuple(index for index in view.forced if index < len(tokens)),
        open_end=open_end,
        position=min(view.position, len(tokens) + open_end - 1),
    )


def extend(view: View, run: Run, seconds: float) -> View:
    """Add one token or, given any `seconds`, go on for that long."""
    deadline, tokens, stuck = time.monotonic() + seconds, view.tokens, False
    for move in run.resumed(tokens).moves():
        tokens = move.tokens if seconds else move.tokens[: len(tokens) + 1]  # a jump is stepped through too
        stuck = move.last and tokens == move.tokens and not run.decoder.is_finished(tokens)
        if time.monotonic() >= deadline:
            break
    open_end = stuck and (bool(seconds) or tokens == view.tokens)
    return view.replace(tokens=tokens, open_end=open_end, position=len(tokens) + open_end - 1)


def steps_of(view: View, decoder: Decoder) -> list[Step]:
    return reply_steps(decoder, view.tokens, view.forced)


def most_telling_position(view: View, decoder: Decoder) -> int:
    """Where a run comes to rest: at its end if that went wrong, else at a trap or the grammar's first choice."""
    if not decoder.masks or not decoder.has_ended(view.tokens):
        return view.position
    steps = steps_of(view, decoder)
    first_choice = next((index for index, step in enumerate(steps) if step.real_choice), view.position)
    return first_choice if (trap := telling_trap(steps)) is None else trap


def paint(view: View, run: Run, chart_width: int, full_width: int) -> Screen:
    decoder = run.decoder
    settings, masked = view.scenario.sampling, decoder.masks is not None
    steps, path = steps_of(view, decoder), view.tokens[: view.position]
    here, drawn = refiltered(decoder, path, steps[view.position] if view.position < len(steps) else None)
    dead_end = None
    if view.open_end:
        last = here if view.position == len(steps) else refiltered(decoder, view.tokens, None)[0]
        dead_end = last if fatal_stage(last) else None
    trace = build_trace(decoder, steps, dead_end, run.bill)
    done = decoder.is_finished(view.tokens) or dead_end is not None
    tree = TreeBuilder(view, decoder).build(here)

    ending = captions.ending(trace) if done else None
    state = {"eos": "finished", "length": "cut off", "dead_end": "dead end"}[trace.finish] if done else "more to come"
    open_slot = ("✕ dead end" if dead_end else "next") if view.open_end else ""
    panels = {
        "reply": reply_strip(trace.prefill_tokens, steps, view.position, masked, open_slot),
        "reply-text": reply_text(trace),
        "tried": _tried(view, decoder),
        "caption": _caption(view, here, drawn) + (ending.html() if ending else ""),
        "tree": draw_tree(tree, view.selected),
        "selection": _selection(view, decoder, tree),
        "chart-rows": chart_buttons(here, path),
        "funnel": funnel(here, settings, masked, view.stage),
    }
    closer_look, figures = inspect(view, decoder, full_width)
    panels |= closer_look
    figures["chart"] = token_chart(here, after_name(settings, masked), chart_width)
    positions = len(steps) + view.open_end
    return Screen(view, positions, done, f"token {view.position + 1} of {positions} · {state}", panels, figures)


def _caption(view: View, here: Position, drawn: int | None) -> str:
    caption = captions.explain(here, view.scenario.sampling)
    changed = captions.second_thoughts(here, drawn) if isinstance(here, Step) else None
    if changed and isinstance(here, Step):
        # The usual sentence says how the token was drawn, which is no longer so; a trap is still a trap.
        return changed.html(button("Choose again from here", "resample")) + caption.html() * (caption.tone == "trap")
    can_measure = view.active_scenario().constraint and isinstance(here, Step) and here.real_choice
    return caption.html(button("Measure the bias →", "measureBias") if can_measure else "")


def _tried(view: View, decoder: Decoder) -> str:
    chips = []
    for index, branch in enumerate(view.branches):
        fork = shared_length(branch.tokens, view.tokens)
        text = "…" * bool(fork) + shorten(
            last_word(decoder.data(branch.tokens[:fork])) + decoder.vocabulary.text(branch.tokens[fork:]), 24
        )
        note = " no grammar" * (branch.unmasked and view.scenario.constraint is not None)
        if branch.tokens[fork:]:
            chips.append(button(code(text) + note, "restore", "small", branch=index, position=fork))
    off = f'<span class="warn">The grammar is switched off.</span> {button("Switch it on", "mask", "small")}'
    return (
        off * bool(view.unmasked and view.scenario.constraint)
        + '<span class="hint">Branches tried:</span>' * bool(chips)
        + "".join(chips)
    )


def _selection(view: View, decoder: Decoder, tree: Tree) -> str:
    selected = view.selected or ()
    lineage = [node for node in tree.nodes() if node.path == selected[: len(node.path)]]
    if not lineage or lineage[-1].path != selected:
        return ""
    node, path = lineage[-1], list(selected)
    about = (
        f"{code(node.candidate)} is the model's number {node.candidate.rank:,} there, at "
        f"{percent(node.candidate.probability)}."
    )
    masked = next((step for step in lineage if step.kind == "masked"), None)
    if masked and decoder.masks:
        before = decoder.data(masked.path[:-1])
        piece = masked.candidate.data if masked.candidate.role == "text" else b""
        why = why_masked(masked.candidate, before, decoder.masks.language.check(before + piece))
        about = why if masked is node else f"{about} It lies past a masked token: {why}"
    buttons = ""
    if decoder.vocabulary.exists[node.candidate.token_id] and node.kind != "shown":
        text = "Run on without the grammar" if masked else "Take this branch"
        buttons = button(text, "take", "small primary", path=path, unmasked=bool(masked))
    elif node.kind == "shown":
        buttons = button("Go to this token", "go", "small", position=len(path) - 1)
    buttons += button("Fold", "fold", "small", path=path) * (selected in view.expanded and bool(node.children))
    return f"<p>{about}</p><div>{buttons}</div>"
