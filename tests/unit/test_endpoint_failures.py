"""Each way in which a server fails gets a clear message, and neither its key nor its address gets out."""

import json
import logging
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from mock_endpoint import REQUEST, serving
from toy_page import Toys

import playground
from playground import service
from playground.base import limits
from playground.cli import checkpoint, main
from playground.interop.endpoint import client, probe

KEY = "sk-a-very-secret-key"
CASES = [{"input": f"day {n}", "sky": "sunny"} for n in range(20)]


@pytest.fixture
def pauses(monkeypatch):
    clock = SimpleNamespace(sleep=(slept := []).append, monotonic=client.time.monotonic, time=lambda: 0)
    monkeypatch.setattr(client, "time", clock)
    return slept


@pytest.fixture
def mock(monkeypatch, pauses):
    monkeypatch.setenv(client.KEY_VARIABLE, KEY)
    probe.model_at.cache_clear()
    with serving() as running:
        playground.run(REQUEST, endpoint=running.url)  # for the probes
        yield running


def choice(finish="stop", **message):
    return 200, {"choices": [{"message": {"role": "assistant", "content": None, **message}, "finish_reason": finish}]}


def error(status, message):
    return status, {"error": {"message": message}}


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([error(401, "Incorrect API key provided: sk-a-v***-key")], "refused the key .* Check PLAYGROUND_ENDPOINT_KEY"),
        ([error(400, "Invalid schema for response_format 'Sky'")], "refused the constraint"),
        ([(500, {"error": "invalid JSON schema in format"})] * 2, "refused the constraint"),
        ([error(400, "This model's maximum context length is 8 tokens")], "do not fit the server's context"),
        ([error(404, "The model `toy` does not exist")], "no such model"),
        ([error(400, f"Bad header: Bearer {KEY}")], r"Bearer \[key\]"),
        ([error(402, "No credit")], "asks for payment"),
        ([choice(refusal="I cannot help")], "refused to answer: I cannot help"),
        ([choice("content_filter")], "content filter"),
        ([choice(content="")], "reply is empty"),
        ([choice("length", reasoning_content="Hm")], "all its tokens on reasoning"),
        ([(200, "<html>Sign in</html>")], "not JSON"),
        ([(200, {"ok": True})], "holds no reply"),
        ([(200, [1])], "holds no reply"),
        ([(307, "", {"Location": "/v1/chat/completions"})], "no redirect is followed"),
        ([error(500, "The runner has terminated")] * 7, "busy or down"),
        ([error(503, "Loading")] * 4, "busy or down"),
        ([(*error(429, "Slow down"), {"Retry-After": "3600"})], "wait of 3,600 seconds"),
    ],
)
def test_a_failure_names_its_cause(mock, answers, cause, caplog):
    caplog.set_level(logging.DEBUG)
    mock.script, before = list(answers), len(mock.requests)
    with pytest.raises(playground.InputError, match=cause) as raised:
        playground.run(REQUEST, endpoint=mock.url)
    assert len(mock.requests) - before >= len(answers) and mock.requests[-1][2]["Authorization"] == f"Bearer {KEY}"
    assert "sk-a" not in str(raised.value) + caplog.text and "127.0.0.1" not in str(raised.value)


@pytest.mark.parametrize("status", [200, 400])
def test_an_error_that_quotes_the_address_and_an_escaped_key(mock, monkeypatch, status):
    monkeypatch.setenv(client.KEY_VARIABLE, key := "sk-secret/abcdef123456")
    mock.script = [(status, json.dumps({"error": {"message": f"Bad {key} at {mock.url}"}}).replace("/", r"\/"))]
    with pytest.raises(playground.InputError, match=r"Bad \[key\] at http://\[address\]"):
        probe.client_at(mock.url).send("/v1/chat/completions", REQUEST)


def test_a_wrong_model_is_told_which_there_are(mock):
    with pytest.raises(playground.InputError, match="no such model"):
        playground.audit(REQUEST, CASES, [], variants={"other": REQUEST | {"model": "other"}}, endpoint=mock.url)
    assert "day" not in str(mock.requests)
    with pytest.raises(playground.InputError, match=r"no such model.* It has toy"):
        playground.run(REQUEST | {"model": "other"}, endpoint=mock.url)


