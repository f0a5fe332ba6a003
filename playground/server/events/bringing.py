"""The events for what an engineer brings: the reply that they got, and mending their schema."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Annotated, Any

from markupsafe import Markup

from playground import service
from playground.base import files, limits
from playground.base.errors import InputError
from playground.base.formats import Format, text_up_to
from playground.base.tokens import Tokens
from playground.constraints import sandbox
from playground.constraints.source import Constraint
from playground.core.decoder import Decoder
from playground.core.requests.responses import Written, reply_in
from playground.core.requests.writing import as_request
from playground.core.scenario import Scenario
from playground.model.registry import Models
from playground.server.events.dispatch import Handler
from playground.server.events.explore import Text, decoder_for
from playground.server.explore.sampling_screen import most_telling_position
from playground.server.explore.view import View
from playground.server.replies import Reply
from playground.views.constraint import acceptance
from playground.views.markup import paragraph, say
from playground.views.terminal import plain


class PastedReply(Format):
    view: View
    text: Annotated[str, text_up_to(limits.FILE_BYTES)]


@dataclass(frozen=True, kw_only=True)
class Scored(Reply):
    tokens: Tokens
    position: int
    open_end: bool
    notes: list[str]


def read_reply(models: Models, data: Any) -> Scored:
    """A reply from elsewhere in this model's tokens, as far as the mask would have let it go."""
    pasted = PastedReply.read(data)
    view = pasted.view.replace(scenario=pasted.view.scenario.replace(path=(), max_tokens=limits.MAX_TOKENS))
    decoder = decoder_for(models, view)
    written = _written(files.plain_lines(pasted.text), decoder)
    text = _as_continuation(written, decoder)
    if not text:
        raise InputError("There is no text in this reply.")
    if len(text) > limits.TEXT_CHARS:
        raise InputError(f"The reply has {len(text):,} characters; the limit is {limits.TEXT_CHARS:,}.")

    whole = decoder.vocabulary.encode(text.encode()) + decoder.vocabulary.end_tokens[: not written.cut_off]
    tokens = whole[: min(decoder.valid_length(whole), decoder.max_steps)]
    notes: list[Markup] = []
    if len(tokens) == decoder.max_steps < len(whole):
        notes.append(say("Only the reply's first {count:,} tokens fit.", count=len(tokens)))
    elif len(tokens) < len(whole) and (constraint := decoder.scenario.constraint):
        reply = decoder.scenario.prefill + text
        answer = service.check(models, constraint, reply, decoder.scenario.model)
        notes.append(paragraph(say("Your reply is shown as far as the mask allows it."), acceptance(reply, answer)))
    is_whole = decoder.has_ended(tokens)
    last = view.replace(tokens=tokens, position=len(tokens) - is_whole)
    position = most_telling_position(last, decoder)
    return Scored(tokens=tokens, position=position, open_end=not is_whole, notes=list(map(plain, notes)))


def _written(pasted: str, decoder: Decoder) -> Written:
    response = reply_in(pasted)
    if response and decoder.masks:  # a schema can describe what looks like a response
        language = decoder.masks.language
        if language.is_valid(pasted.strip().encode()) and not language.is_valid(response.text.strip().encode()):
            return Written(pasted)
    return response or Written(pasted)


def _as_continuation(written: Written, decoder: Decoder) -> str:
    """What follows the prefill. Whitespace that only a paste or a server put around the reply is left out."""
    scenario, text = decoder.scenario, written.text
    marker = scenario.constraint.after if scenario.constraint else None
    if marker and marker not in text:
        text = written.thinking + marker + text
    spellings = [one.removeprefix(scenario.prefill) for one in (text, text.rstrip(), text.strip())]
    if not decoder.masks:
        return spellings[0]
    language, start = decoder.masks.language, decoder.data(())
    fitting = [one for one in spellings if language.valid_length(start + one.encode()) == len(start + one.encode())]
    return fitting[0] if fitting else max(spellings, key=lambda one: language.valid_length(start + one.encode()))


def forbid_extra_keys(_models: Models, data: Any) -> Text:
    constraint = Constraint.read(data)
    if constraint.kind != "json_schema":
        raise InputError("Only a JSON Schema has extra keys to forbid.")
    return Text(text=sandbox.call("without_extra_keys", constraint))


@dataclass(frozen=True, kw_only=True)
class Exported(Text):
    left_out: list[str]


def export_request(_models: Models, data: Any) -> Exported:
    scenario = Scenario.read(data)
    if scenario.constraint:
        service.vet(scenario.constraint.replace(check_afterwards=scenario.constraint.kind == "json_schema"))
    request, left_out = as_request(scenario.to_dict())
    return Exported(text=json.dumps(request, indent=2, ensure_ascii=False), left_out=left_out)


EVENTS: dict[str, Handler] = {
    "read_reply": read_reply,
    "forbid_extra_keys": forbid_extra_keys,
    "export_request": export_request,
}
