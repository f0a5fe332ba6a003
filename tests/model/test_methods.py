"""Guidance, the watermark, prompt lookup and token healing beside transformers' own, on the real model."""

import pytest
import torch
import transformers as hf

import playground

STORY = "The old lighthouse keeper opened the letter and"
GREEDY = {"temperature": 0}


def generated(reference, prompt, count, **arguments):
    network, tokenizer = reference
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    output = network.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, **arguments
    )
    return output[0, ids.shape[1] :].tolist()


def written(trace):
    return [step.token_id for step in trace.steps]


@pytest.mark.parametrize("negative", ["A happy story. The girl felt", ""])
def test_guidance_writes_transformers_tokens_in_one_pass_each(reference, negative):
    prompt, sampling = "A sad story. The girl felt", {"guidance_scale": 2.5, "repetition_penalty": 1.3}
    trace = playground.run(
        {"prompt": prompt, "max_tokens": 6, "sampling": GREEDY | sampling | {"negative_prompt": negative}}
    )
    ids = reference[1](negative, return_tensors="pt").input_ids if negative else None
    assert written(trace) == generated(reference, prompt, 6, negative_prompt_ids=ids, **sampling)
    assert trace.model_passes <= 6 and max(step.chosen.rank for step in trace.steps) > 1


def test_the_watermark_is_transformers_and_its_detector_finds_ours(reference):
    (network, tokenizer), config = reference, hf.WatermarkingConfig(bias=3.0, greenlist_ratio=0.3, hashing_key=99)
    sampling = {"watermark_bias": 3, "watermark_ratio": 0.3, "watermark_key": 99}
    greedy = playground.run({"prompt": STORY, "max_tokens": 6, "sampling": GREEDY | sampling})
    assert written(greedy) == generated(reference, STORY, 6, watermarking_config=config)

    scenario = {"prompt": STORY, "max_tokens": 40, "sampling": sampling | {"temperature": 0.8}}
    trace, detector = playground.run(scenario), hf.WatermarkDetector(network.config, "cpu", config, True)
    assert trace.watermark == playground.detect_watermark(trace.text, scenario)
    for text, is_marked in [(trace.text, True), ("It was a dark night, so we stayed in. " * 9, False)]:
        theirs, ours = (
            detector(tokenizer(text, return_tensors="pt").input_ids, return_dict=True),
            playground.detect_watermark(text, scenario),
        )
        assert (ours.green, ours.scored) == (theirs.num_green_tokens[0], theirs.num_tokens_scored[0])
        assert ours.z == pytest.approx(theirs.z_score[0]) and theirs.prediction[0] == is_marked
    assert playground.detect_watermark(trace.text, {"prompt": ""}).z < 3  # another key


@pytest.mark.parametrize("prompt", ["The link is http:", "I went to the supermar"])
def test_healing_chooses_transformers_token_and_gives_its_probability(reference, prompt):
    (network, tokenizer), trace = (
        reference,
        playground.run({"prompt": prompt, "token_healing": True, "sampling": GREEDY, "max_tokens": 1}),
    )
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    assert written(trace) == network.heal_tokens(ids, tokenizer)[0, -1:].tolist()
    last = tokenizer.convert_ids_to_tokens(int(ids[0, -1]))
    extensions = [token for name, token in tokenizer.get_vocab().items() if name.startswith(last)]
    shares = network(ids[:, :-1]).logits[0, -1, extensions].softmax(-1)
    assert trace.steps[0].chosen.probability == pytest.approx(shares.max().item(), abs=1e-4)
