"""A server on loopback in OpenAI's or vLLM's published shapes, around a toy model whose probabilities are known."""

import json
import math
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playground.constraints.language import language_of
from playground.constraints.source import Constraint

END = "<|end|>"
WORDS = ['{"', "sky", '":', ' "', '"}', "storm", "sun", "ny", "cloud", "<b>", "=1"]
PIECES = [*WORDS, *map(chr, range(32, 127)), END]
SKY = {"type": "object", "properties": {"sky": {"enum": ["sunny", "cloudy", "icy"]}}, "required": ["sky"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "Sky", "strict": True, "schema": SKY}}
REQUEST = {"model": "toy", "messages": [{"role": "user", "content": "{input}"}], "temperature": 0}
REQUEST |= {"response_format": FORMAT}
_NEXT = {"": '{"', '{"': "sky", "sky": '":', '":': ' "', "sun": "ny", "storm": "y", "cloud": "y", "y": '"}', "}": END}


def probabilities(prompt, reply):
    """It wants "stormy". It likes cloudy best of the options, though `s` beats `cloud`. A bright day helps sunny."""
    if reply.endswith(' "'):
        liked = {"storm": 0.7, "s": 0.12, "cloud": 0.08, "sun": 0.04 if "bright" in prompt else 0.01, "<b>": 0.005}
    else:
        ends = [end for end in _NEXT if reply.endswith(end) and (end or not reply)]
        liked = {_NEXT[max(ends, key=len)]: 0.9} if ends else {}
    weights = {piece: 1 / (n + 5) for n, piece in enumerate(PIECES) if piece not in liked}
    scale = (1 - sum(liked.values())) / sum(weights.values())
    return liked | {piece: weight * scale for piece, weight in weights.items()}


def split(text):
    tokens = []
    while text:
        tokens.append(max((piece for piece in PIECES if text.startswith(piece)), key=len))
        text = text.removeprefix(tokens[-1])
    return tokens


class Mock:
    """`figures` is before, after, zeros or none. `script` holds answers to give first: (status, body, headers)."""

    def __init__(self, figures="before", vllm=False):
        self.figures, self.vllm, self.script = figures, vllm, []
        self.requests, self.answers, self.dies_after, self.at_once, self.most_at_once = [], [], math.inf, 0, 0
        self.lock, self.pause = threading.Lock(), 0

    def answer(self, path, body):
        if path == "/v1/models":
            return 200, {"object": "list", "data": [{"id": "toy", "object": "model"}]}
        if path != "/v1/chat/completions":
            return 404, {"detail": "Not Found"}
        if body["model"] != "toy":
            return 404, {"error": {"message": f"The model `{body['model']}` does not exist."}}
        if not self.vllm and (unknown := body.keys() & {"prompt_logprobs", "continue_final_message", "top_k"}):
            return 400, {"error": {"message": f"Unrecognized request argument supplied: {unknown.pop()}"}}
        return 200, self.completion(body)

    def completion(self, body):
        prompt = next(turn["content"] for turn in reversed(body["messages"]) if turn["role"] == "user")
        start = body["messages"][-1]["content"] if body.get("continue_final_message") else ""
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        language = schema and language_of(Constraint.read({"source": schema, "object_keys": "named"}))
        text, entries, finish = "", [], "length"
        for _ in range(body.get("max_tokens") or 50):
            own = probabilities(prompt, start + text)
            kept = {piece: p for piece, p in own.items() if not language or _allows(language, text, piece)}
            token = max(kept, key=kept.get)
            if token == END and not self.vllm:
                finish = "stop"
                break
            entries.append(self.entry(token, own, kept, body.get("top_logprobs", 0)))
            if token == END:
                finish = "stop"
                break
            text += token
        logprobs = {"content": entries} if body.get("logprobs") and self.figures != "none" else None
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
        usage = {"prompt_tokens": 9, "completion_tokens": len(entries), "total_tokens": 9 + len(entries)}
        document = {"id": "a", "object": "chat.completion", "created": 0, "model": "toy", "usage": usage}
        document["choices"] = [choice | {"logprobs": logprobs}]
        if "prompt_logprobs" in body:
            tokens = split(start)
            listed = [self.prompt_entry(prompt, "".join(tokens[:n]), one) for n, one in enumerate(tokens)]
            document["prompt_logprobs"] = [None, *listed]
        return document

    def entry(self, token, own, kept, count):
        shown = {piece: kept.get(piece, 0) / sum(kept.values()) for piece in own} if self.figures == "after" else own

        def one(piece):
            logprob = 0.0 if self.figures == "zeros" else math.log(shown[piece]) if shown[piece] else -9999.0
            return {"token": piece, "logprob": logprob, "bytes": list(piece.encode())}

        return one(token) | {"top_logprobs": [one(piece) for piece in sorted(shown, key=shown.get)[::-1][:count]]}

    def prompt_entry(self, prompt, before, token):
        own = probabilities(prompt, before)
        ranked = sorted(own, key=own.get, reverse=True)
        return {
            str(PIECES.index(one)): {"logprob": math.log(own[one]), "rank": ranked.index(one) + 1, "decoded_token": one}
            for one in (token, *ranked[:5])
        }


def _allows(language, text, piece):
    data = (text + piece).encode()
    return language.next_bytes(text.encode())[1] if piece == END else language.valid_length(data) == len(data)


@contextmanager
def serving(**options):
    mock = Mock(**options)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            with mock.lock:
                mock.requests.append((self.path, body, dict(self.headers)))
                if len(mock.requests) > mock.dies_after:
                    return None
                mock.at_once += 1
                mock.most_at_once = max(mock.most_at_once, mock.at_once)
                status, document, *headers = mock.script.pop(0) if mock.script else mock.answer(self.path, body)
                mock.answers.append(document)
            threading.Event().wait(mock.pause)
            with mock.lock:
                mock.at_once -= 1
            data = document.encode() if isinstance(document, str) else json.dumps(document).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **(headers[0] if headers else {})}.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        mock.url = f"http://127.0.0.1:{server.server_port}"
        yield mock
        server.shutdown()
