"""How each kind of server is asked for three things: a reply, the rest of a text, and the probability of a text."""

import json
import threading
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

from cachetools import LRUCache
from pydantic_core import from_json

from playground.base import limits
from playground.base.errors import InputError
from playground.formats.endpoint_reply import ReportedStep, ReportedSteps, ReportedToken, data_of
from playground.formats.scenario import Scenario
from playground.interop.endpoint.bodies import context_size, request_for, written
from playground.interop.endpoint.client import Client, RefusedError
from playground.interop.endpoint.responses import Response, reported, response_of
from playground.interop.requests.builder import Body, Server
from playground.interop.requests.servers import LLAMA_CPP, OLLAMA, OPENAI, VLLM

_LONG_LIST = 500
_CHAT = "/v1/chat/completions"


class UnscorableError(InputError):
    """The server cannot give this text's probability."""


class Forced(NamedTuple):
    rest: bytes  # the text to add to a reply
    option: bytes  # the whole option that it ends in
    json: bytes | None  # the reply's JSON up to that end, if it is JSON


class Memo:
    """The answers of one job. An audit's fixes ask for many of the same, and none is sent twice."""

    def __init__(self) -> None:
        self._answers = LRUCache[str, tuple[Any, int]](limits.ENDPOINT_MEMO_BYTES, lambda entry: entry[1])
        self._lock, self.sent = threading.Lock(), 0

    def answer(self, request: str, send: Callable[[], Any]) -> Any:
        with self._lock:
            if entry := self._answers.get(request):
                return entry[0]
            self.sent += 1
        answer = send()
        size = len(request) + 1000 + 250 * sum(len(step.top) for step in getattr(answer, "steps", ()))
        with self._lock, suppress(ValueError):  # too large to keep
            self._answers[request] = answer, size
        return answer


@dataclass
class Api:
    """OpenAI's, which every server has. It counts its requests, so each reply gets a fresh copy."""

    server: ClassVar[Server] = OPENAI
    forces_usual_tokens: ClassVar[bool] = True  # those that the tokenizer would split the text into
    caches_one_prompt: ClassVar[bool] = False  # so the requests of two replies should not take turns
    client: Client
    model: str
    top: int = 0  # how many top tokens to ask for
    limit_name: str = "max_tokens"
    memo: Memo = field(default_factory=Memo)
    shared: Memo = field(default_factory=Memo)  # by all the model's replies, such as a text's tokens
    _positions: dict[str, int] = field(default_factory=dict, init=False)  # by request

    @property
    def requests(self) -> int:
        """What the reply would cost by itself, whatever its job has remembered."""
        return len(self._positions)

    @property
    def positions(self) -> int:
        return sum(self._positions.values())

    def ask(self, route: str, body: Body, read: Any = response_of, memo: Memo | None = None) -> Any:
        body = {"model": self.model, **body}
        try:
            answer = (memo or self.memo).answer(
                request := route + json.dumps(body), lambda: read(self.client.send(route, body))
            )
        except (LookupError, TypeError, AttributeError):
            raise RefusedError("The server's response is not in the form that it had before.") from None
        self._positions |= {} if memo else {request: getattr(answer, "positions", 0)}
        return answer

    def reply(self, scenario: Scenario) -> Response:
        return self._completion(request_for(scenario, self.server)[0])

    def _completion(self, body: Body) -> Response:
        if "prompt" in body:
            return self._response("/v1/completions", body | ({"logprobs": self.top} if self.top else {}))
        if limit := body.pop("max_completion_tokens", None) or body.pop("max_tokens", None):
            body[self.limit_name] = limit
        return self._response(_CHAT, body | self._logprobs())

    def _response(self, route: str, body: Body) -> Response:
        response: Response = self.ask(route, body)
        return response

    def _logprobs(self) -> Body:
        return {"logprobs": True, "top_logprobs": self.top} if self.top else {}

    def go_on(self, free: Scenario, steps: ReportedSteps) -> Response:
        """What follows the prefill and these tokens, with no constraint. Here, they end the last message."""
        body, text = written(free.replace(prefill=""), self.server), _text(free, steps)
        if not free.chat:
            return self._completion(body | {"prompt": free.prompt + text})
        return self._completion(body | self._prefilled(body, text))

    def _prefilled(self, body: Body, text: str) -> Body:
        return {"messages": [*body["messages"], {"role": "assistant", "content": text}]} if text else {}

    def force(self, free: Scenario, steps: ReportedSteps, forced: Forced) -> ReportedSteps:
        """The steps that write the text after these, and then any that follow. `free` is greedy."""
        raise UnscorableError("It has no way to score a given text.")


