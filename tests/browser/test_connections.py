"""One caller cannot take the server. Its model is a slow toy that notes each pass in a file."""

import json
import signal
import socket
import sys
import time
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
import toy_server
from driving import Server, ToyServer, file_server, toy_app
from places import ROOT

from playground.base import limits


def endless(prompt):
    return {"data": [{"prompt": prompt, "constraint": {"kind": "regex", "source": "a{4000}"}, "max_tokens": 1500}]}


def slow_app(passes, *flags):
    passes.touch()
    return ToyServer(*flags, setup=partial(toy_server.slow_down, passes))


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    passes = tmp_path_factory.mktemp("slow") / "passes"
    with slow_app(passes) as server, httpx.Client(base_url=f"{server.url}gradio_api/", timeout=60) as client:
        yield client, passes


def until(condition):
    """Far longer than it takes, and far shorter than an endless run."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_idle(passes):
    before = passes.stat().st_size
    time.sleep(1)
    return passes.stat().st_size == before


def sent(url, path, headers, body=b""):
    address = urlsplit(str(url))
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: {address.netloc}\r\n{headers}\r\n\r\n".encode() + body)
    return connection


def test_work_stops_when_its_caller_leaves(slow):
    client, passes = slow
    body = json.dumps(endless("direct")).encode()
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
    with sent(client.base_url, "/gradio_api/api/run", headers, body):
        until(lambda: not is_idle(passes))
    until(lambda: is_idle(passes))

    with ExitStack() as streams:
        for n in range(4):
            event = client.post("call/run", json=endless(f"queued {n}")).json()["event_id"]
            headers = f"GET /gradio_api/call/run/{event} HTTP/1.1\r\nHost: localhost\r\n\r\n"
            stream = streams.enter_context(socket.create_connection((client.base_url.host, client.base_url.port)))
            stream.sendall(headers.encode())
        until(lambda: not is_idle(passes))
    until(lambda: is_idle(passes))


def test_calls_that_nobody_listens_to_make_way(slow):
    client, _ = slow
    for n in range(4):
        client.post("call/run", json=endless(f"unheard {n}"))
    event = client.post("call/run", json={"data": [{"prompt": "mine", "max_tokens": 25}]}).json()["event_id"]
    assert "event: complete" in client.get(f"call/run/{event}").text


def test_a_client_may_post_several_calls_and_then_collect_them(slow):
    client, _ = slow
    calls = [endless(f"patient {n}") for n in range(6)]
    calls = [{"data": [call["data"][0] | {"max_tokens": 22}]} for call in calls]
    events = [client.post("call/run", json=call).json()["event_id"] for call in calls]
    assert all("event: complete" in client.get(f"call/run/{event}").text for event in events)


def test_the_operators_deadline(tmp_path):
    with slow_app(tmp_path / "passes", "--deadline", "1.5") as server:
        answer = httpx.post(f"{server.url}gradio_api/api/run", json=endless("late"), timeout=60)
    assert "deadline of 1.5 seconds" in answer.text


def test_ctrl_c_during_a_pass_ends_the_server_cleanly(tmp_path):
    """Not a fork, which skips Python's own exit: that exit is what a thread inside torch would abort."""
    script = "import sys, toy_server; toy_server.hang_inside_torch(sys.argv.pop(1)); toy_server.main()"
    with Server(command=(sys.executable, "-c", script, str(tmp_path / "began")), cwd=ROOT / "tests") as server:
        httpx.post(f"{server.url}gradio_api/call/run", json=endless("cut off"), timeout=60)
        until((tmp_path / "began").exists)
        workers = psutil.Process(server.process.pid).children()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
    assert workers and not any(worker.is_running() for worker in workers) and "Traceback" not in server.output


def test_no_route_stores_reads_or_fetches_a_file(tmp_path):
    (stored := tmp_path / "gradio").mkdir()
    (stored / "left.txt").write_text("left by another Gradio app")
    (tmp_path / "notes.txt").write_text("the teacher's own")
    with (
        file_server(tmp_path) as (files, fetched),
        toy_app(cwd=tmp_path, env={"GRADIO_TEMP_DIR": str(stored)}) as server,
        httpx.Client(base_url=f"{server.url}gradio_api/", timeout=60) as client,
    ):
        for place in (str(stored / "left.txt"), "notes.txt", f"{files}notes.txt"):
            for route in ("file=", "file/", "proxy="):
                assert client.get(route + place).status_code == 404
            # An argument in the shape of Gradio's files is JSON like any other, on the way in and on the way out.
            shaped = {"path": place, "meta": {"_type": "gradio.FileData"}}
            scenario = {"prompt": "a", "max_tokens": 1, "constraint_off": {"source": {"const": shaped}}}
            assert client.post("api/run", json={"data": [scenario]}).json()["data"][0]["steps"]
            answer = client.post("api/run", json={"data": [scenario | {"prompt": shaped}], "session_hash": "mine"})
            assert "prompt must be" in answer.text and "gradio.FileData" not in client.get("../config").text
        for route in ("upload", "process_recording", "component_server/"):
            assert client.post(route, files={"files": ("a name is stored too", b"")}).status_code == 404
        for route in ("deep_link?session_hash=mine", "../config?deep_link=a", "upload_progress?upload_id=a", "../runs"):
            assert client.get(route).status_code == 404
        assert [file.name for file in stored.rglob("*") if file.is_file()] == ["left.txt"] and not fetched


def test_a_large_body_is_refused_before_it_has_come(locked_server):
    """Each answer is read while the body is still unfinished."""

    def status(size, cookie="", streamed=False):
        headers = ("Transfer-Encoding: chunked" if streamed else f"Content-Length: {size}") + f"\r\nCookie: {cookie}"
        body = b"%x\r\n%s\r\n" % (size, b" " * size) if streamed else b""
        with sent(locked_server.url, "/gradio_api/call/run", headers, body) as connection:
            return int(connection.recv(12).split()[1])

    with httpx.Client(base_url=locked_server.url, timeout=60) as client:
        client.post("login", data={"username": "any", "password": "sésame"}).raise_for_status()
        cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
        for streamed in (False, True):
            assert status(limits.SIGN_IN_BYTES + 1, streamed=streamed) == 401
            assert status(limits.BODY_BYTES + 1, cookie, streamed) == 413
        padded = json.dumps({"data": [{"prompt": "a", "max_tokens": 1}]}).ljust(limits.BODY_BYTES)
        answer = client.post("gradio_api/api/run", content=padded, headers={"Content-Type": "application/json"})
        assert len(answer.json()["data"][0]["steps"]) == 1
