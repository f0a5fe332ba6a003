"""Files and pasted text as people save them: any common encoding, line ending or Markdown fence."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chardet

from playground.base import limits
from playground.base.errors import InputError, error_at

ODD_SPACES = re.compile("[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]")
CURLY_QUOTES = "“”„‘’"
CURLY_QUOTES_CAUSE = 'curly quotes, as a word processor types them, are not quotes here. Use straight ones (").'
JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"'
LIST_OF_STRINGS = re.compile(rf"\s*+\[\s*+{JSON_STRING}(?:\s*+,\s*+{JSON_STRING})*+\s*+\]\s*+")

_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[`~]*[ \t]*[\w+-]*[ \t]*$", re.MULTILINE)


def read_text(path: str) -> str:
    return decode(read_bytes(path))


def read_bytes(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return within_limit(file.read(limits.FILE_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def write_text(path: Path, text: str) -> None:
    """All of it or none: the old file stays until the new one is whole."""
    try:
        # Such as a pipe or /dev/stdout, which cannot be replaced even if it leads to a file.
        if (path.exists() and not path.is_file()) or path.parent.as_posix() in ("/dev", "/dev/fd"):
            path.write_text(text, encoding="utf-8")
            return
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
            with (draft := Path(folder, "draft")).open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def within_limit(data: bytes) -> bytes:
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"The file is over the limit of {limits.FILE_BYTES // limits.MB} MB.")
    return data


def decode(data: bytes) -> str:
    found = chardet.detect(within_limit(data), encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=limits.FILE_BYTES)
    try:
        return data.decode(found["encoding"] or "")
    except (LookupError, UnicodeError):
        cause = "it is binary, or holds control characters such as a terminal's colour codes"
        raise InputError(f"The file is not text: {cause}. Save it as plain text, in UTF-8.") from None


def plain_lines(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """Drop a BOM, CRs and a surrounding fence. Lines and columns stay put, so errors can cite them."""
    text = plain_lines(text)
    fences = list(_FENCE.finditer(text))
    if len(fences) < 2:
        return text
    if len(fences) > 2 or text[: fences[0].start()].strip() or text[fences[1].end() :].strip():
        raise error_at(
            text, fences[0].start(), "there is text outside this Markdown fence. Keep only what is inside it."
        )
    return _FENCE.sub(lambda fence: " " * len(fence[0]), text)


def plain_spaces(text: str, literals: str) -> str:
    """Turn non-breaking and other odd spaces into plain ones, except inside matches of `literals`."""
    if not ODD_SPACES.search(text):
        return text
    return re.sub(f"({literals})|{ODD_SPACES.pattern}", lambda found: found[1] or " ", text)


def parse_json(text: str, fraction: Callable[[str], Any] = float) -> Any:
    text = plain_spaces(tidy(text), JSON_STRING)
    try:
        return json.loads(
            text, object_pairs_hook=_without_repeats, parse_float=fraction, parse_constant=_refuse_constant
        )
    except json.JSONDecodeError as error:
        raise error_at(text, error.pos, _json_cause(text[error.pos :], error.msg)) from None
    except RecursionError:
        raise InputError("The JSON is nested too deeply.") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("The JSON holds a number with too many digits.") from None


def parse_prompts(text: str) -> list[str]:
    """A JSON list of strings, or one prompt a line. A line that is a JSON string can hold line breaks."""
    text = tidy(text)
    if LIST_OF_STRINGS.fullmatch(text):
        return list(parse_json(text))
    lines = [line for line in text.split("\n") if line.strip()]
    if not lines:
        raise InputError("There are no prompts. Write one on each line.")
    return [parse_json(line) if re.fullmatch(JSON_STRING, line.strip()) else line for line in lines]


def _json_cause(rest: str, reason: str) -> str:
    if rest.startswith(tuple(CURLY_QUOTES)):
        return CURLY_QUOTES_CAUSE
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments."
    if rest.startswith(("'", "True", "False", "None")):
        return "this looks like Python, not JSON. Print it with json.dumps."
    if rest.startswith(("}", "]")) and reason.startswith(("Expecting value", "Expecting property")):
        return "not valid JSON: a value is missing, or a trailing comma comes before this bracket."
    return f"not valid JSON: {reason[0].lower()}{reason[1:].removesuffix(' at')}."


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise InputError(f"The key {key!r} appears twice in one JSON object.")
        result[key] = value
    return result


def _refuse_constant(name: str) -> None:
    raise InputError(f"{name} is not a JSON number.")