def _text(scenario: Scenario, steps: ReportedSteps, rest: bytes = b"") -> str:
    try:
        return scenario.prefill + (data_of(steps) + rest).decode()
    except UnicodeDecodeError:
        raise InputError("This server takes only text, so it cannot go on from the middle of a character.") from None


class Vllm(Api):
    server = VLLM

    def _prefilled(self, body: Body, text: str) -> Body:
        switches = {"continue_final_message": True, "add_generation_prompt": False} if text else {}
        return super()._prefilled(body, text) | switches

    def force(self, free: Scenario, steps: ReportedSteps, forced: Forced) -> ReportedSteps:
        """The text goes in as the end of the prompt, whose log-probabilities vLLM can give."""
        body, text = written(free.replace(prefill="", max_tokens=1), self.server), _text(free, steps, forced.rest)
        body |= self._prefilled(body, text) | self._logprobs() if free.chat else {"prompt": free.prompt + text}
        body |= {"prompt_logprobs": min(5, self.top)} | ({} if free.chat else {"logprobs": self.top})

        def read(document: Any) -> Response:
            response, own = response_of(document), list[ReportedStep]()
            try:
                entries = document.get("prompt_logprobs") or document["choices"][0]["prompt_logprobs"]
                while len(data_of(tuple(own))) < len(forced.rest):
                    listed = entries.pop().values()  # the prompt's own token comes first
                    tokens = [reported({"token": one["decoded_token"], "logprob": one["logprob"]}) for one in listed]
                    own.insert(0, ReportedStep(tokens[0], tuple(sorted(tokens, key=lambda one: -(one.logprob or 0)))))
            except (LookupError, TypeError, AttributeError):
                raise UnscorableError("It gave no log-probabilities for the prompt.") from None
            return replace(response, steps=_tail(tuple(own), forced) + response.steps)

        return tuple(self.ask(_CHAT if free.chat else "/v1/completions", body, read).steps)


class LlamaCpp(Api):
    server = LLAMA_CPP

    def go_on(self, free: Scenario, steps: ReportedSteps) -> Response:
        return self._response("/completion", self._going_on(free, steps))

    def _going_on(self, free: Scenario, steps: ReportedSteps) -> Body:
        """The prompt holds the reply's own token ids, so the server does not split its text anew."""
        body = written(free.replace(prefill=""), self.server)
        chat: Body = {key: body.pop(key) for key in ("messages", "tools", "chat_template_kwargs") if key in body}
        start = self.ask("/apply-template", chat, lambda document: document["prompt"]) if chat else free.prompt
        known = ([one.token] if one.token.id is not None else self._split(one.token.data) for one in steps)
        return body | {
            "prompt": [start + free.prefill, *(token.id for part in known for token in part)],
            "n_probs": self.top,
        }

    def force(self, free: Scenario, steps: ReportedSteps, forced: Forced) -> ReportedSteps:
        """A grammar holds it to the tokens that its tokenizer would split the text into."""
        tokens, needs_more = self._split(forced.rest), not forced.rest.endswith(b'"')
        if all(token.data.decode(errors="ignore").encode() == token.data for token in tokens):
            grammar = f"root ::= {' '.join(f'<[{token.id}]>' for token in tokens)} [^\\x00]*"
            body = self._going_on(free.replace(max_tokens=len(tokens) + needs_more), steps)
            return self._response("/completion", body | {"grammar": grammar}).steps
        own = ReportedSteps()  # a grammar that names a part of a character crashes the server
        for token in tokens:
            own += (self._looked_up(free, steps + own, token),)
        return own + (self.go_on(free.replace(max_tokens=1), steps + own).steps if needs_more else ())

    def _looked_up(self, free: Scenario, steps: ReportedSteps, token: ReportedToken) -> ReportedStep:
        """In a long list of top tokens. The server is made to write a letter, since it holds a part of one back."""

        def read(document: Any) -> ReportedStep | None:
            top = tuple(map(reported, document["completion_probabilities"][0]["top_logprobs"]))
            return next((ReportedStep(one, top[: self.top]) for one in top if one.id == token.id), None)

        body = self._going_on(free.replace(max_tokens=1), steps) | {"logit_bias": [[self._split(b"a")[0].id, 1e4]]}
        for count in (_LONG_LIST, limits.VOCABULARY):
            found: ReportedStep | None = self.ask("/completion", body | {"n_probs": count, "seed": token.id}, read)
            if found:  # the seed above tells apart the answers that are remembered for each token
                return found
        raise UnscorableError("The server gave no probability for a part of an option.")

    def _split(self, data: bytes) -> list[ReportedToken]:
        """After a line break, since some tokenizers put a space at the start of a text."""

        def read(document: Any) -> list[tuple[int, bytes]]:
            pieces = [(token["id"], token["piece"]) for token in document["tokens"]]
            return [(n, piece.encode() if isinstance(piece, str) else bytes(piece)) for n, piece in pieces]

        for lead in ("", "\n"):
            body = {"content": lead + data.decode(errors="replace"), "with_pieces": True, "parse_special": False}
            tokens = self.ask("/tokenize", body, read, self.shared)
            for count, tail in enumerate(accumulate((piece for _, piece in reversed(tokens)), lambda a, b: b + a), 1):
                if tail == data:
                    return [ReportedToken(piece, id=token) for token, piece in tokens[-count:]]
        raise UnscorableError("The server's tokenizer cannot spell that text by itself.")


