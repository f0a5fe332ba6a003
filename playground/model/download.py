"""Fetch the default models and compile their kernels, ahead of time: `python -m playground.model.download`."""

from playground.model.loading.pretrained import load_network, load_vocabulary
from playground.model.registry import SERVED_MODELS

if __name__ == "__main__":
    for name in SERVED_MODELS:
        print(f"Fetching {name}", flush=True)
        load_vocabulary(name)
        load_network(name, "cpu", "float32")
