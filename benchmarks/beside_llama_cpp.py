"""A traced token and a long prompt, beside llama.cpp's bare passes: `make bench-llama-cpp [LLAMA_BENCH=PATH]`.

Both have two threads, and they take turns. llama.cpp runs in each 16-bit type, with and without flash attention, and
its best median counts.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from native_llama_cpp import llama_bench
from yardsticks import GREEDY, fresh_prompt, seconds, traced

from playground import service
from playground.model.interface import Cost
from playground.model.registry import DEFAULT_MODEL

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from gguf_writer import write_gguf

ROUNDS, THREADS, REPLY, PROMPT = 9, 2, 64, 512
TOKEN, READING = "a greedy token", f"a {PROMPT}-token prompt"


def ours() -> dict[str, float]:
    """A token's time includes its share of a short prompt, the grammar and the full trace."""
    for _ in range(2):  # a warm-up, after which the cores that llama.cpp held are seen to be free
        traced(fresh_prompt(), 16, **GREEDY)
    prompt = tuple(random.choices(range(100, 40_000), k=PROMPT))
    return {
        TOKEN: seconds(traced, fresh_prompt(), REPLY, **GREEDY) / REPLY,
        READING: seconds(service.ANY_MODEL.model(DEFAULT_MODEL).logits, [prompt], Cost()),
    }


def theirs(program: str, file: Path, flash_attention: int) -> dict[str, float]:
    """The passes alone, after a warm-up: no sampler and no grammar."""
    options = {"-m": file, "-t": THREADS, "-p": PROMPT, "-n": REPLY, "-r": 1, "-fa": flash_attention, "-ngl": 0}
    command = [program, "-o", "json", *(str(part) for option in options.items() for part in option)]
    reading, writing = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {TOKEN: writing["avg_ns"] / 1e9 / REPLY, READING: reading["avg_ns"] / 1e9}


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        files = {kind: Path(folder, f"{kind}.gguf") for kind in ("F16", "BF16")}
        for kind, file in files.items():
            write_gguf(file, kind)
        program = llama_bench(next(iter(sys.argv[1:]), None), files["F16"])
        for _ in range(ROUNDS):
            for kind, file in files.items():
                for flash in (0, 1):
                    times[kind + (", flash attention" if flash else "")].append(theirs(program, file, flash))
                    times["ours"].append(ours())
    print("| work | llama.cpp | ms | our ms | ratio |\n| --- | --- | --- | --- | --- |")
    for work in (TOKEN, READING):
        medians = {name: 1000 * statistics.median(one[work] for one in runs) for name, runs in times.items()}
        mine = medians.pop("ours")
        for name, time in sorted(medians.items(), key=lambda entry: entry[1]):
            print(f"| {work} | {name} | {time:.1f} | {mine:.1f} | {mine / time:.2f} |")
