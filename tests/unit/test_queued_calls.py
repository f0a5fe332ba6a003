from types import SimpleNamespace

from starlette.requests import Request

from playground.server import queued_calls


def stream_of(event):
    return queued_calls.answer_stream(
        Request({"type": "http", "method": "GET", "path": f"/gradio_api/call/run/{event}"})
    )


def test_a_stream_that_is_delivering_its_answer_is_not_someone_queued(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(queued_calls, "time", clock)
    with queued_calls.running("second", None) as has_left, stream_of("first"):
        with queued_calls.running("first", None):
            clock.now += 60
        assert not has_left()
        with stream_of("third"):
            clock.now += 60
            assert has_left()
