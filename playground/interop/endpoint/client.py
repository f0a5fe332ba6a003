"""HTTP to the one address that the operator or the caller named. No message here holds that address, or the key."""

import ipaddress
import json
import re
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from playground.base import limits
from playground.base.cancellation import StoppedError, current_caller
from playground.base.errors import InputError
from playground.interop.requests.responses import error_in

KEY_VARIABLE = "PLAYGROUND_ENDPOINT_KEY"
_PASSING = (408, 429, 502, 503, 504)  # statuses that are worth another try
_FIRST_PAUSE = 0.5
_LONGEST_MESSAGE = 300


class EndpointError(StoppedError):
    """The server is at fault, or its address, key or model. Any other request would fail too."""


class UnreachableError(EndpointError):
    """It is down, too busy or too slow."""


class RefusedError(InputError):
    """The server would not do this one request."""


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def base_url(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, TypeError, AttributeError):
        url = httpx.URL(address.strip())
        if url.userinfo or url.query:
            raise InputError(f"The endpoint's address has a password or a query. Put its key in {KEY_VARIABLE}.")
        if url.scheme in ("http", "https") and url.host:
            return url.copy_with(path=re.sub(r"(/v1(/chat)?(/completions)?|/api(/chat|/generate)?)?/*$", "", url.path))
    raise InputError("The endpoint must be a server's address, such as http://localhost:11434.")


class Client:
    def __init__(self, url: httpx.URL, key: str) -> None:
        if not re.fullmatch(r"[!-~]*", key):
            raise InputError(f"{KEY_VARIABLE} has a space, or a character that no key has.")
        self._key, self._host = key, url.netloc.decode()
        self._http = httpx.Client(
            base_url=url,
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=httpx.Timeout(limits.ENDPOINT_SECONDS, connect=10),
            follow_redirects=False,  # the key would go along
            trust_env=not is_loopback(url.host),  # a proxy has no business with this machine's own server
        )
        self._slots = threading.BoundedSemaphore(limits.ENDPOINT_REQUESTS)

    def send(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """The JSON that the server answers with. With no body, it is a GET."""
        for attempt in range(limits.ENDPOINT_RETRIES + 1):
            current_caller().check()
            pause = _FIRST_PAUSE * 2**attempt
            try:
                response, data = self._exchange(route, body)
            except (httpx.ReadTimeout, httpx.WriteTimeout):
                raise UnreachableError(f"The server did not answer within {limits.ENDPOINT_SECONDS} seconds.") from None
            except httpx.HTTPError as error:
                failure = f"The server cannot be reached, or stopped partway: {self._scrubbed(str(error))}"
            else:
                is_crash = response.status_code == 500 and (attempt == 0 or self._fails_at_anything(body))
                if response.status_code not in _PASSING and not is_crash:
                    return self._document(response.status_code, data)
                failure = f"The server is busy or down (HTTP {response.status_code}): {self._message(data)}"
                pause = _retry_after(response) or pause
            if pause > limits.ENDPOINT_PAUSE_SECONDS:
                raise UnreachableError(f"{failure} It asks for a wait of {pause:,.0f} seconds.")
            time.sleep(pause if attempt < limits.ENDPOINT_RETRIES else 0)
        raise UnreachableError(failure)

    def _fails_at_anything(self, body: dict[str, Any] | None) -> bool:
        """Some servers answer 500 to a bad schema, and the same when their model has crashed."""
        simplest = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 1}
        try:
            return (
                not body
                or self._exchange("/v1/chat/completions", simplest | {"model": body["model"]})[0].is_server_error
            )
        except httpx.HTTPError:
            return True

    def _exchange(self, route: str, body: dict[str, Any] | None) -> tuple[httpx.Response, bytes]:
        with self._slots, self._http.stream("POST" if body else "GET", route, json=body) as response:
            data, deadline = bytearray(), time.monotonic() + limits.ENDPOINT_SECONDS
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > limits.ENDPOINT_BYTES:
                    raise RefusedError(f"The server's response is over {limits.ENDPOINT_BYTES // limits.MB} MB.")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("")
        # A short key, such as "ollama", is no secret, and could be a word of the reply.
        for spelling in (self._key, self._key.replace("/", r"\/")) if len(self._key) > 11 else ():
            data = data.replace(spelling.encode(), b"[key]")
        return response, bytes(data)

    def _document(self, status: int, data: bytes) -> Any:
        if status in (401, 403):  # its own words may quote a part of the key
            advice = "Check" if self._key else "Set"
            raise EndpointError(f"The server refused the key (HTTP {status}). {advice} {KEY_VARIABLE}.")
        if status == 402:
            raise EndpointError(f"The server asks for payment (HTTP 402). It says: {self._message(data)}")
        if 300 <= status < 400:
            raise EndpointError("The server redirects, and no redirect is followed. Give its final address.")
        if status >= 400:
            raise _refusal(status, self._message(data))
        try:
            document = json.loads(data)
        except (ValueError, RecursionError):
            raise EndpointError("The server's response is not JSON. Is this the address of its API?") from None
        if isinstance(document, dict) and "choices" not in document and error_in(document):
            raise _refusal(status, self._message(data))
        return document

    def _message(self, data: bytes) -> str:
        text = data.decode(errors="replace")
        with suppress(ValueError, RecursionError, TypeError, AttributeError):
            text = str(error_in(json.loads(data)) or text)
        return self._scrubbed(text)

    def _scrubbed(self, text: str) -> str:
        text = text.replace(self._key, "[key]") if self._key else text
        return " ".join(text.replace(self._host, "[address]").split())[:_LONGEST_MESSAGE].rstrip(".") + "."


def _refusal(status: int, message: str) -> InputError:
    """Servers share no error codes, so this goes by their words, which it also passes on."""
    if re.search(r"(?i)context.{0,12}(length|size|window)|maximum model length|too long", message):
        return RefusedError(f"The prompt and reply do not fit the server's context. It says: {message}", "prompt")
    if re.search(r"(?i)\bmodel\b.*(not found|not exist|not available)", message):
        return EndpointError(f"The server has no such model. It says: {message}", "model")
    if re.search(r"(?i)schema|grammar|format", message):
        return RefusedError(f"The server refused the constraint. It says: {message}", "constraint")
    return RefusedError(f"The server refused the request (HTTP {status}). It says: {message}")


def _retry_after(response: httpx.Response) -> float:
    """In seconds; 0 if the server does not say."""
    header = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(header))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
