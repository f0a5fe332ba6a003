"""The compiled kernel and the fused layers, against transformers and float64 arithmetic."""

import copy
import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tiny_models
import torch
from llvmlite.binding import get_host_cpu_features
from tiny_models import COMPILED, plain, random_tree
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from playground.base import limits
from playground.base.errors import InputError
from playground.model.backends import fused_layers
from playground.model.backends.cpu import architectures, compiled_layers, compiler, packing
from playground.model.backends.cpu.compiled_layers import CompiledLayers
from playground.model.backends.cpu.simd import HAS_FLOAT16
from playground.model.backends.fused_layers import FusedLayers
from playground.model.backends.transformers_layers import TransformersLayers
from playground.model.batching import SharedModel
from playground.model.interface import Cost
from playground.model.network import Network

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16, "rope_theta": 1e4}
FAMILY = {
    "llama": {"tie_word_embeddings": True},
    "mistral": {"sliding_window": None, "num_key_value_heads": 1},
    "qwen2": {"rope_parameters": YARN},
    "qwen3": {"num_key_value_heads": 4},
}


def weights_of(folder, architecture, published=torch.bfloat16, **settings):
    """With norms and biases that matter, which fresh ones do not."""
    weights = tiny_models.save(folder, architecture, **COMPILED | FAMILY.get(architecture, {}) | settings)
    for weight in weights.parameters():
        weight.data = (weight.data + 0.2 * torch.randn_like(weight) * (weight.ndim == 1)).to(published).float()
    return weights


def network_of(weights, may="pack"):
    return Network(lambda: copy.deepcopy(weights), may)


def assert_right(network, weights):
    """Trees, and a path that spans passes and blocks of slots."""
    model, rng = SharedModel(network, None, 999, "", batches=False), random.Random(0)
    paths = random_tree(rng, 40)
    for batch in (paths[:1], paths[1:4], paths[4:], [tuple(rng.choices(range(267), k=150))]):
        for path, row in zip(batch, model.logits(batch, Cost()), strict=True):
            np.testing.assert_allclose(row, plain(weights, path), atol=3e-4)


@pytest.fixture
def threads(monkeypatch):
    """The kernels get as many as are put in this list, whatever cores there are."""
    count, run = [1], compiled_layers.team.run
    monkeypatch.setattr(compiled_layers.team, "run", lambda work, loops, _: run(work, loops, count[0]))
    return count


@pytest.mark.parametrize("architecture", FAMILY)
@pytest.mark.parametrize(("may", "kind"), [("pack", CompiledLayers), ("fuse", FusedLayers)])
def test_the_llama_family_takes_its_own_back_ends(tmp_path, threads, architecture, may, kind):
    threads[0], weights = 3, weights_of(tmp_path, architecture)
    network = network_of(weights, may)
    assert type(network.backends.tree_pass.layers) is kind
    assert_right(network, weights)


def test_gpt2_is_compiled_too(tmp_path, threads):
    threads[0], weights = 3, weights_of(tmp_path, "gpt2", num_attention_heads=1, max_position_embeddings=150)
    network = network_of(weights)
    assert type(network.backends.tree_pass.layers) is CompiledLayers
    assert_right(network, weights)
    with pytest.raises(IndexError, match="past the last position"):
        SharedModel(network, None, 999, "", batches=False).logits([(5,) * 151], Cost())


def test_the_default_model_is_compiled_and_held_in_12_bits(smol):
    layers = smol.forward.network.backends.tree_pass.layers
    assert isinstance(layers, CompiledLayers)
    assert layers.nbytes == pytest.approx(134.5e6 * (1.5 if HAS_FLOAT16 else 4), rel=0.02)


