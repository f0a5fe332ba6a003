"""Check the batched path on a GPU against plain passes on the CPU: `python benchmarks/gpu_check.py [device]`.

It builds a random Llama, so it downloads nothing. It exits 1 if a check fails.
"""

import copy
import itertools
import sys

import numpy as np
import torch
import transformers

from playground.base.errors import InputError
from playground.model.backends.fused_layers import FusedLayers
from playground.model.backends.plain_pass import plain_pass
from playground.model.batching import SharedModel
from playground.model.interface import Cost
from playground.model.network import Network

device = sys.argv[1] if sys.argv[1:] else "cuda"
torch.manual_seed(0)
sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
reference = transformers.LlamaForCausalLM(
    transformers.LlamaConfig(num_hidden_layers=4, vocab_size=4096, **sizes)
).eval()
paths = [(*range(10, 70), *tail) for depth in (1, 2, 3) for tail in itertools.product(range(4), repeat=depth)]
expected = plain_pass(reference, paths)
results = {}

for dtype, tolerance in ((torch.float32, 1e-3), (torch.bfloat16, 0.1)):
    network = Network(lambda dtype=dtype: copy.deepcopy(reference).to(device, dtype), "fuse")
    model = SharedModel(network, None, 2048, "")
    error = max(
        np.abs(row - expected[path]).max() for path, row in zip(paths, model.logits(paths, Cost()), strict=True)
    )
    layers = network.backends.tree_pass and network.backends.tree_pass.layers
    results[f"{dtype}: the fused layers are in use"] = isinstance(layers, FusedLayers)
    results[f"{dtype}: logits within {tolerance} (largest error {error:.1e})"] = error < tolerance

if device.startswith("cuda"):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        model.logits([tuple(range(100, 1900))], Cost())
        results["running out of memory is reported"] = False
    except InputError as error:
        results["running out of memory is reported"] = "memory" in str(error)
    torch.cuda.set_per_process_memory_fraction(1.0)
    results["the next request works"] = np.abs(model.logits(paths[:1], Cost())[0] - expected[paths[0]]).max() < 0.1

for name, passed in results.items():
    print("ok    " if passed else "FAILED", name)
sys.exit(not all(results.values()))
