"""The memory that a network's weights hold."""

from torch import nn


def copy_out_of_mmap(network: nn.Module) -> None:
    """One tensor that still points into the mapped file would keep all of the file in memory."""
    for tensor in (*network.parameters(), *network.buffers()):
        tensor.data = tensor.data.clone()


def weight_bytes(network: nn.Module) -> int:
    packed = [part for module in network.modules() for part in getattr(module, "matrices", ())]
    return sum(int(part.nbytes) for part in (*network.parameters(), *network.buffers(), *packed))
