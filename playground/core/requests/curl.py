"""The body of a copied `curl` command. assets/js/state/curl.js does the same, so that no key leaves the browser."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from playground.base.errors import InputError
from playground.base.files import CURLY_QUOTES, CURLY_QUOTES_CAUSE, parse_json, plain_lines

COMMAND = re.compile(r"^[^\S\n]*(?:[$>%] +)?(?:\w+=\S* +)*curl(?:\.exe)?\s", re.MULTILINE)
_PIECE = re.compile(
    r"""(?P<gap>[\s|;&]|[\\`^][^\S\n]*\n)|\$'(?P<c>(?:\\.|[^'\\])*+)'|'(?P<single>[^']*+)'|"(?P<double>(?:\\.|[^"\\])*+)"|\\?(?P<bare>.)""",
    re.DOTALL,
)
_DATA_FLAG = re.compile(r"(?:-[a-zA-Z]*?d|--data(?:-raw|-binary|-ascii)?(?:=|$)|--json(?:=|$))(.*)", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-? *(['"]?)(\w+)\1.*\n((?s:.*?))\n\s*\2\b""")
_C_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def body_of(command: str) -> Any:
    command = plain_lines(command)
    start = COMMAND.search(command)
    assert start
    command = command[start.start() :]
    if '^"' in command[:300]:  # as a browser copies it for Windows' cmd
        command = re.sub(r"\^\n|\^(.)", lambda found: found[1] or " ", command)
    words = list(_words(command))
    flags = ((_DATA_FLAG.fullmatch(word), following) for word, following in zip(words, [*words[1:], ""], strict=True))
    data = next((flag[1] or following for flag, following in flags if flag), "")
    if data.startswith(("@-", "$(")) and (here := _HERE_DOCUMENT.search(command)):
        data = here[3] if here[1] else _unescaped(here[3])
    if data.startswith(tuple(CURLY_QUOTES)):
        raise InputError(f"In this curl command, {CURLY_QUOTES_CAUSE}")
    if not data.lstrip().startswith("{"):
        raise InputError("This curl command has no JSON body after -d. If that is in a file, open the file instead.")
    try:
        body = parse_json(data)
    except InputError as error:
        hint = " An apostrophe inside '…' ends the body early: write it as '\\''." * (not data.rstrip().endswith("}"))
        raise InputError(f"The body of this curl command cannot be read. {error}{hint}") from None
    # Gemini's address names the model, and Ollama's says that the prompt goes through the chat template.
    model = re.search(r"/models/([\w.-]+):", command)
    return ({"model": model[1]} if model else {}) | ({"raw": False} if "/api/generate" in command else {}) | body


def _words(command: str) -> Iterator[str]:
    """As a shell splits and unquotes them. Python's shlex knows neither $'…' nor a continued line."""
    word: list[str] = []
    for piece in _PIECE.finditer(command + " "):
        kind = str(piece.lastgroup)
        if kind == "gap":
            yield from ["".join(word)] * bool(word)
            word = []
        elif kind == "double":
            word.append(_unescaped(piece[kind], '"'))
        elif kind == "c":
            word.append(re.sub(r"\\(?:x(\w\w)|([ntr'\"\\]))", _c_escape, piece[kind]))  # \u is JSON's too
        else:
            word.append(piece[kind])


def _unescaped(text: str, quote: str = "") -> str:
    return re.sub(rf"\\\n|\\([{quote}\\$`])", lambda found: found[1] or "", text)


def _c_escape(found: re.Match[str]) -> str:
    return f"\\u00{found[1]}" if found[1] else _C_ESCAPES.get(found[2], found[2])