class Ollama(Api):
    server = OLLAMA
    forces_usual_tokens = False
    caches_one_prompt = True

    def reply(self, scenario: Scenario) -> Response:
        body, form = request_for(scenario, self.server)
        if form is OLLAMA:
            return self._native(body)
        response = self._completion(body)
        self._check_fit({key: body[key] for key in ("messages", "prompt", "tools") if key in body}, response)
        return response

    def _check_fit(self, prompt: Body, response: Response) -> None:
        """On OpenAI's routes, it cuts a long prompt short in silence. Its own routes say so."""

        def least_context() -> int:
            with suppress(RefusedError, LookupError, TypeError, ValueError):
                return int(min(model["context_length"] for model in self.client.send("/api/ps")["models"]))
            return 0

        most_cut = len(json.dumps(prompt, ensure_ascii=False).encode())  # a token has a byte or more
        if response.prompt_tokens + most_cut >= self.shared.answer("/api/ps", least_context):
            try:
                self._native(prompt | {"options": {"num_predict": 1}})
            except RefusedError as refusal:
                if refusal.field == "prompt":
                    raise

    def _native(self, body: Body) -> Response:
        whole = body | self._logprobs() | {"stream": False, "truncate": False, "shift": False}
        return self._response("/api/generate" if "prompt" in body else "/api/chat", whole)

    def go_on(self, free: Scenario, steps: ReportedSteps) -> Response:
        """As raw text after its own template, which could otherwise end the turn after a prefill."""
        body, start = written(free.replace(prefill=""), self.server), free.prompt
        if free.chat:
            asked = body | {"_debug_render_only": True, "options": context_size(free)}
            start = self.ask("/api/chat", asked, lambda document: document["_debug_info"]["rendered_template"])
        return self._native({"prompt": start + _text(free, steps), "raw": True, "options": body["options"]})

    def force(self, free: Scenario, steps: ReportedSteps, forced: Forced) -> ReportedSteps:
        """Its only grammar is a schema, so it writes the whole reply again, under one that leaves no choice."""
        if forced.json is None:
            raise UnscorableError("Ollama can score only the options of a JSON field.")
        schema = _only(from_json(forced.json + b" ", allow_partial=True))
        limit = min(limits.MAX_TOKENS, len(forced.json) + 4 * limits.BOUNDED_WHITESPACE)
        return _tail(
            self._native(written(free.replace(prefill="", max_tokens=limit), self.server) | {"format": schema}).steps,
            forced,
        )


def _tail(steps: ReportedSteps, forced: Forced) -> ReportedSteps:
    """From where the server's own text comes to `forced.rest`. Tokens that lead up to it in another way become one."""
    data, core = data_of(steps), forced.rest[-len(forced.option) :]
    lead, start = forced.rest.removesuffix(core), data.rfind(core)
    if start < 0:
        raise UnscorableError("The server did not write the text that it was to score.")
    ends, first_byte = list(accumulate(len(step.token.piece) for step in steps)), start
    for _ in b"".join(lead.split()):
        first_byte = len(data[:first_byte].rstrip()) - 1
    first_byte = start - len(lead) if data[:start].endswith(lead) else first_byte
    first, last = bisect_right(ends, first_byte), bisect_right(ends, start)
    if data_of(steps[first:]).startswith(forced.rest):
        return steps[first:]
    logprob = sum(step.token.logprob or 0 for step in steps[first : last + 1])
    return ReportedStep(ReportedToken(lead + data[start : ends[last]], logprob)), *steps[last + 1 :]


def _only(value: Any) -> Body:
    """A schema of one value, in any layout. A `const` of it all would have to be written with no spaces."""
    if isinstance(value, dict) and value:
        members = {name: _only(member) for name, member in value.items()}
        return {"type": "object", "properties": members, "required": list(value), "additionalProperties": False}
    if isinstance(value, list) and value:
        return {"type": "array", "prefixItems": list(map(_only, value))}
    return {"const": value}
