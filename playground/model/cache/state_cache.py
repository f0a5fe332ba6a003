"""The states of a hybrid model's recurrent layers, each at the end of some path.

Unlike keys and values, a state cannot be cut back to an earlier token. So a branch starts from the nearest one kept.
"""

from collections import OrderedDict
from dataclasses import dataclass

from torch import Tensor

from playground.base.tokens import Tokens

State = list[Tensor]

_PASSED_SHARE = 1 / 8  # of a full cache, for the states that a reply has gone past


@dataclass
class _Entry:
    state: State
    prompt_length: int  # where logits were first asked for on the way here; 0 if they have not been
    is_passed: bool = False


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

    def add(self, path: Tokens, start: int, state: State, has_logits: bool) -> None:
        """The state after `path`, which was computed from the one after `path[:start]`."""
        prompt_length = len(path) if has_logits else 0
        if parent := self._entries.get(path[:start]):
            parent.is_passed, prompt_length = True, parent.prompt_length or prompt_length
        self._entries[path] = _Entry(state, prompt_length)
        self._latest.add(path)
        for used in (path[:prompt_length], path):  # so a long reply does not evict its prompt's state
            if used in self._entries:
                self._entries.move_to_end(used)

    def trim(self, count: int) -> None:
        """Keep so many. A reply goes on from its end, so the states that it has passed go first.

        The ends of the latest pass stay whatever the count, or a long path could never be finished.
        """
        passed = [path for path, entry in self._entries.items() if entry.is_passed]
        ends = [path for path, entry in self._entries.items() if not entry.is_passed and path not in self._latest]
        spare = max(0, len(passed) - max(1, int(count * _PASSED_SHARE)))
        for path in [*passed[:spare], *ends, *passed[spare:]][: max(0, len(self._entries) - count)]:
            del self._entries[path]

    def clear(self) -> None:
        self._entries.clear()
