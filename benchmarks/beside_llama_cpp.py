"""A traced token beside llama.cpp's bare one, on two threads: `make bench-llama-cpp LLAMA_BENCH=PATH`."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from yardsticks import GREEDY, seconds_a_token, traced

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from gguf_writer import write_gguf

ROUNDS, TYPES = 3, ("F32", "F16", "BF16")


def llama_bench(program: str, file: Path) -> float:
    """It times the passes alone: no prompt, no sampler and no grammar."""
    command = [program, "-m", str(file), "-t", "2", "-p", "0", "-n", "64", "-r", "3", "-o", "json"]
    [result] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return float(statistics.median(result["samples_ns"])) / 64e9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        files = {kind: Path(folder, f"{kind}.gguf") for kind in TYPES}
        for kind, file in files.items():
            write_gguf(file, kind)
        rounds = [
            [seconds_a_token(traced, **GREEDY), *(llama_bench(sys.argv[1], file) for file in files.values())]
            for _ in range(ROUNDS)
        ]
    mine, *theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"A token with a grammar and the full trace: {1000 * mine:.1f} ms")
    for kind, time in zip(TYPES, theirs, strict=True):
        print(f"llama.cpp, {kind}: {1000 * time:.1f} ms, ratio {mine / time:.2f}")
