"""How often each interval holds the exact value, on toy models that brute force can sum.

The tests take a few seeds. Run as a script for many: `PYTHONPATH=tests python tests/toy_coverage.py 200`.
"""

import itertools
import math
import sys
import zlib
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from toy import ToyModel, constraint
from toy_bias import brute_force, lab_of

from playground.analysis.compare.metrics import Batch
from playground.analysis.compare.runs import Result

PIECES = ["a", "b", "ab", "ba", "c"]
WORDS = ["".join(letters) for size in range(1, 6) for letters in itertools.product("ab", repeat=size)] + ["abcd"]


def uneven(seed, evenness):
    """Below 1, a few tokens take nearly all, and the probes' weights scatter over orders of magnitude."""

    @cache
    def table(reply):
        row = np.random.default_rng([seed, zlib.crc32(repr(reply).encode())]).dirichlet([evenness] * 6) + 1e-4
        return row / row.sum()

    return ToyModel(PIECES, table)


def bias_coverage(evenness, seeds, budget=6):
    """By kind of figure, whether each interval held; the largest sum of each kind of share; and the widths."""
    held, sums, widths = defaultdict(list), Counter(), []
    for seed in seeds:
        model = uneven(seed, evenness)
        exact = brute_force(model, WORDS)
        for text, pair in list(exact.items()):
            exact["group", text[-1]] = np.add(exact.get(("group", text[-1]), 0), pair)
        given = constraint("choices", "\n".join(WORDS))
        report = lab_of(model, given, seed=seed, budget=budget, group_by="/(.)$/").report()
        for grouped, listed in enumerate((report.outcomes, report.groups)):
            for index, key in enumerate(("true", "masked")):
                total = sum(outcome.probability[key] for outcome in listed) + index * report.dead_end_mass
                sums[key] = max(sums[key], total)
                for outcome in listed[:6] if report.probes else ():  # those that the page shows
                    low, high = outcome.interval[key]
                    assert low <= outcome.probability[key] <= high
                    value = exact[("group", outcome.text) if grouped else outcome.text][index]
                    held[key, "groups" if grouped else "replies"].append(low * 0.9999 <= value <= high * 1.0001)
                    widths.append(high - low)
    return held, sums, widths


def mostly_short(reply):
    """Nine replies in ten end at once, so a dozen often show no spread. The rest loop to the limit."""
    return [0.09, 0.01, 0.9] if not reply else [0.97, 0.03, 0]


TABLES = {
    "even": lambda reply: [0.45, 0.4, 0.15],
    "skewed": mostly_short,
    "peaked": lambda reply: [0.98, 0.015, 0.005],
}
LENGTH = 7


def every_reply(table, reply=(), chance=1.0):
    if len(reply) == LENGTH or reply[-1:] == (2,):
        return [(reply, chance)]
    row = table(reply)
    return [one for token in range(3) if row[token] for one in every_reply(table, (*reply, token), chance * row[token])]


def compare_coverage(table, seeds, trials, prompts=1):
    """With several prompts, each has a table of its own, drawn from all of them."""
    worlds = [every_reply(one) for one in ([table] if prompts == 1 else TABLES.values())]
    exact = Counter()
    for world in worlds:
        chances = np.array([chance for _, chance in world])
        pairs = [set(zip((-1, *reply), reply, strict=False)) for reply, _ in world]
        exact["variety"] += chances @ [[len(a ^ b) / len(a | b) for a in pairs] for b in pairs] @ chances / len(worlds)
        for reply, chance in world:
            runs = [reply[n : n + 4] for n in range(len(reply) - 3)]
            own = {"valid": 1 not in reply, "share": reply[0] == 0, "calls": len(reply)}
            own |= {
                "logprob": math.log(chance) / len(reply),
                "repetition": 1 - len(set(runs)) / len(runs) if runs else 0,
            }
            for name, value in own.items():
                exact[name] += value * chance / len(worlds)

    rng, held = np.random.default_rng(seeds), defaultdict(list)
    for _ in range(trials):
        runs = []
        for world in (worlds[n] for n in rng.integers(len(worlds), size=prompts)):
            drawn = [world[n] for n in rng.choice(len(world), seeds, p=[chance for _, chance in world])]
            runs += [Result("", reply, 1 not in reply, math.log(chance), len(reply)) for reply, chance in drawn]
        batch = Batch(runs, prompts, False, LENGTH, 3)
        for name, found in (batch.metrics() | {"share": batch.share([run.tokens[0] == 0 for run in runs])}).items():
            held[name].append(found.interval[0] - 1e-9 <= exact[name] <= found.interval[1] + 1e-9)
    return held


def rates(held):
    return {name: round(float(np.mean(flags)), 3) for name, flags in held.items()}


if __name__ == "__main__":
    count = int(sys.argv[1])
    for name, seeds in itertools.product(TABLES, (2, 4, 12, 50)):
        print(name, seeds, "seeds", rates(compare_coverage(TABLES[name], seeds, 5 * count)))
    print("16 prompts", rates(compare_coverage(None, 4, 5 * count, prompts=16)))
    for evenness in (2, 0.5, 0.15):
        held, sums, widths = bias_coverage(evenness, range(count))
        print(
            "evenness", evenness, rates(held), "largest sums", dict(sums), "median width", np.median(widths), flush=True
        )
