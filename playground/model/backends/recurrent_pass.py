"""A tree pass for a hybrid model. A state follows just one sequence, so the tree is cut into rows wherever it forks."""

from collections.abc import Sequence
from itertools import pairwise

from playground.base.sequences import shared_length
from playground.base.tokens import Tokens
from playground.model.backends.recurrent_layers import RecurrentLayers
from playground.model.backends.tree_pass import Group, RowPlan, TreePass
from playground.model.cache.kv_cache import KVCache
from playground.model.interface import Logits


class RecurrentPass(TreePass):
    def __init__(self, layers: RecurrentLayers) -> None:
        super().__init__(layers, lambda _: True)
        self._states, self.kv_cache = layers.states, KVCache(layers.kv_tensors, layers.states)

    def __call__(self, groups: Sequence[Group], tokens: int, busy: bool = False) -> dict[Tokens, Logits] | None:
        rows = super().__call__(groups, tokens, busy)
        self.kv_cache.trim_states()
        return rows

    def _plan(self, groups: Sequence[Group], tokens: int) -> tuple[list[RowPlan], dict[Tokens, int]]:
        tree, plans, ends = self.kv_cache.tree, list[RowPlan](), dict[Tokens, int]()
        forks = {a[: shared_length(a, b)] for a, b in pairwise(sorted(path for paths in groups for path in paths))}
        most_rows = self.kv_cache.states_per_pass
        self._states.start_pass()
        for place, paths in enumerate(groups[:most_rows]):
            left = tokens - sum(len(plan.queries) for plan in plans)
            quota, rows_left = max(1, left // (len(groups) - place)), max(1, most_rows // len(groups))
            for path, chain in zip(paths, tree.cached(paths), strict=True):
                # A path's last token is computed even if its state is kept, since its logits are not.
                coming = [len(plan.path) for plan in plans if path[: len(plan.path)] == plan.path]
                start = max([self._states.nearest(path[: min(len(chain), len(path) - 1)]), *coming])
                # Where it leaves the cached tokens is a fork too.
                stops = {len(fork) for fork in forks if path[: len(fork)] == fork} | {len(chain), len(path)}
                while start < len(path) and quota > 0 and rows_left > 0:
                    stop = min(start + quota, *(stop for stop in stops if stop > start))
                    chain = tree.extend(chain, path[len(chain) : stop])
                    if (stop := min(stop, len(chain))) == start:  # no slot is free
                        break
                    plans.append(RowPlan(True, [chain[:stop]], chain[start:stop].tolist(), path=path[:stop]))
                    start, quota, rows_left = stop, quota - (stop - start), rows_left - 1
                if start < len(path):
                    break
                ends[path] = int(chain[-1])
        return plans, ends
