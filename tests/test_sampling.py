"""The stages and the draw, against sums done on paper and against transformers' processors."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
import transformers as hf
from toy import ToyModel, constraint

from playground.core import scores as stages
from playground.core.chain import Context, run_chain
from playground.core.draw import draw
from playground.core.scenario import STAGES, Sampling
from playground.model.function import Cost

FOUR = np.log([0.5, 0.3, 0.15, 0.05])


def alive(scores):
    return np.flatnonzero(np.asarray(scores) > -np.inf).tolist()


def test_each_stage_on_paper():
    assert alive(stages.top_k(FOUR, 2)) == [0, 1]
    assert alive(stages.top_k(FOUR, 99)) == [0, 1, 2, 3]
    assert alive(stages.top_p(FOUR, 0.81)) == [0, 1, 2]
    assert alive(stages.top_p(FOUR, 0)) == [0]
    assert alive(stages.min_p(FOUR, 0.5)) == [0, 1]
    assert alive(stages.typical(FOUR, 0.2)) == [1]  # entropy 1.14 nats; -log 0.3 = 1.20 is nearest
    assert alive(stages.temperature(np.array([1.0, 3.0, 3.0]), 0)) == [1]
    assert stages.softmax(stages.temperature(FOUR, 0.5))[0] == pytest.approx(0.25 / 0.365)
    assert stages.softmax(stages.temperature(FOUR, 1e-320))[0] == 1
    assert stages.count_penalties(np.zeros(3), [0, 0, 2], 0.5, 0.25).tolist() == [-1.25, 0, -0.75]


def test_repetition_counts_the_prompt_and_the_others_do_not():
    settings = Sampling(repetition_penalty=2, presence_penalty=1)
    outputs = run_chain(np.array([4.0, -4.0, 4.0]), settings, Context((0,), (1,), np.ones(3, bool)))
    assert outputs["penalties"].tolist() == [2, -9, 4]


def assert_chain_matches_transformers(logits, rng):
    settings = Sampling(
        temperature=rng.choice([0.4, 1, 1.7]),
        top_k=rng.choice([0, 3, 40]),
        top_p=rng.choice([1, 0.31, 0.93]),
        min_p=rng.choice([0, 0.02, 0.4]),
        typical_p=rng.choice([1, 0.22, 0.87]),
        repetition_penalty=rng.choice([1, 0.7, 1.6]),
        order=rng.sample(STAGES, len(STAGES)),
    )
    seen = tuple(int(token) for token in np.argsort(-logits)[:6:2])
    allowed = np.array([rng.random() < 0.8 for _ in logits])
    theirs = {
        "penalties": hf.RepetitionPenaltyLogitsProcessor(settings.repetition_penalty),
        "mask": lambda _, scores: scores.masked_fill(torch.from_numpy(~allowed), -np.inf),
        "temperature": hf.TemperatureLogitsWarper(settings.temperature),
        "top_k": settings.top_k and hf.TopKLogitsWarper(settings.top_k),
        "top_p": settings.top_p < 1 and hf.TopPLogitsWarper(settings.top_p),
        "min_p": hf.MinPLogitsWarper(settings.min_p),
        "typical": settings.typical_p < 1 and hf.TypicalLogitsWarper(settings.typical_p),
    }
    expected = torch.tensor(logits)[None]
    for name, scores in run_chain(logits.astype(float), settings, Context(seen[:1], seen[1:], allowed)).items():
        if theirs[name] and alive(expected[0]):
            expected = theirs[name](torch.tensor([seen]), expected)
        assert alive(scores) == alive(expected[0]), (name, settings)


@pytest.mark.parametrize("ties", [False, True])
def test_kept_sets_equal_transformers_in_any_order(ties):
    rng = random.Random(0)
    for seed in range(300):
        logits = np.random.default_rng(seed).normal(0, 2, 12 if ties else 200)
        assert_chain_matches_transformers((logits.round() if ties else logits).astype(np.float32), rng)


def test_kept_sets_equal_transformers_on_real_logits(smol):
    rng = random.Random(1)
    for prompt in ("She opened the box and found a", "I flipped a coin and it came up"):
        [row] = smol.logits([smol.vocabulary.encode_prompt(prompt, False)], Cost())
        for _ in range(20):
            assert_chain_matches_transformers(row, rng)


def test_draws_follow_the_distribution():
    counts = Counter(draw(stages.top_k(FOUR, 3), seed, 0, 0) for seed in range(6000))
    assert [counts[token] / 6000 for token in range(4)] == pytest.approx([0.526, 0.316, 0.158, 0], abs=0.02)


def test_a_dead_end_names_its_stage_and_adds_no_step():
    model = ToyModel("abc", lambda reply: [0.6, 0.3, 0.05, 0.05])
    order = ["top_k", *(stage for stage in STAGES if stage != "top_k")]
    trace = model.run(constraint=constraint("regex", "ac"), sampling={"top_k": 2, "order": order}).to_dict()
    assert (trace["finish"], trace["text"], len(trace["steps"])) == ("dead_end", "a", 1)
    assert [(s["name"], s["kept"]) for s in trace["dead_end"][:3]] == [
        ("top_k", 2),
        ("penalties", 2),
        ("mask", 0),
    ]
    assert trace["dead_end"][0]["kept_mass"] == pytest.approx(0.9)


def test_a_path_token_is_taken_even_if_a_stage_cuts_it():
    model = ToyModel("abc", lambda reply: [0.6, 0.3, 0.05, 0.05])
    trace = model.run(path=[2], sampling={"temperature": 0}, max_tokens=3)
    assert (trace.text, [step.by for step in trace.steps]) == ("caa", ["visitor", "sampler", "sampler"])
    assert trace.steps[0].chosen.removed_by == "temperature"
    assert trace.steps[0].logprob == pytest.approx(np.log(0.05))
    assert [candidate.after for candidate in trace.steps[1].candidates] == pytest.approx([0.6, 0.3, 0.05, 0.05])
