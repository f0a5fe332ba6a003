"""Where answers are kept. assets/js/course/library.js reads them.

A shelf lists the requests about one prompt, each with the part that holds its answer. So a student downloads the list
on coming to a prompt, and a part on coming to something in it. Each file is JSON, deflated and then in base64: a host
need not compress it, and does not take it for a large binary.
"""

from __future__ import annotations

import base64
import hashlib
import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_PART_CHARACTERS = 1_000_000  # about a tenth of that once packed


class Shelves:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listed: defaultdict[str | None, dict[str, tuple[str, int]]] = defaultdict(dict)
        self._lock = threading.Lock()
        folder.mkdir()

    @contextmanager
    def filling(self) -> Iterator[Part]:
        """For answers that will be wanted together."""
        yield (part := Part(self))
        part.close()

    def put(self, requests: list[tuple[str, Any]], answers: list[str]) -> None:
        with self._lock:
            name = self._write(f"[{','.join(answers)}]")
            for place, (event, data) in enumerate(requests):
                self._listed[_prompt_of(data)].setdefault(json.dumps([event, data]), (name, place))

    def close(self) -> dict[str, Any]:
        """What the page needs to find the shelves."""
        names = {
            prompt: self._write(json.dumps([[*json.loads(request), *at] for request, at in listed.items()]))
            for prompt, listed in self._listed.items()
        }
        return {"general": names.pop(None), "shelves": sorted(names.items())}

    def _write(self, text: str) -> str:
        packed = base64.b64encode(zlib.compress(text.encode(), 9))
        (self._folder / (name := f"{hashlib.sha256(packed).hexdigest()[:12]}.txt")).write_bytes(packed)
        return name


class Part:
    def __init__(self, shelves: Shelves) -> None:
        self._shelves = shelves
        self._requests: list[tuple[str, Any]] = []
        self._answers: list[str] = []

    def add(self, event: str, data: Any, answer: Any) -> None:
        self._requests.append((event, data))
        self._answers.append(json.dumps(answer, default=vars))
        if sum(map(len, self._answers)) > _PART_CHARACTERS:
            self.close()

    def close(self) -> None:
        if self._answers:
            self._shelves.put(self._requests, self._answers)
        self._requests, self._answers = [], []


def _prompt_of(data: Any) -> str | None:
    holder = data.get("view") or data.get("measurement") or data if isinstance(data, dict) else {}
    return holder["scenario"]["prompt"] if "scenario" in holder else None
