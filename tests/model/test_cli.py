"""The command."""

import json
import logging
import os
import select
import socket
import subprocess
import sys

import pytest
import tiny_models
from places import ROOT

from playground.base.resources import GRAMMARS
from playground.cli import main


def test_run_prints_a_table_or_json(traps, tmp_path, capsys):
    file = tmp_path / "seam.json"
    text = json.dumps(traps["seam"]["scenario"], indent=2).replace("\n  ", "\r\n\u00a0\u00a0")
    file.write_text(f"```json\r\n{text}\r\n```\r\n\r\n", encoding="utf-16", newline="")
    assert main(["run", str(file)]) == 0
    table = capsys.readouterr().out
    assert table.splitlines()[1].split() == [
        "0",
        "s",
        "sampler",
        "1.4%",
        "2.8%",
        "6",
        "storm",
        "41.0%",
        "TRAP",
    ]
    assert main(["--device", "cpu", "run", str(file), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["text"] == traps["seam"]["text"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        ('{"prompt": "a",\n "seed": }', "Line 2, column 10"),
        ("[]", "must be a JSON object"),
        ('{"prompt": "a", "prompt": "b"}', "appears twice"),
        ('{"prompt": "a", "constraint": {"kind": "lark", "source": "start: x"}}', "Line 1, column 8"),
    ],
)
def test_bad_input_exits_2_with_one_message(tmp_path, capsys, content, message):
    if content:
        (tmp_path / "s.json").write_text(content)
    assert main(["run", str(tmp_path / "s.json")]) == 2
    output = capsys.readouterr()
    assert output.out == "" and message in output.err and output.err.count("\n") == 1


def test_a_failed_download_says_what_to_do(tmp_path):
    offline = {
        **os.environ,
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
    }
    done = subprocess.run([sys.executable, ROOT / "app.py"], env=offline, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "Check the name, the connection" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_port_out_of_range_is_refused(capsys):
    assert main(["--port", "99999"]) == 2 and "--port must be" in capsys.readouterr().err


def test_check(capsys):
    grammar = str(GRAMMARS / "yes_no.lark")
    assert [main(["check", grammar, *text]) for text in ([], ["No."], ["Nope"])] == [0, 0, 1]
    assert "Rejected at character 3: `No⟦p⟧e`" in capsys.readouterr().out
    assert main(["check", str(GRAMMARS / "order.schema.json"), '{"x', "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["first_bad"] == 2
    assert main(["check", grammar, "--kind", "gbnf"]) == 2


def test_a_models_name_reaches_the_terminal_as_text_in_one_message(tmp_path, capfd, caplog, monkeypatch):
    tiny_models.save(folder := tmp_path / "m\x1b[31m")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    (tmp_path / "s.json").write_text('{"prompt": "a"}')
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    capfd.readouterr(), caplog.clear()
    assert main(["run", str(tmp_path / "s.json"), "--model", str(folder)]) == 2
    said = capfd.readouterr().err
    assert "lacks 9" in said and "\x1b" not in said and said.count("\n") == 1 and not caplog.text


def test_cached_weights_need_no_hub_even_on_a_thread_that_outlives_the_script(smol):
    script = (
        "import threading, playground\n"
        "def later():\n"
        "    threading.main_thread().join()\n"
        "    print(len(playground.run(scenario | {'prompt': 'b'}).steps))\n"
        "playground.run(scenario := {'prompt': 'a', 'max_tokens': 2, 'sampling': {'temperature': 0}})\n"
        "threading.Thread(target=later).start()"
    )
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HUB_OFFLINE": "0"}
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=120)
        assert done.stdout == "2\n", done.stderr
        assert not select.select([hub], [], [], 0)[0], "it asked the hub"
