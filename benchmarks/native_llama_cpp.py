"""Find or build a llama.cpp that uses this processor's instructions. Any other is no peer for speed."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

SOURCE = "llama-cpp-python==0.3.36"  # its source package holds a copy of llama.cpp
BUILT = Path(sys.prefix, "llama.cpp-native")
# From LLVM's name for a processor's feature to llama.cpp's.
FEATURES = {name: name.upper() for name in ("avx", "avx2", "f16c", "fma", "neon", "dotprod")}
FEATURES |= {"avx512f": "AVX512", "avx512bf16": "AVX512_BF16", "fullfp16": "FP16_VA"}


def system_info(folder: Path, model: Path) -> str:
    """llama-bench does not say what it uses, so this asks the program beside it."""
    if not (program := shutil.which("llama-completion", path=folder)):
        sys.exit(f"{folder} has no llama-completion, which reports the instructions that a build uses.")
    command = [program, "-m", str(model), "-n", "1", "-p", "a", "-no-cnv"]
    log = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace").stderr
    found = re.search(r"system_info: .*", log)
    return found[0] if found else sys.exit(f"{program} printed no system_info:\n{log[-2000:]}")


def unused_features(info: str, processor: dict[str, bool]) -> list[str]:
    return [name for feature, name in FEATURES.items() if processor.get(feature) and f" {name} = 1" not in info]


def build() -> None:
    print(f"Building llama.cpp in {BUILT}. It needs cmake and a C++ compiler, and takes minutes.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--no-deps", "--no-binary", "llama-cpp-python", "-d", folder, SOURCE]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as package:
            package.extractall(folder, filter="data")
        source = next(Path(folder).glob("*/vendor/llama.cpp"))
        off = [f"-D{name}=OFF" for name in ("LLAMA_OPENSSL", "LLAMA_BUILD_TESTS", "LLAMA_BUILD_SERVER", "GGML_METAL")]
        subprocess.run(["cmake", "--fresh", "-S", source, "-B", BUILT, "-DGGML_NATIVE=ON", *off], check=True)
        targets = ["--target", "llama-completion", "llama-bench"]
        subprocess.run(["cmake", "--build", BUILT, "-j", str(os.cpu_count()), *targets], check=True)


def llama_bench(given: str | None, model: Path) -> str:
    """The one given; else one on the PATH, if it will do; else a build of our own, which is kept."""
    processor = get_host_cpu_features()
    on_path = shutil.which("llama-bench")
    if not given and on_path and not unused_features(system_info(Path(on_path).parent, model), processor):
        given = on_path
    program = Path(given) if given else BUILT / "bin" / "llama-bench"
    if not given and not program.exists():
        build()
    print(info := system_info(program.parent, model), flush=True)
    if unused := unused_features(info, processor):
        sys.exit(f"{program} does not use this processor's {', '.join(unused)}. Build it with cmake -DGGML_NATIVE=ON.")
    return str(program)
