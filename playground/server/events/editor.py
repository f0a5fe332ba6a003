"""The events of the constraint editor and of opening files."""

from __future__ import annotations

import base64
import binascii
from html import escape
from typing import Any

from playground import service
from playground.base import files
from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.model.registry import Models
from playground.server.events.dispatch import Handler
from playground.server.events.explore import decoder_for
from playground.server.explore.sampling_screen import settle
from playground.server.explore.view import View
from playground.views import constraint as views


def vet(_models: Models, data: Any) -> dict[str, Any]:
    compiled = service.vet(data)
    return {"html": views.remarks(compiled.warnings, compiled.notes)}


def try_text(models: Models, data: Any) -> dict[str, Any]:
    question = service.Question.read(data)
    answer = service.check(models, question.constraint, question.text, question.model)
    html = views.acceptance(question.text, answer.verdict, spellable=answer.accepted)
    if question.constraint.kind == "json_schema" and answer.verdict.good_length < len(question.text):
        html += (
            ' <span class="hint">If the schema allows this, mind the order of keys: see "Where this mask '
            'differs".</span>'
        )
    return {"html": html}


def explain(models: Models, data: Any) -> dict[str, Any]:
    """The parser's state at the position shown. It is asked for after a repaint, so no slider waits on it."""
    view = View.read(data)
    decoder = decoder_for(models, view)
    view, constraint = settle(view, decoder), decoder.scenario.constraint
    if not constraint or not decoder.masks:
        return {"html": "", "lit": ""}
    language, reply = decoder.masks.language, decoder.data(view.tokens[: view.position])
    try:
        expectation = sandbox.call("expect", constraint, reply.decode(errors="ignore"))
    except InputError:  # the masks work; only this explanation is too slow
        expectation = None
    return {
        "html": views.expects(expectation, language.check(reply), language.forced(reply)),
        "lit": views.lit_source(files.tidy(constraint.source), expectation) if expectation else "",
    }


def parse(models: Models, data: Any) -> dict[str, Any]:
    view = View.read(data)
    decoder = decoder_for(models, view)
    view, constraint = settle(view, decoder), decoder.scenario.constraint
    if not constraint or constraint.kind != "lark" or not decoder.has_ended(view.tokens):
        return {"html": ""}
    try:
        return {"html": views.parse_tree(sandbox.call("parse", constraint, decoder.text(view.tokens)))}
    except InputError as error:
        return {"html": f'<p class="hint">No parse tree: lark could not parse the reply. {escape(str(error))}</p>'}


def uploaded(data: Any) -> str:
    try:
        return files.decode(base64.b64decode(data, validate=True))
    except (binascii.Error, TypeError):
        raise InputError("The upload was damaged. Try again.") from None


def read_text(_models: Models, data: Any) -> dict[str, Any]:
    return {"text": uploaded(data)}


EVENTS: dict[str, Handler] = {
    "vet": vet,
    "try_text": try_text,
    "explain": explain,
    "parse": parse,
    "read_text": read_text,
}
