"""Explore under a stepwise strategy: extend the reply, and draw one position of it."""

import time

from markupsafe import Markup

from playground.base.errors import InputError
from playground.engine.decoder import Decoder
from playground.engine.run import Run
from playground.formats.strategy import STRATEGIES
from playground.formats.trace import Finish, Position, Step
from playground.model.gpu_lease import long_work, slice_is_over
from playground.server.explore.branches import TreeBuilder
from playground.server.explore.inspector import inspect
from playground.server.explore.method_cards import method_cards
from playground.server.explore.records import cached_for_path, refiltered, reply_steps
from playground.server.explore.screen import Screen
from playground.server.explore.strip import ending, go_on, strip_panels
from playground.server.explore.tried import tried_panel
from playground.server.explore.view import PASTED, View
from playground.views.explore import captions, small_panels
from playground.views.explore.chart import token_chart
from playground.views.explore.constraint import before_the_marker, why_masked
from playground.views.explore.funnel import funnel
from playground.views.explore.grown_tree import draw_grown_tree
from playground.views.explore.position_facts import after_name, cut_by, fatal_stage, main_trap
from playground.views.explore.tree import Tree, draw_tree
from playground.views.markup import NOTHING, button, joined, paragraph

_SEARCHED = 256  # a longer reply is shown at its end, since its first logits may be evicted


def settle(view: View, decoder: Decoder) -> View:
    """Cut the reply back to what is still possible, as when the mask is switched on again."""
    decoder.check_tokens(view.tokens)
    others = (*(branch.tokens for branch in view.branches), *view.expanded, *view.grown, view.selected or ())
    if max(max(path, default=0) for path in others) >= len(decoder.vocabulary):
        raise InputError("A branch of this reply holds a token that this model lacks.", field="path")
    tokens = view.tokens[: min(decoder.valid_length(view.tokens), decoder.context_left)]
    was_cut = len(tokens) < len(view.tokens)
    can_go_on = not decoder.has_ended(tokens) and len(tokens) < decoder.context_left
    open_end = can_go_on and (view.open_end or not tokens or was_cut)
    return view.replace(tokens=tokens, open_end=open_end, position=min(view.position, len(tokens) + open_end - 1))


def extend(view: View, run: Run, seconds: float) -> View:
    """Add one token or, given any `seconds`, go on for that long."""
    deadline, tokens, stuck = time.monotonic() + seconds, view.tokens, False
    with long_work(bool(seconds)):
        for step in run.resumed(tokens).steps():
            tokens = step.tokens if seconds else step.tokens[: len(tokens) + 1]  # a jump is stepped through too
            stuck = step.last and tokens == step.tokens and not run.decoder.is_finished(tokens)
            if slice_is_over(deadline):
                break
    open_end = stuck and (bool(seconds) or tokens == view.tokens)
    return view.replace(tokens=tokens, open_end=open_end, position=len(tokens) + open_end - 1)


def steps_of(view: View, decoder: Decoder) -> list[Step]:
    return reply_steps(decoder, view.tokens, view.forced, borrowed=view.borrowed)


def position_of(view: View, decoder: Decoder, also: tuple[int, ...] = ()) -> tuple[Position, int | None]:
    """The position shown, under the current settings, and the token that they would draw there."""
    shown = reply_steps(decoder, view.tokens[: view.position + 1], view.forced, view.position, view.borrowed)
    return refiltered(decoder, view.tokens[: view.position], next(iter(shown), None), also)


def position_to_show(view: View, decoder: Decoder) -> int:
    """What to show when a run finishes: its end if that went wrong, else a trap or the first choice."""
    if not decoder.masks or not decoder.has_ended(view.tokens) or len(view.tokens) > _SEARCHED:
        return view.position
    steps = steps_of(view, decoder)
    first_choice = next((index for index, step in enumerate(steps) if step.real_choice), view.position)
    return first_choice if (trap := main_trap(steps)) is None else trap


