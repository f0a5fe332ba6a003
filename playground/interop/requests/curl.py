"""The body of a copied `curl` command. assets/js/state/curl.js does the same, so that no key leaves the browser."""

import re
from collections.abc import Iterator
from typing import Any

from playground.base.errors import InputError
from playground.base.json_text import parse_json
from playground.base.pasted_text import CURLY_QUOTES, CURLY_QUOTES_CAUSE, plain_lines

# Ahead of curl may stand a shell's prompt, variables, or what is piped into it.
COMMAND = re.compile(
    r"^[^\S\n]*(?:(?:\(\S+\) )?(?:\S+@\S+(?: \S+)? ?|PS [^>\n]*|[A-Z]:\\[^>\n]*|[~/]\S* ?)?[$>%❯] *)?"
    r"(?:(?:cat|echo|printf|jq) [^\n]*\| *|\| *)?(?:\w+=\S* +)*(?P<curl>curl(?:\.exe)?\s)",
    re.MULTILINE,
)
_PIECE = re.compile(
    r"""(?P<gap>[\s|;&]|[\\`^][^\S\n]*\n)|\$'(?P<c>(?:\\.|[^'\\])*+)'|'(?P<single>[^']*+)'|"(?P<double>(?:\\.|[^"\\])*+)"|\\?(?P<bare>.)""",
    re.DOTALL,
)
_DATA_FLAG = re.compile(r"(?:-[a-zA-Z]*?d|--data(?:-raw|-binary|-ascii)?(?:=|$)|--json(?:=|$))(.*)", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-? *(['"]?)(\w+)\1.*\n((?s:.*?))\n\s*\2\b""")
_C_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NAME_START = re.compile(r"[A-Za-z_{(]")
_EXPANDS = "\0"  # marks a $ that the shell would act on; no command can hold this character
_OTHER_FORMS = {
    r"\bInvoke-(WebRequest|RestMethod)\b": "This is a PowerShell command. Paste just the JSON of its -Body.",
    r"\.(create|parse|generate_content|generateContent|chat|generate|converse|post)\(": (
        "This is code, such as Python, and not a request's body. Print its arguments with json.dumps, and paste that."
    ),
}
_JSON_LINES = re.compile(r"\s*\{.*\}\s*\n\s*\{.*\}\s*(\n|$)")


def other_form(text: str) -> str | None:
    """For a text that is not JSON, a message that says what it is and what to paste instead."""
    if _JSON_LINES.match(text.lstrip("\ufeff")):
        return "This is a batch of several requests, one on each line. Keep the line that you want."
    if text.lstrip("\ufeff \t\r\n").startswith("{"):
        return None
    return next((cause for pattern, cause in _OTHER_FORMS.items() if re.search(pattern, text)), None)


def body_of(command: str) -> Any:
    whole = plain_lines(command)
    start = COMMAND.search(whole)
    assert start
    command = whole[start.start("curl") :]
    if is_cmd := '^"' in command[:300]:  # as a browser copies it for Windows' cmd
        command = re.sub(r"\^\n|\^(.)", lambda found: found[1] or " ", command)
    words = list(_words(command))
    flags = ((_DATA_FLAG.fullmatch(word), following) for word, following in zip(words, [*words[1:], ""], strict=True))
    data = next((flag[1] or following for flag, following in flags if flag), "")
    data = data.replace(_EXPANDS, "") if is_cmd else data
    if data.startswith(("@-", f"{_EXPANDS}$(")) and (here := _HERE_DOCUMENT.search(whole)):
        data = here[3] if here[1] else _unescaped(here[3])
    elif data.startswith("@-"):
        raise InputError("This curl command reads its body from a pipe. Paste the body itself.")
    if variable := re.search(rf"{_EXPANDS}(\$[{{(]?\w*[}})]?)", data):
        raise InputError(f"The shell would fill in {variable[1]} in this curl command's body. Put its text there.")
    if re.match(r'\s*\{\s*\\"', data):  # Windows PowerShell 5 needs its quotes escaped
        data = re.sub(r'(\\+)"', lambda found: "\\" * (len(found[1]) // 2) + '"', data)
    if data.startswith(tuple(CURLY_QUOTES)):
        raise InputError(f"In this curl command, {CURLY_QUOTES_CAUSE}")
    if not data.lstrip().startswith("{"):
        raise InputError("This curl command has no JSON body after -d. If that is in a file, open the file instead.")
    try:
        body = parse_json(data)
    except InputError as error:
        hint = (
            "" if data.rstrip().endswith("}") else " An apostrophe inside '…' ends the body early: write it as '\\''."
        )
        raise InputError(f"The body of this curl command cannot be read. {error}{hint}") from None
    # Gemini's address names the model, and Ollama's says whose request it is, and that its template is used.
    address = " ".join(word for word in words if '"' not in word)  # leaves out the JSON body
    model = re.search(r"/models/([\w.-]+):", address)
    is_ollamas = re.search(r"/api/(generate|chat)(?![\w/])", address)
    return ({"model": model[1]} if model else {}) | ({"raw": False} if is_ollamas else {}) | body


def _words(command: str) -> Iterator[str]:
    """As a shell splits and unquotes them. Python's shlex knows neither $'…' nor a continued line."""
    word: list[str] = []
    for piece in _PIECE.finditer(command + " "):
        kind = str(piece.lastgroup)
        if kind == "gap":
            if word:
                yield "".join(word)
            word = []
        elif kind == "double":
            word.append(_unescaped(piece[kind], '"'))
        elif kind == "c":
            word.append(re.sub(r"\\(?:x(\w\w)|([ntr'\"\\]))", _c_escape, piece[kind]))  # \u is JSON's too
        elif piece[0] == "$" and _NAME_START.match(command, piece.end()):
            word.append(f"{_EXPANDS}$")
        else:
            word.append(piece[kind])


def _unescaped(text: str, quote: str = "") -> str:
    pieces = rf"\\\n|\\([{quote}\\$`])|(\$)(?={_NAME_START.pattern})"
    return re.sub(pieces, lambda found: found[1] or (f"{_EXPANDS}$" if found[2] else ""), text)


def _c_escape(found: re.Match[str]) -> str:
    return f"\\u00{found[1]}" if found[1] else _C_ESCAPES.get(found[2], found[2])
