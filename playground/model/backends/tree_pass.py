"""Score many paths in one forward pass, reusing the keys and values of every prefix seen before.

Paths that share most of their tokens form one row. Within a row, an attention mask lets a token see only its own
ancestors, so a whole tree of continuations costs one token for each of its nodes.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch

from playground.base.sequences import shared_length
from playground.base.tokens import Tokens
from playground.model.backends.layers import Layers, Row
from playground.model.cache.kv_cache import IN_USE_SECONDS, KVCache
from playground.model.cache.prefix_tree import Slots
from playground.model.interface import Logits

Group = Sequence[Tokens]  # one request's paths
_Found = dict[Tokens, Logits]

_SHORT_BACKLOG = 64  # tokens that a request may compute afresh, even if that takes slots that are in use
_MAX_UNRELATED = 256  # slots in a row that a query may have to skip, since they are not its ancestors


@dataclass
class RowPlan:
    """The paths that will make up one `Row`."""

    own_mask: bool
    chains: list[Slots] = field(default_factory=list)  # the slots of every path through it, from the root
    queries: list[int] = field(default_factory=list)
    width: int = 0  # at most this many different slots
    path: Tokens = ()

    def takes(self, chain: Slots) -> bool:
        """Every query is scored against all of its row, so long paths that part early go in rows of their own."""
        return not self.own_mask and self.width - self._shared(chain) <= max(_MAX_UNRELATED, len(chain))

    def add(self, chain: Slots, queries: list[int]) -> None:
        self.width += len(chain) - self._shared(chain)
        self.chains.append(chain)
        self.queries += queries

    def _shared(self, chain: Slots) -> int:
        last = self.chains[-1] if self.chains else chain[:0]
        return int(np.count_nonzero(last[: len(chain)] == chain[: len(last)]))


class TreePass:
    def __init__(self, layers: Layers, needs_own_mask: Callable[[Group], bool]) -> None:
        self.layers, self.kv_cache, self._needs_own_mask = layers, KVCache(layers.kv_tensors), needs_own_mask
        self._first: Tokens = ()

    def __call__(self, groups: Sequence[Group], tokens: int, busy: bool = False) -> dict[Tokens, Logits] | None:
        """Compute about `tokens` tokens. Returns logits for the paths that it finished, or None if all must wait."""
        found, suspects = self._pass(groups, tokens, busy)
        if found is None or not suspects:
            return found
        # A mask does not hide a NaN. One token's spreads to others in its pass, and to their cached keys.
        self.kv_cache.clear()
        found = {path: row for path, row in found.items() if path not in suspects}
        for path in suspects:
            found |= self._alone(path, tokens)
        return found

    def _pass(self, groups: Sequence[Group], tokens: int, busy: bool) -> tuple[_Found | None, list[Tokens]]:
        """The logits and, if the pass made a NaN, the paths that it may have reached."""
        try:
            if not (admitted := self._admitted([paths[:tokens] for paths in groups], busy)):
                return None, []
            plans, ends = self._plan(admitted, tokens)
            rows = [self._row(plan, set(ends.values())) for plan in plans]
            with torch.inference_mode():
                logits = self.layers(rows)
            self.kv_cache.tree.unpin(time.monotonic())
            self._reserve_one([paths[0] for paths in admitted if paths[0] not in ends], stalled=not ends)
        except BaseException:
            self.kv_cache.clear()  # some slots were handed out and never filled
            raise
        by_slot = dict(zip((slot for row in rows for slot in row.own_slots[row.wanted].tolist()), logits, strict=True))
        found = {path: by_slot[slot] for path, slot in ends.items()}
        suspects = [path for path, row in found.items() if np.isnan(row[0])]
        # A row that ends part of the way along a path has no logits, so look at its last layer's keys and values.
        cut_short = [row.own_slots[-1] for row in rows if not row.wanted[-1]]
        if cut_short and not self.kv_cache.tensors[-1][cut_short].isfinite().all():
            for paths in admitted:
                suspects += [path for path in paths if path not in ends][:1]
        return found, suspects

    def _alone(self, path: Tokens, tokens: int) -> _Found:
        """Compute one whole path, if there is room, and leave no NaN in the cache."""
        found: _Found | None = {}
        while found == {}:
            found, suspects = self._pass([[path]], tokens, busy=False)
        if suspects or not found:
            self.kv_cache.clear()
        return found or {}

    def _reserve_one(self, unfinished: list[Tokens], stalled: bool) -> None:
        """Reserve slots for one unfinished path, which goes first until some path ends.

        Otherwise two long prompts could evict each other's tokens for ever.
        """
        self.kv_cache.reserve(
            self.kv_cache.reserved_path if self.kv_cache.reserved_path in unfinished else next(iter(unfinished), ())
        )
        self._first = self.kv_cache.reserved_path if stalled else ()

    def _admitted(self, groups: Sequence[Group], busy: bool) -> list[Group]:
        """Two long requests that do not fit together would evict each other for every token, so one of them waits."""
        tree, now, demands = self.kv_cache.tree, time.monotonic(), []
        for paths in groups:
            chains, shared = list(tree.cached(paths)), [0, *(shared_length(*pair) for pair in pairwise(paths))]
            missing = [len(path) - max(len(c), n) for path, c, n in zip(paths, chains, shared, strict=True)]
            held = np.concatenate([chain[n:] for chain, n in zip(chains, shared, strict=True)])
            held = np.unique(held) if len(paths) > 1 else held
            demands.append((sum(missing) - len(paths) > _SHORT_BACKLOG, paths, missing, held))

        admitted, promised = [], 0
        since = now - IN_USE_SECONDS if busy else now
        demands.sort(key=lambda demand: (demand[1][0] != self._first, demand[0]))
        for is_long, paths, missing, held in demands:
            wanted, longest = promised + sum(missing), len(paths[0])
            self.kv_cache.make_room(wanted, wanted - tree.evictable(since, but=held), longest)
            least = promised + max(missing[0], min(sum(missing), tree.capacity // 4))  # its paths can take turns
            may_wait = busy and is_long and paths[0] != self._first
            has_room = not may_wait or tree.evictable(since, but=held) >= min(least, tree.capacity - len(held))
            if has_room and longest <= tree.capacity:
                tree.use(held, now)
                admitted.append(paths)
                promised = least
        return admitted

    def _plan(self, groups: Sequence[Group], tokens: int) -> tuple[list[RowPlan], dict[Tokens, int]]:
        tree, plans, ends, planned = self.kv_cache.tree, list[RowPlan](), dict[Tokens, int](), set[int]()
        for place, paths in enumerate(groups):
            # An equal share of what is left, so that nobody's long job holds up another's one step.
            quota, first = max(1, (tokens - len(planned)) // (len(groups) - place)), len(plans)
            own_mask = self._needs_own_mask(paths)
            for path, known in zip(paths, tree.cached(paths), strict=True):
                chain = tree.extend(known, path[len(known) : len(known) + quota])
                queries = chain[len(known) :].tolist()
                if len(chain) == len(path):
                    ends[path] = end = int(chain[-1])
                    if not queries and end not in planned:  # its keys are cached, but not its logits
                        queries = [end]
                if queries:
                    if len(plans) == first or not plans[-1].takes(chain):
                        plans.append(RowPlan(own_mask))
                    plans[-1].add(chain, queries)
                    planned.update(queries)
                if (quota := quota - len(queries)) <= 0 or len(chain) < len(path):
                    break
        return plans, ends

    def _row(self, plan: RowPlan, ends: set[int]) -> Row:
        nodes, queries = self.kv_cache.tree.nodes, np.array(plan.queries)
        is_past = np.zeros(len(nodes), bool)
        is_past[np.concatenate(plan.chains)], is_past[queries] = True, False
        past = is_past.nonzero()[0]
        past, queries = (slots[np.argsort(nodes["position"][slots], kind="stable")] for slots in (past, queries))
        slots, column = np.concatenate([past, queries]), np.empty(len(nodes), np.int64)
        column[slots] = np.arange(len(slots))
        visible = np.zeros((len(queries), len(slots)), dtype=bool)
        for chain in plan.chains:
            columns = column[chain]
            for depth in np.flatnonzero(columns >= len(past)):
                visible[columns[depth] - len(past), columns[: depth + 1]] = True
        wanted = np.array([slot in ends for slot in queries.tolist()])
        return Row(
            nodes["token"][queries], nodes["position"][queries], wanted, slots, visible, plan.own_mask, plan.path
        )
