"""Guidance, contrastive decoding and the watermark, on toy models. tests/model has them beside transformers."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binom
from toy import BYTES, ToyModel, constraint
from toy_page import Explorer, Toys, ask, words

import playground
from playground.algorithms.samplers.watermark import detect, green_list
from playground.formats.sampling import Sampling

LARGE, SMALL = (
    ToyModel("abc", lambda reply: [0.5, 0.3, 0.16, 0.04]),
    ToyModel("abc", lambda reply: [0.7, 0.1, 0.199, 0.001]),
)
CONTRAST = {"contrast_model": "small", "contrast_beta": 1}


def after(step):
    return {candidate.token_id: candidate.after for candidate in step.candidates if candidate.after}


def shares(weights):
    return pytest.approx({token: weight / sum(weights) for token, weight in enumerate(weights) if weight}, rel=1e-5)


def test_guidance_follows_its_formula_and_shares_the_pass():
    model, fields = ToyModel("abc"), {"prompt": "aa", "prefill": "c", "max_tokens": 6, "seed": 1}
    trace = model.run(**fields, sampling={"guidance_scale": 2.5, "negative_prompt": "abb", "min_tokens": 0})
    path = (2,)
    for step in trace.steps:
        prompted, negative = model.table((0, *path)), model.table((1, 1, *path))
        assert after(step) == shares(negative * (prompted / negative) ** 2.5)
        path += (step.token_id,)
    assert (trace.model_calls, trace.positions) == (len(trace.steps), 2 * len(trace.steps))
    assert (
        trace.model_passes
        == model.run(**fields | {"max_tokens": len(trace.steps)}, sampling={"min_tokens": 9}).model_passes
    )


def test_contrastive_decoding_follows_its_formula_after_the_mask():
    [step] = LARGE.run(SMALL, sampling=CONTRAST, max_tokens=1).steps
    assert after(step) == shares([0.5**2 / 0.7, 0.3**2 / 0.1, 0.16**2 / 0.199, 0])  # the floor removes the end
    assert step.candidate(3).removed_by == "contrastive"
    masked = LARGE.run(SMALL, sampling=CONTRAST | {"contrast_alpha": 0.9}, constraint=constraint("regex", "c"))
    assert (masked.text, masked.finish, masked.model_calls) == ("c", "eos", 4)
    with pytest.raises(playground.InputError, match="different vocabularies"):
        LARGE.run(ToyModel("ab"), sampling=CONTRAST)


def test_the_page_draws_both_distributions_and_their_combination():
    class Pair(Toys):
        def model(self, name):
            return SMALL if name == "small" else LARGE

    screen = Explorer(Pair(LARGE), {"stage": "contrastive"}, sampling=CONTRAST).paint()
    assert "For b: 2 × (-1.20) − 1 × (-2.30) = -0.11, so it goes from 30.0% to 64.9%" in words(
        screen.panels["stage-text"]
    )
    bars = {bar["name"]: bar["y"][0] for bar in screen.figures["stage-chart"]["data"]}
    assert bars == pytest.approx({"small model": 0.7, "large model": 0.5, "contrasted": 0.2577}, abs=1e-3)


@pytest.mark.parametrize(
    ("sampling", "note"),
    [({"negative_prompt": "a"}, "guidance scale is 1"), ({"contrast_beta": 2}, "until it has a small model"),
     ({"contrast_model": playground.Scenario(prompt="").model}, "with itself")],
)  # fmt: skip
def test_a_setting_that_cannot_act_is_named(sampling, note):
    assert note in LARGE.run(LARGE, sampling=sampling, max_tokens=1).notes[0]


def test_unmarked_text_raises_false_alarms_as_often_as_z_says_though_it_repeats_itself():
    rng, alarms, expected, naive_alarms = random.Random(0), 0, 0.0, 0
    for key in rng.sample(range(1, 2**31), 600):
        phrase = rng.choices(range(256), k=6)
        tokens = (*rng.choices(range(256), k=30), *phrase * 12)
        found = detect(tokens, BYTES, Sampling(watermark_key=key))
        least = math.floor(0.25 * found.scored + 1.645 * math.sqrt(found.scored * 0.25 * 0.75)) + 1
        alarms, expected = alarms + (found.z > 1.645), expected + binom.sf(least - 1, found.scored, 0.25)
        assert found.p_value == pytest.approx(binom.sf(found.green - 1, found.scored, 0.25))
        every_pair = [green_list(one, 257, 0.25, key)[other] for one, other in pairwise(tokens)]
        naive_alarms += (np.mean(every_pair) - 0.25) * math.sqrt(len(every_pair) / (0.25 * 0.75)) > 1.645
    assert abs(alarms - expected) < 2.6 * math.sqrt(expected) and 0.03 < expected / 600 < 0.08
    assert naive_alarms > 3 * alarms


def test_the_page_colours_the_reply_and_tests_an_edited_text():
    model = ToyModel("abcdefghijklmnopqrstuvwxyz")
    fields = {"sampling": {"watermark_bias": 5, "min_tokens": 60}, "max_tokens": 60}
    page, trace = Explorer(model, **fields), model.run(**fields)
    panel = page.run().panels["watermark"]
    assert trace.watermark.z > 8 and f"Marked: z = {trace.watermark.z:.2f}" in words(panel)
    assert panel.count("token green") == trace.watermark.green
    edited = ask(page.models, "detect", {"view": page.view, "text": trace.text[::-1]}).panels["detected"]
    assert "Not enough evidence" in edited and 'class="earlier"' in edited
    assert "Marked: z" in page.export("html") and "watermark" not in page.slide(watermark_bias=0).panels


def test_a_watermark_works_under_greedy_decoding_and_beams():
    model = ToyModel("abcdefghijklmnopqrstuvwxyz")
    for strategy in ("sample", "beam"):
        sampling = {"watermark_bias": 5, "min_tokens": 30, "temperature": 0}
        found = model.run(sampling=sampling, strategy={"kind": strategy}, max_tokens=30).watermark
        assert found.green == found.scored > 10


def test_guidance_comes_first_in_a_saved_order_and_its_negative_prompt_takes_a_cases_input():
    saved = playground.Scenario(prompt="+ {input}", sampling={"logit_bias": {0: 4}}).to_dict()
    saved["sampling"] |= {"guidance_scale": 2, "negative_prompt": "- {input}"}
    sampling = playground.Scenario.read(saved).with_inputs({"input": "x"}).sampling
    assert (sampling.order[:2], sampling.negative_prompt) == (("guidance", "logit_bias"), "- x")