@pytest.mark.parametrize(("published", "bits"), [(torch.bfloat16, 12), (torch.float16, 16), (torch.float32, 32)])
def test_a_packed_layer_keeps_its_weights_and_multiplies_any_number_of_rows(threads, published, bits):
    torch.manual_seed(0)
    weight = torch.randn(150, 37) * 10 ** torch.linspace(-4, 3, 150)[:, None]
    weight[3], weight[4, :20], weight[5, 0] = 0, weight[4, :20] * 1e-6, -(2 - 2**-7)
    weight, bias = weight.to(published).float(), torch.randn(150)
    layer, threads[0] = packing.PackedLinear(weight, None), 2
    assert layer.matrices.panels.nbytes * 8 == layer.matrices.scales.size * 37 * (bits if HAS_FLOAT16 else 32)

    error, largest = (layer(torch.eye(37)).T - weight).abs(), weight.abs().amax(1, keepdim=True)
    assert not error[weight.abs() >= largest / 2**14].any()
    assert (error <= largest / 2**21 * (bits == 12)).all()
    for count in (*range(32), 49, 101):
        rows = torch.randn(count, 37)
        expected = rows.double() @ weight.double().T + bias
        assert ((packing.PackedLinear(weight, bias)(rows) - expected).abs() <= 1e-5 * (largest.T + 1)).all()


def test_no_logit_depends_on_the_threads(tmp_path, threads):
    weights, groups = weights_of(tmp_path, "llama"), [[*random_tree(random.Random(1), 3), tuple(range(100, 200))]]
    [expected] = network_of(weights)(groups)
    assert len(expected) == sum(map(len, map(set, groups)))
    for threads[0] in (2, 7):
        np.testing.assert_equal(network_of(weights)(groups), [expected])


def test_outside_a_prompt_no_logit_depends_on_what_shares_the_pass(tmp_path, threads, monkeypatch):
    monkeypatch.setattr(compiled_layers, "_SHORTEST_PROMPT", np.inf)  # a prompt's attention sums in another order
    weights, paths = weights_of(tmp_path, "llama"), random_tree(random.Random(1), 12)
    together = network_of(weights)([paths])[0]
    for threads[0] in (2, 7):
        alone = network_of(weights)
        for path in paths:
            np.testing.assert_array_equal(alone([[path]])[0][path], together[path])


def test_prompts_of_any_length_go_on_from_any_part_of_the_cache(tmp_path, threads):
    """Their spans start and end anywhere among the lanes and the blocks of slots, beside other rows."""
    threads[0], weights, rng = 2, weights_of(tmp_path, "qwen3", num_key_value_heads=2), random.Random(2)
    model, known = SharedModel(network_of(weights), None, 999, "", batches=False), [()]
    for _ in range(25):
        starts = [(old := rng.choice(known))[: rng.randint(0, len(old))] for _ in range(rng.randint(1, 3))]
        paths = [
            start[:100] + tuple(rng.choices(range(267), k=rng.choice([1, 15, 16, 33, 64, 81]))) for start in starts
        ]
        known += paths
        paths.append(paths[0][: rng.randint(1, len(paths[0]))])
        for path, row in zip(paths, model.logits(paths, Cost()), strict=True):
            np.testing.assert_allclose(row, plain(weights, path), atol=3e-4)


def test_beside_packed_layers_torch_gets_half_the_threads(tmp_path, monkeypatch):
    network, seen = network_of(weights_of(tmp_path, "gpt_neox", head_dim=16)), set()
    run, before = packing.team.run, torch.get_num_threads()

    def watched(work, loops, threads):
        seen.add((torch.get_num_threads(), threads))
        run(work, loops, threads)

    monkeypatch.setattr(packing.team, "run", watched)
    monkeypatch.setattr(packing, "_WORTH_SHARING", 0)
    monkeypatch.setattr("playground.model.network._cores.free", lambda: 4)
    torch.set_num_threads(4)
    try:
        network([[(5, 6, 1)]])
        assert seen == {(2, 4)} and torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)


def test_kernels_that_run_at_once_do_not_disturb_each_other(threads):
    """As when one model is checked at load while another answers."""
    layer, threads[0] = packing.PackedLinear(torch.randn(512, 64).bfloat16().float(), None), 3
    inputs = list(torch.randn(200, 5, 64))
    with ThreadPoolExecutor(4) as pool:
        assert all(found.equal(layer(rows)) for rows, found in zip(inputs, list(pool.map(layer, inputs)), strict=True))


