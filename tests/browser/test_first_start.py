"""Starting from a wheel, outside the checkout."""

import urllib.request

import pytest
from driving import reply
from playwright.sync_api import expect


def test_a_wheel_serves_the_first_screen_before_the_model_has_loaded(loading_server, visit, traps):
    page = visit(loading_server.url, wait=False)
    expect(page.locator("#idle")).to_contain_text("A recorded run", timeout=60_000)
    assert "77.8%" in page.inner_text("#caption")
    expect(page.locator("#stop")).to_be_enabled()
    page.locator("#reply .trap").click(force=True)  # must not cancel the live run
    (loading_server.cwd / "go").touch()
    expect(page.locator("#status")).to_have_text("token 22 of 26 · finished", timeout=60_000)
    assert page.inner_text("#idle") == "" and reply(page).startswith(traps["storm-log"]["text"])
    [wheel] = loading_server.cwd.glob("*.whl")
    with pytest.raises(OSError, match=r"40[34]"):
        urllib.request.urlopen(f"{loading_server.url}gradio_api/file={wheel}")
