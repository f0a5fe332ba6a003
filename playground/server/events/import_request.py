"""The events for a pasted reply, for fixing a schema, and for exporting a request."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any

from markupsafe import Markup

from playground import service
from playground.base import limits
from playground.base.errors import InputError
from playground.base.pasted_text import plain_lines
from playground.base.tokens import Tokens
from playground.base.validation import Format, text_up_to
from playground.constraints import sandbox
from playground.constraints.language import answer_in, language_of
from playground.constraints.source import Constraint
from playground.engine.decoder import Decoder
from playground.formats.scenario import Scenario
from playground.interop.endpoint.marking import explained
from playground.interop.endpoint.replies import as_reply
from playground.interop.endpoint.responses import Response, read_response
from playground.interop.requests.responses import ServerReply, reply_in
from playground.model.registry import Models
from playground.server.events.explore import Text, decoder_for
from playground.server.explore.sampling_screen import position_to_show
from playground.server.explore.view import View
from playground.server.replies import Reply
from playground.views.endpoint.captions import main_step
from playground.views.explore.constraint import acceptance
from playground.views.markup import NOTHING, Caption, button, paragraph, say


class PastedReply(Format):
    view: View
    text: Annotated[str, text_up_to(limits.FILE_BYTES)]


@dataclass(frozen=True, kw_only=True)
class Scored(Reply):
    tokens: Tokens
    position: int
    open_end: bool
    length: int  # of the whole reply, where `tokens` stop short of it
    remark: Markup
    unmasked: bool = False  # it is valid but the mask would not write it, so it is shown without
    reordered: str = ""  # the schema with its keys in the reply's order, if that mask would write it
    served: tuple[str, ...] = ()  # a response with log-probabilities of its own, packed
    model: str = ""  # which wrote that


def _as_served(models: Models, view: View, response: Response) -> Scored:
    """It needs no model, and no server is asked."""
    scenario = view.active_scenario()
    reply = as_reply(scenario, response)
    is_own = models.is_at_endpoint(scenario.model) and not response.model
    model = scenario.model if is_own else models.endpoint_name(response.model[:200] or "pasted")
    position = main_step(explained(scenario, reply).steps)
    fields: dict[str, Any] = {"served": (reply.packed(),), "model": model, "remark": NOTHING}
    return Scored(tokens=reply.keys, position=position, open_end=False, length=len(reply.steps), **fields)


def read_reply(models: Models, data: Any) -> Scored:
    """A reply from elsewhere in this model's tokens, as far as the constraint lets it go."""
    pasted = PastedReply.read(data)
    response = read_response(pasted.text) if "logprob" in pasted.text.lower() else None
    if (response and response.steps) or models.is_at_endpoint(pasted.view.scenario.model):
        bare = Response(ServerReply(plain_lines(pasted.text)), ())
        return _as_served(models, pasted.view, response or read_response(pasted.text) or bare)
    view = pasted.view.replace(scenario=pasted.view.scenario.replace(path=(), max_tokens=limits.MAX_TOKENS))
    decoder = decoder_for(models, view)
    scenario, sent = decoder.scenario, _server_reply(plain_lines(pasted.text), decoder)
    if not (text := _as_continuation(sent, decoder)):
        raise InputError("There is no text in this reply.")
    if len(text) > limits.TEXT_CHARS:
        raise InputError(f"The reply has {len(text):,} characters; the limit is {limits.TEXT_CHARS:,}.")

    spelt = decoder.encode(text.encode()) or decoder.vocabulary.encode(text.encode())  # which says what it lacks
    whole = spelt if sent.cut_off else spelt + decoder.vocabulary.end_tokens[:1]
    if decoder.valid_length(whole) < len(whole) and _is_valid(scenario.prefill + text, decoder):
        return _without_the_mask(models, view, whole, scenario.prefill + text)
    tokens = whole[: min(decoder.valid_length(whole), decoder.max_steps)]
    remarks = ["Its thinking is left out, since there is no marker."] if sent.thinking not in text else []
    if response and response.unreal:
        remarks.append(f"Its own log-probabilities are not real, and are left out: {response.unreal}.")
    if len(tokens) == decoder.max_steps < len(whole):
        remarks.append(say("Only its first {count:,} tokens fit.", count=len(tokens)))
    elif len(tokens) < len(whole) and scenario.constraint:
        answer = service.check(models, scenario.constraint, scenario.prefill + text, scenario.model)
        remarks += ["It is shown as far as the mask allows.", acceptance(scenario.prefill + text, answer)]
    elif len(tokens) < len(spelt):
        remarks.append(say("It is shown up to its first stop text."))
    is_whole = decoder.has_ended(tokens)
    position = position_to_show(view.replace(tokens=tokens, position=len(tokens) - is_whole), decoder)
    remark = Caption("warning", "Not all of your reply.", paragraph(*remarks)).html() if remarks else NOTHING
    length = min(len(whole), limits.MAX_TOKENS)
    return Scored(tokens=tokens, position=position, open_end=not is_whole, length=length, remark=remark)


