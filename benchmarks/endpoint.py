"""An audit through a real server: `python benchmarks/endpoint.py TABLE.csv URL MODEL`

The table has the columns input and intent. Its rows are shuffled with seed 0. The first 100 are audited with the
default fixes, from a plain request. The request and the recommended fix are then run on the rest, through the server.

The overhead is a plain audit of 100 cases beside the same requests sent directly, four at a time as the audit sends
them. The two take turns, and each figure is the best of its rounds.
"""

import argparse
import csv
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

import playground
from playground.base import limits

AUDITED = 100
SYSTEM = 'Classify the intent of the user\'s message. Reply with JSON: {"intent": "..."}'


def request_for(model, intents, text="{input}"):
    schema = {"type": "object", "properties": {"intent": {"enum": intents}}, "required": ["intent"]}
    return {
        "model": model,
        "messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "Intent", "schema": schema}},
        "temperature": 0,
        "max_tokens": 64,
    }


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def overhead(url, model, intents, cases, rounds):
    def directly(**more):
        with httpx.Client(base_url=url, timeout=600) as client, ThreadPoolExecutor(limits.ENDPOINT_REQUESTS) as pool:
            bodies = [request_for(model, intents, case["input"]) | more for case in cases]
            list(pool.map(lambda body: client.post("/v1/chat/completions", json=body).json()["choices"], bodies))

    ways = {
        "the audit": lambda: playground.audit(request_for(model, intents), cases, [], endpoint=url),
        "the same requests": lambda: directly(logprobs=True, top_logprobs=limits.ENDPOINT_TOP),
        "those with no log-probabilities": directly,
    }
    times = [[seconds(work) for work in ways.values()] for _ in range(rounds)]
    for name, own in zip(ways, best := list(map(min, zip(*times, strict=True))), strict=True):
        print(f"{name}: {own:.1f} s; the audit takes {best[0] / own:.2f} of that", flush=True)


def gain(url, request, own, held_out):
    start = time.perf_counter()
    audit = playground.audit(request, own, endpoint=url)
    print(f"audited in {time.perf_counter() - start:.0f} s and {audit.requests:,} requests: {audit.records:.0%}")
    for fix in audit.fixes:
        print(f"  {fix.name:24}{fix.records:5.0%}  {fix.requests:.1f} requests a case  {fix.supported}")
    print(f"  recommended: {audit.recommended}; as a request: {audit.recommended_request}", flush=True)
    best = audit.fix(audit.recommended)
    for name, scenario in ({"the request": request} | ({best.name: best.scenario} if best else {})).items():
        print(f"  held out, {name}: {playground.audit(scenario, held_out, [], endpoint=url).records:.1%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("table", "url", "model"):
        parser.add_argument(name)
    parser.add_argument("--rounds", type=int, default=2, help="of the overhead; 0 leaves it out")
    parser.add_argument("--overhead-only", action="store_true")
    given = parser.parse_args()
    with open(given.table, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    names = sorted({row["intent"] for row in rows})
    if not given.overhead_only:
        gain(given.url, request_for(given.model, names), rows[:AUDITED], rows[AUDITED:])
    if given.rounds:
        overhead(given.url, given.model, names, rows[:AUDITED], given.rounds)
