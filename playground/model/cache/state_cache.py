"""The states of a hybrid model's recurrent layers, each at the end of some path.

Unlike keys and values, a state cannot be cut back to an earlier token. So a branch starts from the nearest one kept.
"""

from collections import OrderedDict
from typing import NamedTuple

from torch import Tensor

from playground.base.tokens import Tokens

State = list[Tensor]


class _Entry(NamedTuple):
    state: State
    anchor: int  # the length of the path when it last grew by several tokens at once: as a rule, the prompt


class StateCache:
    def __init__(self, state_bytes: int) -> None:
        self.state_bytes = state_bytes  # of one
        self._entries = OrderedDict[Tokens, _Entry]()  # the least recently used first
        self._latest: set[Tokens] = set()  # made by the latest pass

    def __getitem__(self, path: Tokens) -> State:
        return self._entries[path].state

    def nearest(self, path: Tokens) -> int:
        """The length of the longest start of `path` that has a state."""
        lengths = sorted({len(kept) for kept in self._entries if len(kept) <= len(path)}, reverse=True)
        return next((length for length in lengths if path[:length] in self._entries), 0)

    def start_pass(self) -> None:
        self._latest = set()

    def add(self, path: Tokens, start: int, state: State) -> None:
        """The state after `path`, which was computed from the one after `path[:start]`."""
        anchor = self._entries[path[:start]].anchor if start and len(path) == start + 1 else len(path)
        self._entries[path] = _Entry(state, anchor)
        self._latest.add(path)
        for used in (path[:anchor], path):  # so a long reply does not evict its prompt's state
            if used in self._entries:
                self._entries.move_to_end(used)

    def trim(self, limit_bytes: int) -> None:
        """The latest pass's states stay whatever the limit, or a long path could never be finished."""
        over = len(self._entries) - limit_bytes // self.state_bytes
        for path in [path for path in self._entries if path not in self._latest][: max(0, over)]:
            del self._entries[path]

    def clear(self) -> None:
        self._entries.clear()