def _is_valid(text: str, decoder: Decoder) -> bool:
    """By jsonschema, which takes any order of keys and any layout."""
    review = decoder.masks.language.judged(text.encode()) if decoder.masks else None
    return review is not None and not review.objection and not review.unchecked


def _without_the_mask(models: Models, view: View, tokens: Tokens, text: str) -> Scored:
    constraint, model = view.scenario.constraint, view.scenario.model
    assert constraint
    remarks = [acceptance(text, service.check(models, constraint, text, model))]
    if reordered := _reordered(constraint, text):
        remarks.append(button("Put the schema's keys in this order", "reorderKeys", "small primary"))
    view = view.replace(scenario=view.scenario.replace(stop=()), unmasked=True)
    decoder = decoder_for(models, view)
    tokens = tokens[: decoder.max_steps]
    remark = Caption("warning", "Shown without the mask.", paragraph(*remarks)).html()
    is_open = not decoder.has_ended(tokens)
    return Scored(
        tokens=tokens,
        position=0,
        open_end=is_open,
        length=len(tokens),
        remark=remark,
        unmasked=True,
        reordered=reordered,
    )


def _reordered(constraint: Constraint, text: str) -> str:
    keys = "named" if constraint.object_keys == "required_first" else constraint.object_keys
    try:
        source: str = sandbox.call("schema_fields.with_key_order", constraint, answer_in(text, language_of(constraint)))
        language = language_of(Constraint.read(constraint.to_dict() | {"source": source, "object_keys": keys}))
    except InputError:
        return ""
    return source if language.is_valid(text.encode()) else ""


def _server_reply(pasted: str, decoder: Decoder) -> ServerReply:
    """The reply inside a pasted response. If the paste fits the schema, which names all its keys, it is the reply
    itself.
    """
    constraint = decoder.scenario.constraint
    accepted = decoder.masks and decoder.masks.language.is_valid(pasted.strip().encode())
    if constraint and (accepted or _is_valid(pasted, decoder)):
        keys = re.findall(r'"(\w+)"\s*:', pasted)
        if all(re.search(rf"\b{key}\b", constraint.source) for key in set(keys)):
            return ServerReply(pasted)
    return reply_in(pasted) or ServerReply(pasted)


def _as_continuation(sent: ServerReply, decoder: Decoder) -> str:
    """What follows the prefill. Whitespace that only a paste or a server put around the reply is left out."""
    scenario, text = decoder.scenario, sent.text
    marker = scenario.constraint.after if scenario.constraint else None
    if marker and marker not in scenario.prefill + text:
        text = sent.thinking + marker + text
    trimmed = (text, text.rstrip(), text.strip())
    spellings = [*(one.removeprefix(scenario.prefill) for one in trimmed), *trimmed]
    if not decoder.masks:
        return spellings[0]
    language, start = decoder.masks.language, decoder.data(())

    def fit(spelling: str) -> tuple[bool, bool, int]:
        verdict = language.check(start + spelling.encode())
        return verdict.accepted, verdict.good_length == len(scenario.prefill + spelling), verdict.good_length

    return max(spellings, key=fit)


def forbid_extra_keys(_models: Models, data: Any) -> Text:
    constraint = Constraint.read(data)
    if constraint.kind != "json_schema":
        raise InputError("Only a JSON Schema has extra keys to forbid.")
    return Text(text=sandbox.call("schema_fields.without_extra_keys", constraint))


class RequestExport(Format):
    scenario: Scenario
    server: Annotated[str, text_up_to(100)]


def export_request(_models: Models, data: Any) -> Text:
    wanted = RequestExport.read(data)
    return Text(text=json.dumps(wanted.scenario.to_request(wanted.server), indent=2, ensure_ascii=False))
