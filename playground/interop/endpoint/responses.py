"""A server's response as tokens, each with the top tokens that were reported at its place."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from playground.base.errors import InputError
from playground.formats.endpoint_reply import LOST_BYTE, ReportedStep, ReportedToken
from playground.interop.requests.responses import ServerReply, documents_in, reply_in

UNREAL = -9000  # OpenAI and vLLM write -9999 for a log-probability that they do not have
SPECIAL = "⟨special⟩".encode()
_TAG = re.compile(r"<(\|[^<> ]+\||｜[^<> ]+｜|/s|eos|end_of_turn)>")  # as Ollama, vLLM and OpenAI name a special token


@dataclass(frozen=True)
class Response:
    reply: ServerReply
    steps: tuple[ReportedStep, ...]  # none if it has no log-probabilities, or none that are real
    model: str = ""
    positions: int = 0  # the tokens of the prompt and the reply, as the server counts them
    prompt_tokens: int = 0
    unreal: str = ""  # what is wrong with its log-probabilities


def read_response(text: str) -> Response | None:
    """None if the text is no response. It may be a stream's chunks."""
    if (reply := reply_in(text)) is None:
        return None
    reply = ServerReply(_whole(reply.text), _whole(reply.thinking), reply.cut_off)
    documents = [one for one in documents_in(text) if isinstance(one, dict)]
    try:
        steps = _aligned([step for document in documents for step in _steps_in(document)], reply)
        unreal = _why_unreal(steps)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        steps, unreal = [], "they are not in any known form"
    last = documents[-1]
    usage = last["usage"] if isinstance(last.get("usage"), dict) else last
    read = _count(usage, "prompt_tokens", "prompt_eval_count", "tokens_evaluated")
    written = _count(usage, "completion_tokens", "eval_count", "tokens_predicted")
    model = next((name for one in documents if isinstance(name := one.get("model", one.get("modelVersion")), str)), "")
    return Response(reply, () if unreal else tuple(steps), _whole(model), read + written, read, unreal)


def response_of(document: Any) -> Response:
    """Of a server that was asked."""
    match document:
        case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
            raise InputError(f"The model refused to answer: {refusal[:300]}")
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            raise InputError("The server's content filter stopped the reply.")
    if not (response := read_response(json.dumps(document))):
        raise InputError("The server's response holds no reply.")
    return response


def _whole(text: str) -> str:
    """JSON can hold half of a surrogate pair, which is no character."""
    return text.encode(errors="replace").decode()


def _count(usage: dict[str, Any], *names: str) -> int:
    return next((usage[name] for name in names if isinstance(usage.get(name), int)), 0)


def _steps_in(document: dict[str, Any]) -> Iterator[ReportedStep]:
    match document:
        case {"choices": [{"index": int(index)}, *_]} if index:  # a chunk of another choice than the first
            pass
        case (
            {"choices": [{"logprobs": {"content": list(entries)}}, *_]}  # OpenAI's chat
            | {"logprobs": list(entries)}  # Ollama
            | {"completion_probabilities": list(entries)}  # llama.cpp
        ):
            yield from (_step_of(entry, entry.get("top_logprobs")) for entry in entries)
        case {"output": list(items)}:  # OpenAI's Responses
            parts = (part for item in items for part in item.get("content") or ())
            yield from (_step_of(one, one.get("top_logprobs")) for part in parts for one in part.get("logprobs") or ())
        case {"choices": [{"logprobs": {"tokens": list(texts)} as lists}, *_]}:  # OpenAI's and vLLM's completions
            tops = lists.get("top_logprobs") or [{}] * len(texts)
            for text, logprob, top in zip(texts, lists["token_logprobs"], tops, strict=True):
                rivals = [{"token": rival, "logprob": value} for rival, value in (top or {}).items()]
                yield _step_of({"token": text, "logprob": logprob}, rivals)
        case {"candidates": [{"logprobsResult": {"chosenCandidates": list(chosen)} as lists}, *_]}:  # Gemini
            tops = lists.get("topCandidates") or [{}] * len(chosen)
            yield from (_step_of(one, top.get("candidates")) for one, top in zip(chosen, tops, strict=True))


