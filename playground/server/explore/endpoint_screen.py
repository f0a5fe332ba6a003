"""Explore for a server's model: ask it for a reply or a branch, and draw one step."""

from markupsafe import Markup

from playground import service
from playground.base.errors import InputError
from playground.base.sequences import shared_length
from playground.formats.endpoint_trace import EndpointTrace
from playground.interop.endpoint.decoding import Decoding
from playground.interop.endpoint.probe import Abilities
from playground.interop.endpoint.top_chain import fates, why_undecided
from playground.model.registry import AT_ENDPOINT, Models
from playground.server.explore.screen import Screen
from playground.server.explore.served import Served, served, text_of, trace_of, with_reply
from playground.server.explore.strip import window
from playground.server.explore.view import View
from playground.views.endpoint import captions, panels
from playground.views.explore import small_panels
from playground.views.explore.captions import guess
from playground.views.explore.constraint import why_masked
from playground.views.explore.position_facts import after_name
from playground.views.explore.tree import Tree, draw_tree
from playground.views.markup import NOTHING, Caption, button, code, joined, paragraph, say
from playground.views.text import shorten


def paint(models: Models, asked: View, generate: str) -> Screen:
    view = asked if generate == "none" else _generated(models, asked, generate)
    shown = served(view)
    tokens = shown.reply.keys
    view = view.replace(tokens=tokens, position=max(0, min(view.position, len(tokens) - 1)))
    abilities, no_server = _known_abilities(models, view)
    can_take = view.scenario.strategy.stepwise and not no_server and not (abilities and abilities.why_no_continuing)
    drawn, hint = {"caption": Caption("plain", "No reply yet.", "Press Run to ask the server.").html()}, ""
    if tokens:
        trace = trace_of(view, shown)
        drawn = _panels(view, shown, trace, can_take)
        step, decisions = trace.steps[view.position], [one for one in trace.decisions if one.start == view.position]
        if view.hide != "this":
            told = captions.what_it_tells(trace, step, abilities, no_server)
            drawn["round"] = joined(map(captions.decision_panel, decisions)) + told
        hint = captions.WHOSE[step.figures] if step.favourite else ""
        hint += " Click a token." if hint else ""
    keep = shared_length(asked.tokens, tokens)
    return Screen(
        keep=keep,
        add=tokens[keep:],
        position=view.position,
        open_end=False,
        rounds=0 if view.scenario.strategy.stepwise else len(tokens),
        positions=len(tokens),
        model=f"{view.scenario.model.removeprefix(AT_ENDPOINT)} · on a server",
        timeable=False,
        passes=0,
        panels=drawn,
        done=generate != "none" or _has_ended(view, shown),
        served=view.served if view.served != asked.served else None,
        hints={"tree": hint, "chart": "a range or ?: the unseen tokens decide"},
    )


def _has_ended(view: View, shown: Served) -> bool:
    has_room = len(shown.steps) < view.scenario.max_tokens and shown.source.finish == "length"
    return bool(shown.steps) and shown.is_whole and not (has_room and shown.steps[-1].top)


def _generated(models: Models, view: View, generate: str) -> View:
    shown, scenario = served(view), view.active_scenario()
    starts_anew = not view.tokens or not (scenario.strategy.stepwise or view.rounds)
    if not starts_anew and _has_ended(view, shown):
        return view
    model = service.endpoint_model(models, scenario)
    assert model
    if not starts_anew and shown.steps and shown.steps[-1].token.role == "special":
        raise InputError("The server did not say which token that is, so nothing can follow it.")
    decoding = Decoding(model, scenario)
    reply = decoding.reply() if starts_anew else decoding.reply(shown.steps, shown.marker)
    if not reply.steps:
        raise InputError(" ".join(["The server's reply is empty.", *reply.notes]))
    _ = model.abilities  # probed now, so that no slider ever waits for the server
    known, view = 0 if starts_anew else len(shown.steps), with_reply(view, reply)
    if generate == "run":
        trace = trace_of(view, served(view))
        return view.replace(position=trace.decisions[0].start if trace.decisions else captions.main_step(trace.steps))
    return view.replace(position=known) if generate == "step" else view


