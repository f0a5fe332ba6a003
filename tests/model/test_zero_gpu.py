"""ZeroGPU, under the real `spaces` package."""

import json
import os
import shutil
import signal
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import tiny_models
from driving import click, settle, tab
from toy import constraint
from zero_gpu_space import token_of, zero_gpu_space

import playground
from playground.base import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU runs only on Linux")
LETTERS = constraint("regex", "[abc]{12}")


class Space:
    def __init__(self, server, scheduler, model):
        self.url, self.scheduler, self.model = server.url, scheduler, model
        self.process = server.process
        self.client = httpx.Client(base_url=server.url, timeout=120)
        self.component = self.client.get("config").json()["components"][0]["id"]

    def scenario(self, **fields):
        """With a prompt that no other test has left in the cache."""
        return {"model": self.model, "prompt": uuid.uuid4().hex, "max_tokens": 16, **fields}

    def ask(self, event, data, visitor="ada", gpu=True, **options):
        request = {"event": event, "data": data, "gpu": gpu}
        body = {"component_id": self.component, "fn_name": "page_event", "session_hash": "s", "data": request}
        headers = {"x-ip-token": token_of(visitor)} if visitor else {}
        return self.client.post("gradio_api/component_server/", json=body, headers=headers, **options).json()

    def run(self, scenario, generate="run", **options):
        return self.ask("paint", {"view": {"scenario": scenario}, "generate": generate}, **options)

    def job(self, event, data, **options):
        data, ran = data | {"job": uuid.uuid4().hex}, set()
        while True:
            answer = self.ask(event, data, **options)
            ran |= set(answer["ran"])
            if answer["done"]:
                return answer, ran


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    tiny_models.save(folder / "model", max_position_embeddings=2048)
    shutil.copytree(folder / "model", folder / "unread")
    with zero_gpu_space(folder, "--models", f"{folder / 'model'},{folder / 'unread'}") as (server, scheduler):
        yield Space(server, scheduler, str(folder / "model"))
    assert "Traceback" not in server.output, server.output


@pytest.fixture
def space(running):
    scheduler = running.scheduler
    scheduler.calls.clear(), scheduler.refused.clear(), scheduler.spent.clear()
    yield running
    assert scheduler.started and None not in scheduler.refused, "a call had no visitor's token"
    assert all(call.ended and call.asked <= 1.5 * limits.GPU_CALL_SECONDS for call in scheduler.calls)


@pytest.mark.parametrize("kind", ["sample", "beam", "speculative"])
def test_a_run_and_its_screen_are_one_call_and_give_the_usual_tokens(space, kind):
    space.scheduler.keeps_workers = kind != "beam"
    strategy = {"kind": kind} | ({"draft_model": space.model} if kind == "speculative" else {})
    scenario = space.scenario(constraint=LETTERS, strategy=strategy)
    screen = space.run(scenario)
    assert screen["done"] and screen["ran"] == ["gpu"] and screen["panels"]["reply"]
    assert screen["add"] == [step.token_id for step in playground.run(scenario).steps]
    assert [call.token for call in space.scheduler.calls] == [token_of("ada")]
    assert space.run(scenario)["ran"] == [] and len(space.scheduler.calls) == 1


def test_scenarios_with_one_hash_are_not_taken_for_each_other(space):
    assert hash(-1.0) == hash(-2.0)
    one = space.scenario(constraint=LETTERS)
    for penalty in (-1.0, -2.0):
        scenario = one | {"sampling": {"frequency_penalty": penalty}}
        assert space.run(scenario)["add"] == [step.token_id for step in playground.run(scenario).steps]


def test_a_measurement_a_comparison_and_an_audit_take_few_calls(space):
    options = space.scenario(constraint=constraint("choices", "abcab\nabba\ncabbac"))
    jobs = {
        "measure": {"measurement": {"scenario": options}},
        "compare": {"experiment": {"variants": [space.scenario(), space.scenario()]}},
        "audit": {
            "scenario": options | {"prompt": "{input}"},
            "cases": "input,reply\n" + "".join(f"case {n},abba\n" for n in range(10)),
        },
    }
    for event, data in jobs.items():
        before = len(space.scheduler.calls)
        answer, ran = space.job(event, data, visitor=event)
        calls = space.scheduler.calls[before:]
        assert answer["panels"] and ran == {"gpu"} and 1 <= len(calls) <= 3
        assert {call.token for call in calls} == {token_of(event)}


def test_visitors_at_the_same_time_each_use_their_own_quota(space):
    scenarios = {visitor: space.scenario(constraint=LETTERS) for visitor in ("ada", "alan", "grace")}
    with ThreadPoolExecutor() as pool:
        screens = list(pool.map(lambda visitor: space.run(scenarios[visitor], visitor=visitor), scenarios))
    for screen, scenario in zip(screens, scenarios.values(), strict=True):
        assert screen["ran"] == ["gpu"] and screen["add"] == [step.token_id for step in playground.run(scenario).steps]
    assert sorted(call.token for call in space.scheduler.calls) == sorted(map(token_of, scenarios))


def test_a_route_borrows_for_its_caller(space):
    scenario, headers = space.scenario(constraint=LETTERS), {"x-ip-token": token_of("script")}
    call = space.client.post("gradio_api/call/run", json={"data": [scenario]}, headers=headers).json()
    [trace] = json.loads(space.client.get(f"gradio_api/call/run/{call['event_id']}").text.rpartition("data: ")[2])
    expected = playground.run(scenario).steps
    assert [step["logprob"] for step in trace["steps"]] == pytest.approx([s.logprob for s in expected], abs=1e-4)
    assert [call.token for call in space.scheduler.calls] == [token_of("script")]


