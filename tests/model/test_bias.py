"""Bias on the real model, against the recorded figures."""

import json
import re

import pytest
from places import CASES
from toy import constraint

import playground
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.letters import letter_tree
from playground.analysis.bias.trap_finder import find_traps
from playground.base.resources import examples
from playground.cli import main
from playground.engine.decoder import Decoder
from playground.formats.scenario import Scenario


@pytest.mark.parametrize("name", ["seam", "storm-log"])
def test_the_recorded_traps(traps, name):
    case = traps[name]
    path = [step.token_id for step in playground.run(case["scenario"]).steps[: case["trap_step"]]]
    report = playground.measure_bias({**case["scenario"], "path": path}, group_by="tag").to_dict()
    [sunny] = [outcome for outcome in json.loads(json.dumps(report))["outcomes"] if outcome["text"] == case["text"]]
    assert report["exact"] and report["prefixes"] == 145
    assert sunny["probability"] == pytest.approx(case["p_sunny_from_trap_step"], abs=5e-4)
    assert {group["text"] for group in report["groups"]} == {"sunny", "cloudy"}


def test_the_end_tokens_part_and_the_letters_at_the_seam(traps, smol):
    lab = Lab(Measurement(scenario=traps["seam"]["scenario"]), smol)
    list(lab.run())
    shares = lab.report().deciding.shares
    without_end = {share.data: share.probability * share.reach for share in shares}
    assert sum(without_end.values()) == pytest.approx(0.005, abs=5e-4)
    assert sum(v for k, v in without_end.items() if k[:1] == b"s") / sum(without_end.values()) == pytest.approx(
        0.276, abs=1e-3
    )
    s = letter_tree(lab.search, ())[0]
    assert (chr(s.byte), s.allowed, round(s.mass, 2)) == ("s", True, 0.47)
    assert (chr(s.children[0].byte), s.children[0].allowed, round(s.children[0].mass, 2)) == ("t", False, 0.43)


def findings(scenario, model):
    steps = playground.run(scenario).steps
    found = filter(None, find_traps(Decoder(Scenario.read(scenario), model), steps))
    return sorted(found, key=lambda finding: -finding.distortion)


def test_the_finder_tells_a_plain_trap_from_a_delayed_one(traps, smol):
    [plain] = findings(traps["seam"]["scenario"], smol)
    assert plain.exact and not plain.delayed and plain.distortion > 0.4
    delayed = findings(examples()["delayed"]["scenario"], smol)[0]
    assert delayed.delayed and delayed.step.mask_mass > 0.9 and delayed.step.candidates[0].allowed


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("lark", 'start: SKY "\\""\nSKY: "sunny" | "cloudy"'),
        ("gbnf", 'root ::= "sunny" "\\"" | "cloudy\\""'),
        ("regex", '(sunny|cloudy)"'),
        ("choices", 'sunny"\ncloudy"'),
        ("json_schema", '{"enum": ["sunny", "cloudy"]}'),
    ],
)
def test_the_wanted_option_can_be_added_to_every_kind(traps, smol, kind, source):
    seam = traps["seam"]["scenario"]
    prefill = '"' * (kind == "json_schema")
    prompt = (seam["prompt"] + seam["prefill"]).removesuffix(prefill)
    scenario = Scenario(
        prompt=prompt, prefill=prefill, constraint=constraint(kind, source), sampling={"temperature": 0}
    )
    audit = playground.audit(scenario.replace(prompt="{input}"), [prompt], fixes=["add_option"])
    mended, option = audit.fixes[0].scenario.with_inputs({"input": prompt}), audit.fields["reply"].wanted[0].text
    assert option != "sunny" and re.search(r"\w+", playground.run(mended).text)[0] == option
    assert playground.accepts(mended.constraint, prefill + 'sunny"')


def test_train_and_bias_from_the_command_line(traps, tmp_path, capsys):
    scenario, prompts, out = (str(tmp_path / name) for name in ("seam.json", "prompts.txt", "corrector.json"))
    (tmp_path / "seam.json").write_text(json.dumps(traps["seam"]["scenario"]))
    (tmp_path / "prompts.txt").write_text(json.dumps(traps["seam"]["scenario"]["prompt"]) + "\r\n\r\nWeather:\r\n")
    assert main(["train", scenario, "--prompts", prompts, "--samples", "60", "--out", out, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["trained"]["prompts"] == 2
    assert main(["train", scenario, "--out", out]) == 0
    capsys.readouterr()
    assert main(["bias", scenario, "--methods", "shim", "--corrector", out, "--samples", "500", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (
        report["methods"]["shim"]["kl"] < report["kl"] / 10 and report["methods"]["shim"]["training_positions"] > 1000
    )
    assert main(["bias", scenario, "--group-by", "tag"]) == 0
    assert ["sunny", "58.4%", "37.6%"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_a_stored_corrector_of_version_1_still_opens(traps):
    stored = json.loads((CASES / "corrector-v1.json").read_text(encoding="utf-8"))
    report = playground.measure_bias(traps["seam"]["scenario"], ["shim"], 500, corrector=stored)
    assert report.methods["shim"].kl < report.kl / 4