def _known_abilities(models: Models, view: View) -> tuple[Abilities | None, str]:
    """And why there is no server to ask, if so."""
    try:
        model = service.endpoint_model(models, view.active_scenario())
    except InputError:
        return None, "The server of this model is not connected here."
    return model.known_abilities if model else None, ""


def _panels(view: View, shown: Served, trace: EndpointTrace, can_take: bool) -> dict[str, Markup]:
    scenario, position, is_masked = view.scenario, view.position, trace.scenario.constraint is not None
    steps = trace.steps if view.hide == "nothing" else trace.steps[: position + (view.hide == "later")]
    listed = [(index, steps[index]) for index in window(len(steps), position)]
    is_over = shown.is_whole and view.hide == "nothing"
    drawn = {
        "reply": panels.strip(scenario.prefill, listed, position, len(steps), view.hide == "this"),
        "status": small_panels.status("token", position, len(trace.steps), trace.finish if is_over else None),
        "tried": _tried(view) if view.hide == "nothing" else NOTHING,
    }
    if view.hide == "this":
        context = (scenario.prompt.encode() + shown.marker.text(shown.steps[:position])).decode(errors="ignore")
        return drawn | {"caption": guess().html() + small_panels.text_so_far(context)}
    step = steps[position]
    own = fates(step, scenario.sampling)
    said = [captions.decision_caption(one) for one in trace.decisions if one.start == position]
    said = said or [captions.explain(step, is_masked)]
    if scenario.strategy.stepwise:
        fate, undecided = own[step.candidates.index(step.chosen)], why_undecided(step, scenario.sampling)
        said += filter(None, [captions.under_the_sliders(step, fate, undecided)])
    drawn["caption"] = joined(caption.html() for caption in said)
    if is_over and (ending := captions.ending(trace)):
        drawn["caption"] += ending.html(button("Go on", "goOn") if can_take and trace.finish == "length" else NOTHING)
    if not any(one.favourite for one in steps):
        return drawn
    before = (scenario.prompt + scenario.prefill).encode()
    tree = panels.tree(steps, position, own, before, view.tokens[:position] in view.expanded)
    picked = view.selected[-1] if view.selected and len(view.selected) - 1 == position else -1
    chart = panels.chart(step, own, after_name(scenario.sampling, is_masked), position, can_take, picked)
    return drawn | {
        "tree": draw_tree(tree, view.selected),
        "chart": chart if step.favourite else panels.bare_text(),
        "selection": _selection(view, shown, trace, tree, can_take),
    }


def _selection(view: View, shown: Served, trace: EndpointTrace, tree: Tree, can_take: bool) -> Markup:
    index = len(view.selected or ()) - 1
    if not view.selected or view.selected[:-1] != view.tokens[:index] or index >= len(trace.steps):
        return NOTHING
    step = trace.steps[index]
    if not (token := next((one for one in step.candidates if one.reported.key == view.selected[-1]), None)):
        return NOTHING
    about, language, is_forbidden = captions.about(token), shown.marker.language, token.allowed is False
    if is_forbidden and language:
        before = shown.marker.text(shown.steps[:index])
        about = why_masked(token, before, language.check(before + token.reported.piece))
    node = {"kind": "shown" if token == step.chosen else "kept", "path": view.selected[len(tree.path) :]}
    is_known = token.role != "special" and token.allowed is not None
    return small_panels.selected(node, len(tree.path), about, is_forbidden, can_take and is_known, False)


def _tried(view: View) -> Markup:
    buttons, has_grammar = [], view.scenario.constraint is not None
    for number, branch in enumerate(view.branches):
        if (fork := shared_length(branch.tokens, view.tokens)) < len(branch.tokens):
            text = shorten(text_of(view, branch.tokens, fork).decode(errors="replace"), 24) or "⟨end⟩"
            off = "no grammar" if has_grammar and branch.unmasked else None
            buttons.append(
                small_panels.Tried(number, fork, paragraph(code(text), say("at token {n}", n=fork + 1), off))
            )
    return small_panels.tried(buttons, view.unmasked and has_grammar, False)