def test_the_gpu_has_its_weights_before_a_call(space):
    """Once the CPU has its own copy, the file is gone, and a new worker still answers."""
    other = space.model.replace("/model", "/unread")
    assert space.run(space.scenario(model=other), "step")["ran"] == ["cpu"]
    os.remove(f"{other}/model.safetensors")
    space.scheduler.keeps_workers = False
    assert space.run(space.scenario(model=other))["ran"] == ["gpu"]


def test_a_reply_that_ends_soon_spends_nothing_whatever_its_limit_and_a_long_one_moves_to_the_gpu(space):
    space.run(space.scenario(), "step")  # loads the CPU's copy
    space.process.send_signal(signal.SIGUSR1)
    time.sleep(0.3)
    try:
        short = space.run(space.scenario(constraint=LETTERS, max_tokens=2000))
        assert short["done"] and short["ran"] == ["cpu"] and not space.scheduler.calls
        long = space.run(space.scenario(constraint=constraint("regex", "[abc]{4000}"), max_tokens=1000))
        assert long["ran"] == ["cpu", "gpu"] and len(space.scheduler.calls) == 1
    finally:
        space.process.send_signal(signal.SIGUSR1)
        time.sleep(0.3)


def test_small_work_and_bad_input_spend_nothing(space):
    assert space.run(space.scenario(), "step")["ran"] == ["cpu"]
    assert space.run(space.scenario(), gpu=False)["ran"] == ["cpu"]
    for fault, words in [({"constraint": LETTERS, "prefill": "z"}, "prefill"), ({"prompt": "z" * 3000}, "2,048")]:
        assert words in space.run(space.scenario(**fault))["error"]["message"]
    view = {"scenario": space.scenario(strategy={"kind": "speculative", "draft_model": space.model})}
    timed, ran = space.job("time_speculation", {"view": view})
    assert ran == {"cpu"} and timed["panels"]["timing"]
    checked, ran = space.job("precision", {"view": {"scenario": space.scenario(), "tokens": [5, 6, 7]}})
    assert ran == {"cpu"} and "bfloat16" in checked["panels"]["precision-table"]
    assert space.scheduler.calls == []


@pytest.mark.parametrize(("visitor", "reason"), [("spent", "exceeded your ZeroGPU quota"), (None, "no visitor's")])
def test_with_no_quota_the_cpu_does_the_work(space, visitor, reason):
    space.scheduler.spent.add(token_of("spent"))
    scenario = space.scenario(constraint=constraint("regex", "[abc]{9}"))
    screen = space.run(scenario, visitor=visitor)
    assert screen["ran"] == ["cpu"] and reason in screen["refused"]
    assert screen["add"] == [step.token_id for step in playground.run(scenario).steps][: len(screen["add"])]
    assert space.scheduler.calls == [] and len(space.scheduler.refused) == bool(visitor)


def test_a_caller_who_leaves_gives_the_gpu_back_and_a_killed_worker_loses_nothing(space):
    endless = space.scenario(constraint=constraint("regex", "[abc]{4000}"), max_tokens=2000)
    with pytest.raises(httpx.ReadTimeout):
        space.run(endless, timeout=2)
    while not (space.scheduler.calls and space.scheduler.calls[0].ended):
        time.sleep(0.05)
    assert not space.scheduler.calls[0].failed

    space.scheduler.keeps_workers = True
    threading.Timer(1, lambda: os.kill(space.scheduler.workers[-1], signal.SIGKILL)).start()
    screen = space.run(endless | {"prompt": "another"})
    assert screen["add"] and screen["refused"] and space.scheduler.calls[1].failed


HUB_PAGE = """<iframe src="https://a-space.hf.space/" width=1280 height=720></iframe><script>
const space = document.querySelector("iframe").contentWindow;
setInterval(() => space.postMessage("supports-zerogpu-headers", "https://a-space.hf.space"), 20);
onmessage = ({ data, ports }) => data === "zerogpu-headers" && ports[0].postMessage({ "X-ZeroGPU-Token": "grace" });
</script>"""


def test_the_page_uses_a_signed_in_visitors_quota_and_says_where_it_ran(space, browser):
    """The hub's page and its proxy are played inside the browser, so nothing leaves this machine."""

    def proxy(route):
        address, headers = httpx.URL(route.request.url), route.request.headers
        if address.host == "huggingface.co":
            return route.fulfill(body=HUB_PAGE, content_type="text/html")
        if address.host != "a-space.hf.space" or "heartbeat" in address.path:
            return route.abort()
        token = token_of(headers.get("x-zerogpu-token", "an address"))
        added = {"x-ip-token": token, "x-forwarded-host": address.host, "x-forwarded-proto": "https"}
        route.fulfill(response=route.fetch(url=space.url + address.raw_path.decode()[1:], headers=headers | added))

    with browser.new_page() as hub:
        hub.route("**/*", proxy)
        hub.goto("https://huggingface.co/spaces/a/space")
        page = settle(hub.frames[1])
        assert page.inner_text("#ran") == "Ran on the GPU." and len(space.scheduler.calls) == 1

        page.fill("#prompt", "Mine")
        assert click(page, "#step").inner_text("#ran") == "Ran on the Space's CPU."
        assert {call.token for call in space.scheduler.calls} == {token_of("grace")}

        space.scheduler.spent.add(token_of("grace"))
        page.fill("#source", 'start: "abc" | "cab"')
        tab(click(page, "#run"), "lab")
        assert "exceeded your ZeroGPU quota" in page.inner_text("#notice")
        assert page.inner_text("#measure-job span") == "Ran on the Space's CPU." and len(space.scheduler.refused) == 1
        hub.unroute_all(behavior="ignoreErrors")
