"""A step's whole distribution, worked out again from its trace."""

import json

import numpy as np
import pytest
from toy import ToyModel, constraint
from toy_page import Explorer, Toys

from playground import InputError, Trace, sampler, service

PIECES = [*"abcdefgh", "ab", "abc", "ba"]
XTC = {"xtc_probability": 0.5, "xtc_threshold": 0.08}
LETTERS = constraint("regex", "[a-d]{3,6}")


class Prompted(ToyModel):
    """Its whole context counts, so that another prompt gives other numbers."""

    def logits(self, paths, cost):
        return [np.log(self.table(path)).astype(np.float32) for path in paths]


@pytest.fixture
def use(monkeypatch):
    def use(model):
        monkeypatch.setattr(service, "ANY_MODEL", Toys(model))
        return model

    return use


def stored(trace):
    return Trace.read(json.loads(json.dumps(trace.to_dict())))


def assert_agrees(trace):
    assert trace.recorded_positions()
    for index, position in enumerate(trace.recorded_positions()):
        whole = trace.distribution(index).set_index("token_id")
        assert len(whole) == position.vocabulary_size and whole["rank"].is_monotonic_increasing
        for one in position.candidates:
            row = whole.loc[one.token_id]
            assert (row["rank"], row.allowed) == (one.rank, one.allowed)
            assert (row.probability, row.after) == pytest.approx((one.probability, one.after), abs=1e-12)
            assert (None if row.kept else row.removed_by) == one.removed_by
        for stage in {stage.kept: stage for stage in position.stages[::-1]}.values():
            after = trace.distribution(index, after=stage.name)
            assert after.kept.sum() == stage.kept == after.removed_by.isna().sum()
            assert after.probability[after.kept].sum() == pytest.approx(stage.kept_mass)


@pytest.mark.parametrize(
    "fields",
    [
        {"sampling": {"temperature": 0, "top_k": 3}, "constraint": LETTERS},
        {"sampling": XTC, "path": [1, 2]},
        {"sampling": {"mirostat": 2, "mirostat_tau": 2.5, "mirostat_eta": 0.5}},
        {"sampling": {"redraw": True, "top_k": 4}, "constraint": LETTERS},
        {"sampling": {"top_p": 0.7, "repetition_penalty": 2}, "strategy": {"kind": "beam"}},
        {"sampling": XTC, "strategy": {"kind": "stochastic_beam"}},
        {"strategy": {"kind": "best_first", "budget": 50}, "constraint": LETTERS},
        {"sampling": XTC, "strategy": {"kind": "speculative"}},
        {"sampling": {"top_k": 3}, "strategy": {"kind": "prompt_lookup"}},
        {"strategy": {"kind": "lookahead"}, "constraint": {"kind": "choices", "source": "abd\nbad"}},
        {"strategy": {"kind": "sample", "jump_forward": True}, "constraint": constraint("regex", "hh[ab]gg")},
        {"prompt": "hha", "token_healing": True, "prefill": "", "sampling": {"top_k": 2}},
        {"prompt": "ab", "sampling": {"guidance_scale": 3, "negative_prompt": "h", "top_k": 4}},
        {"constraint": constraint("regex", "az")},  # a dead end
    ],
    ids=str,
)
def test_it_agrees_with_a_stored_trace(use, fields):
    use(Prompted(PIECES))
    assert_agrees(stored(service.run(service.ANY_MODEL, {"prompt": "", "max_tokens": 5, **fields})))


def test_best_of_n_is_replayed_with_the_winners_random_numbers(use):
    @sampler
    def jitter(scores, context, jitter: float = 0):
        return scores + jitter * context.rng.normal(size=len(scores))

    model, winners = use(ToyModel(PIECES)), set()
    for seed in range(8):
        sampling = XTC if seed % 2 else {"jitter": 0.002}  # too little for the tolerance to tell samples apart
        trace = model.run(seed=seed, sampling=sampling, max_tokens=4, strategy={"kind": "best_of_n", "n": 6})
        winners.add(trace.text == model.run(seed=seed, sampling=sampling, max_tokens=4).text)
        assert_agrees(stored(trace))
    assert False in winners


def test_each_stage_is_transformers_own(use):
    import torch
    from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

    model = use(ToyModel([f"t{n}" for n in range(300)]))
    trace = model.run(sampling={"temperature": 0.6, "top_k": 150, "top_p": 0.8, "min_p": 0.2}, max_tokens=3)
    scores = torch.tensor(np.log(model.table(tuple(step.token_id for step in trace.steps[:2]))))[None]
    removed = {}
    for name, warper in [
        ("temperature", TemperatureLogitsWarper(0.6)),
        ("top_k", TopKLogitsWarper(150)),
        ("top_p", TopPLogitsWarper(0.8)),
        ("min_p", MinPLogitsWarper(0.2)),
    ]:
        scores = warper(None, scores)
        removed = dict.fromkeys(np.flatnonzero(scores[0].isinf()).tolist(), name) | removed
        frame = trace.distribution(-1, after=name).set_index("token_id").sort_index()
        assert frame.after.tolist() == pytest.approx(scores.softmax(-1)[0].tolist(), abs=1e-7)
        assert frame.removed_by.dropna().to_dict() == removed
    assert set(removed.values()) == {"top_k", "top_p", "min_p"}


def test_a_reply_exported_from_the_page_after_a_slider_moved(use):
    explorer = Explorer(use(ToyModel(PIECES)), max_tokens=5, sampling={"min_tokens": 5})
    explorer.run()
    explorer.slide(top_k=1)
    trace = Trace.read(json.loads(explorer.export("json")))
    assert "earlier" in {step.by for step in trace.steps}
    assert_agrees(trace)


def test_it_refuses_with_the_reason(use):
    @sampler
    def flatten(scores, context, flatten: float = 1):
        return scores / flatten

    trace = use(ToyModel(PIECES)).run(path=[0, 1], max_tokens=2, sampling={"flatten": 2})
    for step, after, reason in [
        (2, None, "from 0 to 1, not 2"),
        (-3, None, "not -3"),
        (True, None, "not True"),
        ("top_p", None, "whole number"),
        (0, "top-p", "no stage 'top-p'. Did you mean 'top_p'"),
        (0, ["mask"], "no stage"),
    ]:
        with pytest.raises(InputError, match=reason):
            trace.distribution(step, after)

    @sampler
    def flatten(scores, context, flatten: float = 1):  # noqa: F811
        return scores * flatten

    with pytest.raises(InputError, match="the chain left token"):
        trace.distribution(0)
    for model, reason in [(ToyModel(PIECES, seed=1), "and now gives it"), (ToyModel(PIECES[::-1]), "other tokens")]:
        use(model)
        with pytest.raises(InputError, match=reason):
            trace.distribution(1)
