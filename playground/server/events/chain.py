"""The events of the sidebar's chain: where a new stage goes, presets, and finding tokens to bias."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from markupsafe import Markup
from pydantic import Field

from playground.algorithms.presets import ENGINES, RULES, TASKS
from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import TokenId
from playground.base.validation import Format, brief, text_up_to
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS, with_stages
from playground.formats.scenario import Scenario
from playground.model.registry import Models
from playground.server.explore.inspector import search_tokens
from playground.server.replies import Reply
from playground.views.inline import styled
from playground.views.markup import NOTHING, button, code, joined
from playground.views.text import label

Name = Annotated[str, text_up_to(1000)]


class PlaceRequest(Format):
    order: tuple[Name, ...] = Field(max_length=1000)
    stage: Name


@dataclass(frozen=True, kw_only=True)
class Placed(Reply):
    order: tuple[str, ...]


def place(_models: Models, data: Any) -> Placed:
    request = PlaceRequest.read(data)
    if request.stage not in SAMPLERS or set(DEFAULT_ORDER) - set(request.order):
        raise InputError(f"This server has no sampler {brief(request.stage)}. Reload the page.", "sampling")
    return Placed(order=tuple(with_stages(request.order, [request.stage])))


class PresetRequest(Format):
    group: Literal["engines", "orders", "tasks"]
    name: Name
    sampling: dict[str, Any]  # as typed: a preset that replaces a bad number must not be refused for it


@dataclass(frozen=True, kw_only=True)
class Preset(Reply):
    sampling: dict[str, Any]


def preset(_models: Models, data: Any) -> Preset:
    request = PresetRequest.read(data)
    if request.name not in (TASKS if request.group == "tasks" else ENGINES):
        raise InputError("This server has no such preset. Reload the page.", "sampling")
    if request.group == "tasks":  # it sets the numbers, and leaves the order and an engine's rules alone
        order = [name for name in request.sampling.get("order", DEFAULT_ORDER) if name in DEFAULT_ORDER]
        rules = {key: value for key, value in request.sampling.items() if key in RULES}
        fields = TASKS[request.name][0] | rules | {"order": order}
    else:
        engine = ENGINES[request.name]
        fields = engine.with_numbers(engine.defaults if request.group == "engines" else request.sampling)
    return Preset(sampling=Scenario.read({"prompt": "", "sampling": fields}).sampling.to_dict())


class TokensRequest(Format):
    model: Name
    ids: tuple[TokenId, ...] = Field(max_length=limits.BIASED_TOKENS)
    query: Annotated[str, text_up_to(100)]


@dataclass(frozen=True, kw_only=True)
class Named(Reply):
    names: dict[int, Markup]


def tokens(models: Models, data: Any) -> Named:
    """Markup for the tokens that are biased already, and a button for each that fits the query."""
    request = TokensRequest.read(data)
    vocabulary = models.vocabulary(request.model)
    names = {token: code(vocabulary.token(token)) for token in request.ids if token < len(vocabulary)}
    # Lower ids are commoner, as a rule.
    found, hint = search_tokens(vocabulary, request.query, -np.arange(len(vocabulary), dtype=float)), NOTHING
    if not found and request.query[:1] != "#":
        found = list(dict.fromkeys(vocabulary.encode_if_possible(f" {request.query.strip()}".encode()) or ()))[:8]
        hint = styled("No one token spells that. Its parts are:", "hint")
    hint = hint if found else styled("This model has no such token.", "hint")
    buttons = joined(button(code(vocabulary.token(token)), "bias", "small", token=token) for token in found)
    return Named(names=names, panels={"found-tokens": hint + buttons if request.query else NOTHING})


class MatchRequest(Format):
    model: Name
    other: Name
    ids: tuple[TokenId, ...] = Field(max_length=limits.BIASED_TOKENS)


@dataclass(frozen=True, kw_only=True)
class Matched(Reply):
    matches: dict[int, int]
    unmatched: dict[int, str]  # each with its name, as plain text
    lacks_model: bool = False  # the one that the tokens belong to


def match_tokens(models: Models, data: Any) -> Matched:
    """For each token of one model, the other model's token with the same bytes and the same role."""
    request = MatchRequest.read(data)
    matches, unmatched = dict[int, int](), {token: f"#{token}" for token in request.ids}
    if models.is_at_endpoint(request.other):  # its tokens are not known
        return Matched(matches=matches, unmatched=unmatched)
    other = models.vocabulary(request.other)
    try:
        own = models.vocabulary(request.model)
    except InputError:  # a model that this server lacks must not hold the visitor to it
        return Matched(matches=matches, unmatched=unmatched, lacks_model=True)
    by_bytes = {(piece, token in other.special): token for token, piece in enumerate(other.pieces) if piece}
    for token in (token for token in set(request.ids) if token < len(own)):
        match = by_bytes.get((own.pieces[token], token in own.special))
        if token in own.end_tokens and match not in other.end_tokens:
            match = other.end_tokens[0] if other.end_tokens and token == own.end_tokens[0] else None
        if match is None:
            unmatched[token] = f"“{label(own.token(token), 24)}”"
        else:
            matches[token] = match
            del unmatched[token]
    return Matched(matches=matches, unmatched=unmatched)