def paint(asked: View, whole: View, run: Run, width: int) -> Screen:
    decoder, view = run.decoder, _without_spoilers(whole)
    settings, masked = view.scenario.sampling, decoder.masks is not None
    builder = TreeBuilder(view, decoder)
    here, drawn = position_of(view, decoder, builder.wanted_here())
    stuck = whole.open_end and bool(
        fatal_stage(here if view.position == len(whole.tokens) else refiltered(decoder, whole.tokens, None)[0])
    )
    positions, done = len(whole.tokens) + whole.open_end, stuck or decoder.is_finished(whole.tokens)
    finish: Finish | None = "dead_end" if stuck else decoder.finish(whole.tokens) if done else None
    slot = "hidden" if view.hide == "this" else "" if not view.open_end else "dead_end" if stuck else "next"
    panels = strip_panels(view, decoder, range(len(view.tokens)), slot)
    panels["tried"] = tried_panel(view, decoder)
    panels |= method_cards(decoder, view.tokens, view.position, hides_first=view.hide == "this" and not view.tokens)
    panels["status"] = small_panels.status(
        "token", view.position, positions, finish if view.hide == "nothing" else None
    )

    if view.hide == "this":
        context = decoder.vocabulary.text(decoder.full_sequence(view.tokens)[-60:])
        panels |= {"caption": captions.guess().html(), "chart": small_panels.text_so_far(context)}
        panels["tree"] = draw_tree(builder.up_to_here(), None, clickable=False)
        return Screen.of(asked, whole, run, panels, positions=positions, done=done)

    tree = builder.build(here)
    closer_look, figures = inspect(view, decoder, width)
    if not (closing := ending(view, decoder)):
        panels["status"] = paragraph(panels["status"], go_on(view, decoder, "small"))
    panels |= closer_look | {
        "caption": _caption(view, here, drawn) + closing,
        "tree": _drawn(tree, view, decoder),
        "coverage": small_panels.coverage(builder.coverage(tree), len(view.grown), bool(settings.greedy_stage())),
        "selection": _selection(view, decoder, tree),
        "chart": token_chart(here, after_name(settings, masked), view.position, view.selected),
        "funnel": funnel(here, settings, masked, view.stage, bool(decoder.healing) and not view.position),
    }
    return Screen.of(asked, whole, run, panels, figures=figures, positions=positions, done=done)


def _drawn(tree: Tree, view: View, decoder: Decoder) -> Markup:
    """Most moves of a slider leave the tree as it was, and drawing it is a third of a repaint."""
    if view.grown:
        return draw_grown_tree(tree, view.selected)
    if view.selected:
        return draw_tree(tree, view.selected)
    nodes = tuple((n.path, n.kind, n.tried, n.leads_to, n.candidate and cut_by(n.candidate)) for n in tree.nodes())
    what = "tree", nodes, tree.here, tree.can_expand
    return cached_for_path(decoder, tree.path, what, lambda: draw_tree(tree, None), 1000 * len(nodes))


def _without_spoilers(view: View) -> View:
    if view.hide == "nothing":
        return view
    tokens = view.tokens[: view.position + (view.hide == "later")]
    return view.replace(tokens=tokens, open_end=view.position == len(tokens), branches=(), expanded=(), grown=())


def _caption(view: View, here: Position, drawn: int | None) -> Markup:
    lenders = {kind: strategy.label for kind, strategy in STRATEGIES.items()} | {PASTED: "your reply"}
    lender = lenders.get(view.lender)
    caption = captions.explain(here, view.scenario.sampling, lender=lender)
    own = isinstance(here, Step) and view.position >= view.borrowed
    if own and isinstance(here, Step) and (changed := captions.draw_changed(here, drawn)):
        # The usual sentence says how the token was drawn, which is no longer so; a trap is still a trap.
        trap = captions.explain(here.replace(by="earlier"), view.scenario.sampling)
        again = changed.html(button("Choose again from here", "resample"))
        return again + trap.html() if trap.tone == "trap" else again
    can_measure = view.active_scenario().constraint and isinstance(here, Step) and here.real_choice
    steering = [one for one in view.scenario.sampling.running() if one.role == "steer" and one.name != view.stage]
    pictures = joined(button(f"{one.label} here →", "stage", stage=one.name) for one in steering)
    return caption.html(pictures + (button("Measure the bias →", "measure") if can_measure else NOTHING))


def _selection(view: View, decoder: Decoder, tree: Tree) -> Markup:
    if not view.selected or view.selected[: len(tree.path)] != tree.path:
        return NOTHING
    selected = view.selected[len(tree.path) :]
    lineage = [node for node in tree.nodes() if node.path == selected[: len(node.path)]]
    if not lineage or lineage[-1].path != selected:
        return NOTHING
    node, why = lineage[-1], NOTHING
    masked = next((step for step in lineage if step.kind == "masked"), None)
    if masked and masked.candidate and decoder.masks:
        path, language = tree.path + masked.path[:-1], decoder.masks.language
        if decoder.pending_marker(path):
            why = before_the_marker(language.compiled.marker, 0)
        else:
            before, piece = decoder.data(path), masked.candidate.data if masked.candidate.role == "text" else b""
            why = why_masked(masked.candidate, before, language.check(before + piece))
    can_take = bool(node.candidate and decoder.vocabulary.exists[node.candidate.token_id])
    can_fold = view.selected in view.expanded and bool(node.children)
    return small_panels.selection(node, len(tree.path), why, can_take, can_fold)
