"""The events of the constraint editor and of opening files."""

import base64
import binascii
from typing import Any

from playground import service
from playground.base import files
from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.constraints.language import language_of
from playground.constraints.source import Constraint
from playground.model.registry import Models
from playground.server.events.explore import Text, settled
from playground.server.explore.served import served
from playground.server.explore.view import View
from playground.server.replies import Reply
from playground.views.explore import constraint as views
from playground.views.inline import styled


def validate_constraint(_models: Models, data: Any) -> Reply:
    compiled = service.validate_constraint(data)
    return Reply(panels={"remarks": views.remarks(compiled.warnings, compiled.notes)})


def try_text(models: Models, data: Any) -> Reply:
    question = service.Question.read(data)
    answer = service.check(models, question.constraint, question.text, question.model)
    return Reply(panels={"try-result": views.acceptance(question.text, answer)})


def _so_far(models: Models, view: View) -> tuple[Constraint | None, bytes, bool]:
    """The constraint, the reply as far as that allows it, and whether the reply has ended."""
    if not models.is_at_endpoint(view.scenario.model):
        view, decoder = settled(models, view)
        return decoder.scenario.constraint, decoder.data(view.tokens), decoder.has_ended(view.tokens)
    shown = served(view)
    language, text = shown.marker.language, shown.marker.text(shown.steps)
    valid = text[: language.valid_length(text)] if language else text
    return shown.marker.constraint, valid, shown.is_whole and shown.source.finish == "eos"


def explain(models: Models, data: Any) -> Reply:
    """The parser's state after the view's tokens. It is asked for apart from the screen, so no slider waits on it."""
    constraint, reply, _ = _so_far(models, view := View.read(data))
    if not constraint:
        return Reply()
    language = language_of(constraint)
    if (answer := language.answer(reply)) is None:
        left = language.compiled.free_tokens - len(view.tokens)
        return Reply(panels={"expects": views.before_the_marker(language.compiled.marker, left)})
    try:
        expectation = sandbox.call("explaining.expect", constraint, answer.decode(errors="ignore"))
    except InputError:  # the masks work; only this explanation is too slow
        expectation = None
    panels = {"expects": views.expects(expectation, language.check(reply), language.forced(reply))}
    lit = {"lit": views.lit_source(constraint.text(), expectation)} if expectation else {}
    return Reply(panels=panels | lit)


def parse(models: Models, data: Any) -> Reply:
    constraint, reply, has_ended = _so_far(models, View.read(data))
    if not constraint or constraint.kind != "lark" or not has_ended:
        return Reply()
    answer = language_of(constraint).answer(reply) or b""
    try:
        tree = views.parse_tree(sandbox.call("explaining.parse", constraint, answer.decode(errors="ignore")))
    except InputError as error:
        tree = styled(f"No parse tree: lark could not parse the reply. {error}", "hint")
    return Reply(panels={"parse": tree})


def uploaded(data: Any) -> str:
    return files.decode(upload_bytes(data))


def upload_bytes(data: Any) -> bytes:
    try:
        return files.within_limit(base64.b64decode(data, validate=True))
    except (binascii.Error, TypeError):
        raise InputError("The upload was damaged. Try again.") from None


def read_text(_models: Models, data: Any) -> Text:
    return Text(text=uploaded(data))