def test_a_token_outside_the_vocabulary_never_reaches_the_kernel(tmp_path):
    with pytest.raises(IndexError):
        network_of(weights_of(tmp_path, "llama"))([[(5, 267)]])


@pytest.mark.skipif(not get_host_cpu_features().get("avx512f"), reason="the other tests use the narrow vectors here")
def test_the_narrow_vectors_of_avx2_and_another_head_size(tmp_path):
    code = (
        f"from test_backends import *; weights = weights_of({str(tmp_path)!r}, 'qwen3', head_dim=48); "
        "network = network_of(weights); assert_right(network, weights); "
        "assert network.backends.tree_pass.layers.weights.head.panels.shape[-1] == 16 * 12 // 8"
    )
    folder = Path(__file__).parent
    settings = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+f16c,+fma", "PYTHONPATH": str(folder.parent)}
    subprocess.run([sys.executable, "-c", code], cwd=folder, env=os.environ | settings, check=True)


@pytest.mark.parametrize(("architecture", "kind"), [("llama", FusedLayers), ("gpt_neox", TransformersLayers)])
@pytest.mark.parametrize("spoil", [lambda weight: 1 / 0, lambda weight: weight * 1.01], ids=["fails", "is wrong"])
def test_packing_that_does_not_suit_falls_back_and_says_so(tmp_path, monkeypatch, caplog, architecture, kind, spoil):
    def spoilt(matrices, layer, weight, bias=None, fill=packing.fill):
        return fill(matrices, layer, spoil(weight), bias)

    for module in (packing, architectures):
        monkeypatch.setattr(module, "fill", spoilt)
    weights = weights_of(tmp_path, architecture, head_dim=64 if architecture == "llama" else 16)
    network = network_of(weights)
    assert type(network.backends.tree_pass.layers) is kind and "Packing the weights" in caplog.text
    assert_right(network, weights)


def test_without_numba_the_fused_layers_are_used(tmp_path, monkeypatch):
    monkeypatch.delattr(sys.modules["playground.model.backends.cpu"], "compiled_layers")
    monkeypatch.setitem(sys.modules, compiled_layers.__name__, None)
    assert type(network_of(weights_of(tmp_path, "llama")).backends.tree_pass.layers) is FusedLayers


def test_fusing_holds_no_weight_twice_and_leaves_the_network_working(tmp_path):
    weights = weights_of(tmp_path, "qwen2")
    expected, layers = plain(weights, (5, 6)), FusedLayers(weights)
    own = {weight.untyped_storage().data_ptr() for weight in weights.parameters()}
    for block in layers._blocks:
        assert {one.untyped_storage().data_ptr() for one in (block.query_key_value, block.gate_and_up)} <= own
    np.testing.assert_allclose(plain(weights, (5, 6)), expected, atol=1e-6)


def test_a_row_that_overflows_spoils_no_other(tmp_path):
    weights = tiny_models.save(tmp_path)
    weights.model.embed_tokens.weight.data[200] = torch.inf
    network = network_of(weights, "fuse")
    [rows] = network([[(20, 21, 22)], [(30, 200, 31)]])
    assert np.isnan(rows[30, 200, 31]).all()
    for path, row in ((20, 21, 22), rows[20, 21, 22]), *network([[(20, 21, 22, 23)]])[0].items():
        np.testing.assert_allclose(row, plain(weights, path), atol=1e-4)


START = tuple(range(60, 100))  # not the prompt that the check at load leaves in the cache