def _step_of(entry: dict[str, Any], rivals: list[dict[str, Any]] | None) -> ReportedStep:
    top = [token for token in map(reported, rivals or ()) if token.logprob is not None]
    return ReportedStep(reported(entry), tuple(sorted(top, key=lambda token: -(token.logprob or 0))))


def reported(entry: dict[str, Any]) -> ReportedToken:
    text, logprob = entry["token"], float(entry["logprob"] if "logprob" in entry else entry["logProbability"])
    data = bytes(entry["bytes"]) if entry.get("bytes") else text.encode(errors="replace")
    is_special = not data or _TAG.fullmatch(text) or LOST_BYTE in data
    token_id = entry["id"] if isinstance(entry.get("id"), int) else None
    return ReportedToken(data, None if logprob < UNREAL else logprob, token_id, "special" if is_special else "text")


def _aligned(steps: list[ReportedStep], reply: ServerReply) -> list[ReportedStep]:
    """With each token's true bytes, and the end token marked."""
    ending, last = [], steps[-1].token if steps else None
    is_in_text = last and (last.is_partial or (last.data and reply.text.encode(errors="replace").endswith(last.data)))
    if last and last.role == "special" and not reply.cut_off and not is_in_text:
        ending, steps = [steps[-1]._replace(token=last._replace(role="end"))], steps[:-1]
    steps = list(_split_by_ids(_with_lost_bytes(steps, reply.text.encode(errors="replace"))))

    def named(token: ReportedToken) -> ReportedToken:
        if ending and token.role != "text" and token.is_same_as(ending[0].token):
            token = token._replace(role="end")
        return token._replace(data=token.data or SPECIAL)

    texts = [step._replace(token=step.token._replace(role="text")) for step in steps]
    return [ReportedStep(named(step.token), tuple(map(named, step.top))) for step in (*texts, *ending)]


def _with_lost_bytes(steps: list[ReportedStep], text: bytes) -> list[ReportedStep]:
    sizes = [len(step.token.data.replace(LOST_BYTE, b"?")) for step in steps]
    if sum(sizes) != len(text) or not any(LOST_BYTE in step.token.data for step in steps):
        return steps
    return [
        step._replace(token=step.token._replace(data=text[end - size : end]))
        for step, size, end in zip(steps, sizes, accumulate(sizes), strict=True)
    ]


def _split_by_ids(steps: list[ReportedStep]) -> Iterator[ReportedStep]:
    """llama.cpp holds back the start of a character or of a stop text, and later sends it as part of another token."""
    data, offset = b"".join(step.token.data for step in steps), 0
    for step, end in zip(steps, accumulate(len(step.token.data) for step in steps), strict=True):
        token, due = step.token, data[offset:end]
        listed = next((one.data for one in step.top if token.id is not None and one.id == token.id), b"")
        if listed and data.startswith(listed, offset):
            piece = listed
            yield step._replace(token=token._replace(data=piece))
        elif piece := due:
            is_joined = listed or due != token.data or _ends_a_character(step)
            yield ReportedStep(ReportedToken(piece), ()) if is_joined else step
        offset += len(piece)


def _ends_a_character(step: ReportedStep) -> bool:
    """The best rival goes on with a character that the token itself begins."""
    return bool(step.top) and b"\x80" <= step.top[0].data[:1] < b"\xc0" and step.token.data[0] not in range(128, 192)


def _why_unreal(steps: list[ReportedStep]) -> str:
    figures = [token.logprob for step in steps for token in (step.token, *step.top) if token.logprob is not None]
    if any(not logprob <= 1e-3 for logprob in figures):
        return "some are above zero, or no number"
    if any(sum(math.exp(token.logprob or 0) for token in step.top) > 1.01 for step in steps):
        return "the top tokens add up to more than 100%"
    return "they are all zero" if steps and not any(figures) else ""
