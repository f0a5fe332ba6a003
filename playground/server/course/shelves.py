"""Where answers are kept. assets/js/course/library.js reads them.

A shelf lists the requests about one prompt, each with the part that holds its answer. So a student downloads the list
on coming to a prompt, and a part on coming to something in it. Each file is JSON, deflated and then in base64: a host
need not compress it, and does not take it for a large binary.
"""

from __future__ import annotations

import base64
import json
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Entry = tuple[str, Any, str, int]  # an event and its data; the part that has its answer, and the place there
_PART_CHARACTERS = 1_000_000  # about a tenth of that once packed


class Part:
    """Answers that will be wanted together. When it is full it is written, and begins again."""

    def __init__(self, folder: Path) -> None:
        self.entries: list[Entry] = []
        self._folder = folder
        self._requests: list[tuple[str, Any]] = []
        self._answers: list[str] = []

    def add(self, event: str, data: Any, answer: Any) -> None:
        self._requests.append((event, data))
        self._answers.append(json.dumps(answer, default=vars))
        if sum(map(len, self._answers)) > _PART_CHARACTERS:
            self.close()

    def close(self) -> None:
        if self._answers:
            name = _write(self._folder, f"[{','.join(self._answers)}]")
            self.entries += [(*request, name, place) for place, request in enumerate(self._requests)]
        self._requests, self._answers = [], []


def write_shelves(folder: Path, entries: Iterable[Entry]) -> dict[str, Any]:
    """Returns what the page needs to find them."""
    shelves: defaultdict[str | None, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        shelves[_prompt_of(entry[1])].setdefault(json.dumps(entry[:2]), entry)
    names = {prompt: _write(folder, json.dumps(list(listed.values()))) for prompt, listed in shelves.items()}
    return {"general": names.pop(None), "shelves": sorted(names.items())}


def _write(folder: Path, text: str) -> str:
    name = f"{secrets.token_hex(6)}.txt"
    (folder / name).write_bytes(base64.b64encode(zlib.compress(text.encode(), 9)))
    return name


def _prompt_of(data: Any) -> str | None:
    holder = data.get("view") or data.get("measurement") or data if isinstance(data, dict) else {}
    return holder["scenario"]["prompt"] if "scenario" in holder else None