@pytest.mark.parametrize("may", ["pack", "fuse", "none"])
def test_a_token_that_gives_nan_spoils_no_other_path_now_or_later(tmp_path, may):
    weights = weights_of(tmp_path, "llama", tie_word_embeddings=False, max_position_embeddings=512)
    weights.model.embed_tokens.weight.data[200] = torch.nan
    network, short, long = network_of(weights, may), (*START, 200), (*START, 200, *[9] * 300)
    for groups in [[short]], [[long]], [[START, short]], [[(*START, 7), short]], [[long], [(*START, 7)]]:
        network.backends.tree_pass.kv_cache.clear()
        [rows] = network(groups)
        assert set(rows) == {path for paths in groups for path in paths}
        for path, row in (rows | network([[START[:5]]])[0]).items():
            np.testing.assert_allclose(row, plain(weights, path), atol=3e-4)
            assert np.isnan(row).all() == (200 in path)
    with pytest.raises(InputError, match="NaN for this text"):
        SharedModel(network, None, 512, "", batches=False).logits([START, short], Cost())


def test_the_check_at_load_reaches_the_attention_of_prompts(tmp_path, monkeypatch):
    def one_short(rows, spans=compiled_layers._spans):
        prompts, others = spans(rows)
        return prompts - [0, 1], others

    monkeypatch.setattr(compiled_layers, "_spans", one_short)
    assert type(network_of(weights_of(tmp_path, "llama")).backends.tree_pass.layers) is FusedLayers


def test_a_kernel_is_cached_and_a_damaged_cache_is_made_again(tmp_path, monkeypatch):
    def fill(out):
        out[0] = 7

    def result():
        compiler.kernel(fill)(out := np.zeros(1))
        return out[0]

    monkeypatch.setattr(compiler.numba.config, "CACHE_DIR", str(tmp_path))
    assert result() == 7
    [file] = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:100])
    assert result() == 7 and file.stat().st_size > 100


def test_a_token_of_30_layers_takes_under_600_calls_on_the_gpus_path(tmp_path):
    class Calls(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, _types, arguments=(), options=None):
            self.count += 1
            return function(*arguments, **options or {})

    network = network_of(tiny_models.save(tmp_path, num_hidden_layers=30), "fuse")
    with Calls() as calls:
        network([[(5, 6, 1)]])
    assert 30 < calls.count <= 600


@pytest.mark.parametrize("architecture", ["qwen3", "gpt2"])
def test_a_pass_makes_one_transfer_each_way(tmp_path, architecture):
    class Names(TorchFunctionMode):
        def __torch_function__(self, function, _types, arguments=(), options=None):
            names[function.__name__] += 1
            return function(*arguments, **options or {})

    network, names = network_of(tiny_models.save(tmp_path, architecture), "fuse"), Counter()
    network([[(5, 6, 1)]])
    with pytest.MonkeyPatch.context() as patch, Names():
        patch.setattr(torch, "from_numpy", lambda array, make=torch.from_numpy: names.update(["sent"]) or make(array))
        assert len(network([[(5, 6, 1, 1), (5, 6, 2)], [(7, 8)]])[0]) == 3
    assert (names["sent"], names["cpu"]) == (1, 1) and not {"tensor", "item", "tolist", "nonzero"} & set(names)


def test_off_the_cpu_every_tensor_is_on_the_device_and_a_long_prompt_is_one_pass(tmp_path, monkeypatch):
    """torch's meta device holds no numbers, but it refuses a tensor from another device, as CUDA does."""

    monkeypatch.setattr(fused_layers, "to_host", lambda logits: [np.arange(267.0) for _ in logits if logits.is_meta])
    monkeypatch.setattr("playground.model.backends.selection.Backends._refuse_unless_causal", lambda _: None)
    monkeypatch.setattr("playground.model.backends.selection.Backends._compare", lambda *_: None)
    monkeypatch.setattr("playground.model.backends.selection.plain_pass", lambda _, paths: {})
    network = Network(lambda: tiny_models.save(tmp_path, "qwen3").to("meta"))
    assert type(network.backends.tree_pass.layers) is FusedLayers
    path = (7,) * (limits.GPU_PASS_TOKENS // 2)
    assert path in network([[path], [(9,) * 100]])[0]
