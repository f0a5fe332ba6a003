"""Find out what a server can do for one model, by a few small requests. Its name is never asked."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cachetools import TTLCache, cached
from httpx import URL
from propcache import cached_property

from playground.base import limits
from playground.base.errors import InputError
from playground.base.phrases import listing
from playground.formats.endpoint_reply import Figures
from playground.formats.scenario import Scenario
from playground.interop.endpoint.apis import Api, Forced, LlamaCpp, Memo, Ollama, Vllm
from playground.interop.endpoint.client import (
    KEY_VARIABLE,
    Client,
    EndpointError,
    RefusedError,
    UnreachableError,
    base_url,
)
from playground.interop.endpoint.marking import marker_for, shows_forbidden
from playground.interop.endpoint.responses import Response, response_of

_PROMPT = "Count to nine, in words."
_ODD_SCHEMA = {"type": "object", "properties": {"zq": {"enum": ["xj"]}}, "required": ["zq"]}
_ALIKE = 0.25  # in log-probability; a server's batches differ by less
_REMEMBERED_SECONDS = 600  # the address may come to serve another model
# Tried in turn. A reasoning model takes neither log-probabilities, nor a temperature, nor the older name of the limit.
_ATTEMPTS = [
    ("max_tokens", limits.ENDPOINT_TOP),
    ("max_tokens", 5),
    ("max_tokens", 0),
    ("max_completion_tokens", limits.ENDPOINT_TOP),
    ("max_completion_tokens", 0),
]


@dataclass(frozen=True)
class Abilities:
    """Each reason is empty if the server can do it."""

    top: int
    figures: Figures
    why_no_figures: str
    why_no_continuing: str
    why_no_scoring: str


class EndpointModel:
    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name = client, name
        self._chat, self._why_no_figures = True, ""

    def api(self, memo: Memo | None = None) -> Api:
        return replace(self._api, memo=memo or Memo())

    @property
    def known_abilities(self) -> Abilities | None:
        """With no request."""
        return vars(self).get("abilities")

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities(self._api.top, self.mask[0], self.why_no_figures, self.why_no_continuing, self.why_no_scoring)

    @cached_property
    def _api(self) -> Api:
        plain, response = self._first_reply()
        if not any(step.top for step in response.steps):
            fault = f"Its log-probabilities are not real: {response.unreal}."
            self._why_no_figures, plain.top = fault if response.unreal else "It gives no log-probabilities.", 0
        user = {"messages": [{"role": "user", "content": "a"}]}
        scoring = (user if self._chat else {"prompt": "a"}) | {"max_tokens": 1, "prompt_logprobs": 0}
        signs: list[tuple[type[Api], str, dict[str, Any], Callable[[Any], Any]]] = [
            (LlamaCpp, "/tokenize", {"content": "a", "with_pieces": True}, lambda got: got["tokens"][0]["piece"]),
            (Ollama, "/api/chat", user | {"stream": False, "options": {"num_predict": 1}}, lambda got: got["done"]),
            (
                Vllm,
                "/v1/chat/completions" if self._chat else "/v1/completions",
                scoring,
                lambda got: got.get("prompt_logprobs") or got["choices"][0]["prompt_logprobs"],
            ),
        ]
        for kind, route, body, sign in signs:
            if _tried(lambda: plain.ask(route, body, sign)):  # noqa: B023
                return kind(self.client, self.name, plain.top, plain.limit_name)
        return plain

    def _first_reply(self) -> tuple[Api, Response]:
        refusals = []
        for self._chat, (limit, top) in [*((True, one) for one in _ATTEMPTS), *((False, one) for one in _ATTEMPTS[:3])]:
            api = Api(self.client, self.name, top, limit)
            body: dict[str, Any] = {limit: 4 if top else 16} | ({"temperature": 0} if top else {})
            if self._chat:
                body |= {"messages": [{"role": "user", "content": _PROMPT}]}
                body |= {"logprobs": True, "top_logprobs": top} if top else {}
            else:
                body |= {"prompt": _PROMPT} | ({"logprobs": top} if top else {})
            try:
                return api, api.ask("/v1/chat/completions" if self._chat else "/v1/completions", body, response_of)
            except RefusedError as refusal:
                refusals.append(refusal)
            except EndpointError as error:
                if error.field == "model" and (names := model_names(self.client)):
                    raise EndpointError(f"{error} It has {listing(names[:10])}.", "model") from None
                raise
        raise EndpointError(f"Even the simplest request failed. {refusals[2]}")

    @property
    def why_no_figures(self) -> str:
        return "" if self._api.top else self._why_no_figures

    @cached_property
    def _greedy(self) -> Scenario:
        chat = self._api and self._chat
        return Scenario.read({"prompt": _PROMPT, "chat": chat, "max_tokens": 4, "sampling": {"temperature": 0}})

    @cached_property
    def mask(self) -> tuple[Figures, bool]:
        """When the figures are taken, and whether a schema was seen to be ignored."""
        fields = {"constraint": {"source": _ODD_SCHEMA, "object_keys": "named"}, "max_tokens": 24}
        scenario = Scenario.read(self._greedy.to_dict() | fields)
        if not (response := _tried(lambda: self.api().reply(scenario))) or not response.reply.text.strip():
            return "unknown", False
        text, steps = response.reply.text, response.steps
        if not '{"zq":"xj"}'.startswith("".join(text.split()).removeprefix("```json").rstrip("`")):
            return "before_mask", True
        if shows_forbidden(marker_for(scenario, steps, text), steps):
            return "before_mask", False
        return "after_mask" if "xj" in text and steps else "unknown", False

    def _goes_on(self, api: Api) -> bool:
        """Whether the first two tokens of a reply, given back to it, lead to the same third."""

        def alike() -> bool:
            whole = self.api().reply(self._greedy).steps
            one, other = whole[2].top[0], api.go_on(self._greedy.replace(max_tokens=2), whole[:2]).steps[0].top[0]
            return one.data == other.data and abs((one.logprob or 0) - (other.logprob or 0)) < _ALIKE

        return bool(_tried(alike))

    @cached_property
    def why_no_continuing(self) -> str:
        return self.why_no_figures or (
            "" if self._goes_on(self.api()) else "It cannot go on from the middle of a reply."
        )

    def continues_a_turn(self, request_fields: dict[str, Any]) -> bool:
        """Whether a last message from the assistant is a prefill. vLLM has a switch for it, which a scenario sets."""
        return (
            request_fields.get("continue_final_message", not request_fields)
            if isinstance(self._api, Vllm)
            else self._takes_a_prefill
        )

    @cached_property
    def _takes_a_prefill(self) -> bool:
        return self._goes_on(Api(self.client, self.name, self._api.top, self._api.limit_name))

    @cached_property
    def why_no_scoring(self) -> str:
        def scores() -> bool:
            steps = self.api().force(self._greedy, (), Forced(b'{"a": "zq"', b'"zq"', b'{"a": "zq"'))
            text = b"".join(step.token.piece for step in steps)
            return text.startswith(b'{"a": "zq"') and sum(step.token.logprob or 0 for step in steps) < -1

        return self.why_no_continuing or ("" if _tried(scores) else "It cannot score a given text.")


def _tried(attempt: Callable[[], Any]) -> Any:
    """None if it fails. A server that lacks something may refuse it in any way, or answer with something else."""
    try:
        return attempt()
    except UnreachableError:
        raise
    except (InputError, LookupError, TypeError, AttributeError):
        return None


def client_at(address: str) -> Client:
    return _client(base_url(address), os.environ.get(KEY_VARIABLE, "").strip())


@lru_cache(maxsize=16)
def _client(url: URL, key: str) -> Client:
    return Client(url, key)


@cached(TTLCache(64, _REMEMBERED_SECONDS), lock=threading.Lock())
def model_at(client: Client, name: str) -> EndpointModel:
    return EndpointModel(client, name)


@cached(TTLCache(16, _REMEMBERED_SECONDS), lock=threading.Lock())
def model_names(client: Client) -> list[str]:
    """Empty if the server has no list of them."""
    with suppress(RefusedError, LookupError, TypeError):
        return [str(model["id"]) for model in client.send("/v1/models")["data"]]
    return []
