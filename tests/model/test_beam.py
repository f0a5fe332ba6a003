"""Beam search, against `transformers.generate`."""

import itertools

import numpy as np
import pytest
import regex
import tiny_models
import torch
from toy import constraint

import playground


def generated(network, trace, allowed=None):
    """transformers' real hypotheses for the same scenario, as (token ids, score)."""
    scenario = trace.scenario
    prompt = [token.token_id for token in trace.prompt_tokens]
    ends = np.atleast_1d(network.generation_config.eos_token_id).tolist()
    output = network.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt)),
        num_beams=scenario.strategy.width,
        num_return_sequences=scenario.strategy.width,
        length_penalty=scenario.strategy.length_penalty,
        repetition_penalty=scenario.sampling.repetition_penalty,
        max_new_tokens=scenario.max_tokens,
        prefix_allowed_tokens_fn=allowed and (lambda _, ids: allowed(ids[len(prompt) :].tolist()) or ends),
        do_sample=False,
        early_stopping=False,
        output_scores=True,
        return_dict_in_generate=True,
    )
    found = []
    for tokens, score in zip(output.sequences[:, len(prompt) :].tolist(), output.sequences_scores, strict=True):
        length = next((n + 1 for n, token in enumerate(tokens) if token in ends), len(tokens))
        if score > -1e6:
            found.append((tokens[:length], pytest.approx(float(score), abs=1e-3)))
    return found


def regex_oracle(pieces, pattern, ends):
    """The mask by trial and error, with nothing of ours in it."""
    letters = {token: piece for token, piece in pieces.items() if regex.fullmatch("[a-z ]+", piece)}

    def allowed(tokens):
        text = "".join(letters.get(token, "?") for token in tokens)
        fitting = [t for t, piece in letters.items() if regex.fullmatch(pattern, text + piece, partial=True)]
        return fitting + ends * bool(regex.fullmatch(pattern, text))

    return allowed


@pytest.mark.parametrize("ends", [[2], [2, 3]])
def test_many_settings_match_transformers(tmp_path, ends):
    network = tiny_models.save(tmp_path, end_tokens=ends)
    tokenizer = tiny_models.sentencepiece()
    pieces = {token: tokenizer.decode([261, token])[1:] for token in range(4, 267)}
    for width, length_penalty, penalty, pattern in itertools.product(
        [2, 5], [0, 1, 2, -1], [1, 1.4], [None, "[abc ]+", "ab|c"]
    ):
        trace = playground.run(
            {
                "model": str(tmp_path),
                "prompt": "ab c",
                "constraint": pattern and constraint("regex", pattern),
                "sampling": {"repetition_penalty": penalty, "top_k": 1, "temperature": 0.3},
                "strategy": {"kind": "beam", "width": width, "length_penalty": length_penalty},
                "max_tokens": 9,
            }
        )
        expected = generated(network, trace, pattern and regex_oracle(pieces, pattern, ends))
        assert [(beam.token_ids, beam.score) for beam in trace.beams] == expected, trace.scenario


@pytest.mark.parametrize("pattern", [None, " (sunny|cloudy)( and (warm|cold))?"])
def test_the_real_model_matches_transformers(reference, pattern):
    network, tokenizer = reference
    trace = playground.run(
        {
            "prompt": "It was raining, and",
            "constraint": pattern and constraint("regex", pattern),
            "strategy": {"kind": "beam"},
            "max_tokens": 8,
        }
    )
    pieces = {token: name.replace("Ġ", " ") for name, token in tokenizer.get_vocab().items()}
    pieces = {token: piece for token, piece in pieces.items() if piece in " sunny and warm cloudy and cold"}
    expected = generated(network, trace, pattern and regex_oracle(pieces, pattern, [2]))
    assert [(beam.token_ids, beam.score) for beam in trace.beams] == expected
    assert [step.token_id for step in trace.steps] == expected[0][0] and trace.text == trace.beams[0].text