def test_retry_after_is_honoured(mock, pauses):
    waits = [{"Retry-After": "7"}, {"Retry-After": formatdate(30, usegmt=True)}, {}]
    mock.script = [(*error(429, "Slow down"), headers) for headers in waits]
    assert playground.run(REQUEST, endpoint=mock.url).valid and pauses == [7, 30, 2]


def test_a_response_is_bounded_in_size_and_in_time(mock, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(playground.InputError, match="response is over"):
        patch.setattr(limits, "ENDPOINT_BYTES", 1000)
        playground.run(REQUEST, endpoint=mock.url)
    monkeypatch.setattr(limits, "ENDPOINT_SECONDS", 0.05)
    mock.pause = 0.3
    with pytest.raises(playground.InputError, match="did not answer within"):
        client.Client(client.base_url(mock.url), "").send("/v1/models")


def test_reasoning_is_kept_apart_and_an_echoed_key_is_removed(mock):
    mock.script = [choice(content='{"sky": "icy"}', reasoning=f"The key is {KEY}\ud83d")]
    trace = playground.run(REQUEST, endpoint=mock.url)
    assert trace.valid and trace.thinking == "The key is [key]?" and KEY not in json.dumps(trace.to_dict())


@pytest.mark.parametrize("address", ["localhost:11434", "ftp://127.0.0.1", "http://me:pass@127.0.0.1", "", 3])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(playground.InputError, match="address") as raised:
        playground.run(REQUEST, endpoint=address)
    assert "pass@" not in str(raised.value)


def test_one_refused_case_is_marked_and_an_audit_goes_on_after_its_server_dies(mock):
    mock.script = [error(400, "The prompt is too long")]
    audit = playground.audit(REQUEST, CASES, [], endpoint=mock.url)
    assert "context" in audit.cases[0].error and audit.records == 0.95
    mock.dies_after = len(mock.requests) + 10
    with pytest.raises(playground.InputError, match=r"cannot be reached.* go on from the"):
        playground.audit(REQUEST, CASES, [], endpoint=mock.url)
    mock.dies_after = float("inf")
    audit = playground.audit(REQUEST, CASES, [], endpoint=mock.url)
    assert audit.records == 1 and 10 <= audit.requests < 15


def test_the_command_goes_on_too(mock, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(checkpoint, "user_cache_path", lambda _name: tmp_path)
    (tmp_path / "r.json").write_text(json.dumps(REQUEST), encoding="utf-8")
    (tmp_path / "c.json").write_text(json.dumps(CASES), encoding="utf-8")
    command = [
        "audit",
        f"{tmp_path}/r.json",
        "--cases",
        f"{tmp_path}/c.json",
        "--fixes",
        "none",
        "--endpoint",
        mock.url,
    ]
    mock.dies_after = len(mock.requests) + 10
    assert main(command) == 2 and "about 20 requests" in capsys.readouterr().err
    mock.dies_after = float("inf")
    assert main(command) == 0 and "Going on from" in capsys.readouterr().err


@pytest.mark.parametrize("env", [{"GRADIO_SERVER_NAME": "0.0.0.0"}, {"GRADIO_SHARE": "True"}, {"SYSTEM": "spaces"}, {}])
def test_serving_beyond_loopback_needs_a_password(mock, monkeypatch, capsys, env):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("playground.cli.serve.models_and_lessons", None)  # so that nothing can start to listen
    assert main(["--endpoint", mock.url, *([] if env else ["--host", "0.0.0.0"])]) == 2
    assert "needs --password" in capsys.readouterr().err


def test_a_visitor_names_no_address_and_no_other_model(mock):
    models = service.add_endpoint(Toys(None), mock.url, has_all=False)
    with serving() as other:
        own = {"version": 1, "model": "endpoint:toy", "prompt": "a", "chat": True, "max_tokens": 2}
        for given in (own | {"endpoint": other.url}, own | {"model": f"endpoint:{other.url}"}):
            with pytest.raises(playground.InputError):
                service.run(models, given)
        with pytest.raises(playground.InputError, match="endpoint"):
            service.audit(models, own | {"prompt": "{input}"}, ["a"], {"endpoint": other.url})
        smuggled = {"api_base": other.url, "n": 99, "messages": [], "model": "other"}
        service.run(models, own | {"request_fields": smuggled})
    assert not other.requests and other.url not in str(mock.requests) and "n" not in mock.requests[-1][1]
