"""The back end that runs a whole pass in the compiled kernel."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch

from playground.model.backends.cpu import team, transformer
from playground.model.backends.cpu.architectures import Packed
from playground.model.backends.cpu.attention import TOKENS, Cache, Integers
from playground.model.backends.cpu.matmul import Floats, Matrices
from playground.model.backends.cpu.simd import LANES, LINE
from playground.model.backends.cpu.transformer import Batch
from playground.model.backends.layers import Row, joined
from playground.model.interface import Logits

_SHORTEST_PROMPT = LANES // 4  # for fewer tokens, too many lanes would be empty


class CompiledLayers:
    def __init__(self, packed: Packed, vocabulary_size: int) -> None:
        self._packed, self.weights, self._vocabulary_size = packed, packed.weights, vocabulary_size
        arrays = [array for one in self.weights for array in (one if isinstance(one, Matrices) else [one])]
        self.nbytes = sum({id(array): array.nbytes for array in arrays}.values())
        # One for each KV head, so that attention reads neighbouring slots from neighbouring memory.
        heads = len(self.weights.mlp_norm) * packed.kv_heads
        self.kv_tensors = [torch.zeros(1, 2, packed.head_size, dtype=torch.float32, device="cpu") for _ in range(heads)]

    def __call__(self, rows: Sequence[Row]) -> list[Logits]:
        batch, cache = self._batch(rows), self._cache(rows)

        # After a Ctrl+C a helper thread may outlive this call, so it holds the tensors that it writes to.
        def work(member: team.Team, _held: object = tuple(self.kv_tensors)) -> None:
            transformer.forward(member, self.weights, cache, batch)

        team.run(work, transformer.LOOPS_PER_LAYER * (len(cache.addresses) + 1), torch.get_num_threads())
        return [row[: self._vocabulary_size].copy() for row in batch.logits]

    def _batch(self, rows: Sequence[Row]) -> Batch:
        def room(width: int) -> Floats:
            return np.empty((len(tokens), width), np.float32)

        packed, weights = self._packed, self.weights
        tokens, positions, wanted = (
            joined(rows, "tokens"),
            joined(rows, "positions"),
            joined(rows, "wanted").nonzero()[0],
        )
        # The kernel checks no index.
        if (
            not 0 <= tokens.min() <= tokens.max() < self._vocabulary_size
            or 0 < len(weights.positions) <= positions.max()
        ):
            raise IndexError("a token is outside the vocabulary, or past the last position")
        angles, scale = positions.astype(np.float32)[:, None] * packed.frequencies, np.float32(packed.rotary_scale)
        prompt_spans, spans = _spans(rows)
        return Batch(
            tokens=tokens,
            positions=positions,
            cosines=np.cos(angles) * scale,
            sines=np.sin(angles) * scale,
            wanted=wanted,
            prompt_spans=prompt_spans,
            spans=spans,
            logits=np.empty((len(wanted), weights.head.scales.shape[1]), np.float32),
            hidden=room(weights.last_norm.shape[1]),
            normed=room(weights.last_norm.shape[1]),
            projected=room(weights.query_key_value.scales.shape[1]),
            attended=room(packed.heads * packed.head_size),
            gate=room(weights.gate.scales.shape[1]),
            up=room(weights.up.scales.shape[1]),
        )

    def _cache(self, rows: Sequence[Row]) -> Cache:
        seen = [row.slots[visible] for row in rows for visible in row.visible]
        addresses = np.array([tensor.data_ptr() for tensor in self.kv_tensors], np.int64)
        return Cache(
            addresses=addresses.reshape(-1, self._packed.kv_heads),
            lines=(0,) * (self._packed.head_size // LINE),
            own_slots=joined(rows, "own_slots"),
            seen=np.concatenate(seen),
            starts=np.array([0, *accumulate(map(len, seen))]),
            most_seen=max(map(len, seen)),
        )


def _spans(rows: Sequence[Row]) -> tuple[Integers, Integers]:
    """The spans for `prompt_attention`, and then those for `attention`."""
    prompts, others, start = [], [], 0
    for row in rows:
        end, past = start + len(row.tokens), len(row.slots) - len(row.tokens)
        # The last token descends from all the others, and the first from all the past.
        is_one_path = row.visible[-1].all() and row.visible[0, :past].all()
        while is_one_path and end - start >= _SHORTEST_PROMPT:
            prompts.append((start, count := min(LANES, end - start)))
            start += count
        others += [(first, min(TOKENS, end - first)) for first in range(start, end, TOKENS)]
        start = end
    return np.array(prompts, np.int64).reshape(-1, 2), np.array(others, np.int64).reshape(-1, 2)
