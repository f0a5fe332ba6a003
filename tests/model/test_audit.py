"""Lookahead, the audit and the logits processor on the real model, against transformers."""

import json
import re

import pytest
import torch
import transformers
from places import CASES, ROOT

import playground
from playground.base.resources import ASSETS, examples
from playground.cli import main
from playground.model.registry import DEFAULT_MODEL

HOTEL = examples()["hotel"]["scenario"]
INPUTS = ["Towels, please", "I was charged twice for the same night, and I would like my money back", "A taxi"]
OFFSETS = {"team": {"maintenance": 2.5, "room_service": 4, "billing": -3}}


@pytest.fixture(scope="module")
def hugging_face():
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL, padding_side="left")
    return transformers.AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32), tokenizer


def test_lookahead_turns_the_opening_trap_into_cloudy(traps):
    scenario = traps["storm-log"]["scenario"]
    plain, ahead = (playground.run(scenario | extra).text for extra in ({}, {"strategy": {"kind": "lookahead"}}))
    assert plain.endswith('"sunny"}') and ahead == plain.replace("sunny", "cloudy")


def test_the_options_probabilities_are_transformers_own(hugging_face):
    model, tokenizer = hugging_face
    [case] = playground.audit(HOTEL | {"prompt": "{input}"}, INPUTS[:1], fixes=()).cases
    messages = [*HOTEL["history"], {"role": "user", "content": INPUTS[0]}]
    start = tokenizer(
        tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False) + HOTEL["prefill"]
    )
    closers = [token for name, token in tokenizer.get_vocab().items() if name.startswith('"')]
    totals = []
    for option in (options := case.fields["team"].options):
        own = tokenizer(option)["input_ids"]
        with torch.inference_mode():
            rows = model(torch.tensor([start["input_ids"] + own])).logits[0, -len(own) - 1 :].log_softmax(-1)
        totals.append(rows[range(len(own)), own].sum() + rows[-1, closers].logsumexp(0))
    assert list(options.values()) == pytest.approx(torch.stack(totals).softmax(0).tolist(), abs=1e-3)


def generated(hugging_face, scenarios, with_prefill=True, **arguments):
    model, tokenizer = hugging_face

    def text_of(one):
        messages = [*(turn.to_dict() for turn in one.history), {"role": "user", "content": one.prompt}]
        chat = one.chat and tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return (chat or one.prompt) + one.prefill * with_prefill

    batch = tokenizer(list(map(text_of, scenarios)), return_tensors="pt", padding=True)
    processor, length = playground.logits_processor(scenarios[0], model, tokenizer), scenarios[0].max_tokens
    arguments = {"do_sample": False, "max_new_tokens": length + 8 * (not with_prefill)} | arguments
    output = model.generate(**batch, logits_processor=processor if with_prefill else [processor], **arguments)
    texts = tokenizer.batch_decode(output[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)
    return [scenarios[0].prefill * with_prefill + text for text in texts]


@pytest.mark.parametrize(
    ("changes", "with_prefill"),
    [
        ({"sampling": {"temperature": 0, "repetition_penalty": 1.8}, "prefill": "", "max_tokens": 10}, True),
        ({"strategy": {"kind": "lookahead", "calibration": OFFSETS}, "max_tokens": 6}, True),
        (
            {"strategy": {"kind": "lookahead"}, "constraint": {"source": [" a bed", " a", " none."]}, "prefill": ""},
            True,
        ),
        (
            {
                "strategy": {"kind": "sample", "jump_forward": True},
                "constraint": {"source": ["x: tow", "x: cab"]},
                "prefill": "x",
            },
            False,
        ),
    ],
)
def test_generate_gives_runs_text_in_a_padded_batch(hugging_face, changes, with_prefill):
    scenarios = [playground.Scenario.read(HOTEL | changes | {"prompt": text}) for text in INPUTS]
    assert generated(hugging_face, scenarios, with_prefill) == [playground.run(one).text for one in scenarios]


def test_a_scenario_holds_a_corrector_for_run_and_generate(traps, hugging_face):
    seam, corrector = traps["seam"]["scenario"], json.loads((CASES / "corrector-v1.json").read_text(encoding="utf-8"))
    scenario = playground.Scenario.read(seam | {"corrector": corrector})
    trace, plain = playground.run(scenario.to_dict()), playground.run(seam)
    assert trace.text.endswith('"cloudy"}') and generated(hugging_face, [scenario]) == [trace.text]
    assert trace.steps[0].candidates[0].probability == plain.steps[0].candidates[0].probability
    assert playground.Trace.read(trace.to_dict()).scenario == scenario
    with pytest.raises(playground.InputError, match="another constraint"):
        playground.run(HOTEL | {"corrector": corrector})


def test_sampling_and_beams_stay_valid(hugging_face):
    scenario = playground.Scenario.read(HOTEL | {"constraint": {"source": ["yes", "no", "not sure"]}, "prefill": ""})
    torch.manual_seed(0)
    hot = scenario.replace(sampling=scenario.sampling.replace(temperature=3))
    sampled = generated(hugging_face, [hot], do_sample=True, top_k=0, num_return_sequences=6)
    assert len(set(sampled)) > 1 and {*sampled, *generated(hugging_face, [hot], num_beams=3)} <= {
        "yes",
        "no",
        "not sure",
    }


def test_the_command_gates_reports_and_saves_the_fix(tmp_path, capsys):
    scenario, page, fixed = (str(tmp_path / name) for name in ("hotel.json", "audit.html", "fixed.json"))
    (tmp_path / "hotel.json").write_text(json.dumps(HOTEL))
    command = ["audit", scenario, "--cases", str(ASSETS / "hotel-requests.csv"), "--fail-under"]
    assert main([*command, "team=0.99", "--fixes", "calibrate_on_inputs", "--report", page, "--out", fixed]) == 1
    printed = capsys.readouterr()
    assert "Read 48 cases" in printed.err and "Failed: team is at" in printed.err
    assert "Recommended" in printed.out and "Recommended" in (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert main(["audit", fixed, *command[2:], "team=0.5", "--fixes", "none"]) == 0
    assert main([*command, "teem=0.5"]) == 2


def test_the_manuals_examples_run_and_agree(capsys):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "audit.md").read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert capsys.readouterr().out.splitlines()[-1] == str(names["audit"].fix("lookahead").texts)
