"""A server's model on the page, and a pasted response with no server at all, in Chromium."""

import json
from functools import partial

import pytest
import toy_server as toys
from driving import ToyServer, click, exported, link, reply, settle, slide, stored, tab
from mock_endpoint import REQUEST, Mock, serving

KEY = "sk-a-very-secret-key"
SUNNY = '{"sky": "sunny"}⟨end⟩'


@pytest.fixture(scope="module")
def served():
    set_key = partial(toys.set_variable, "PLAYGROUND_ENDPOINT_KEY", KEY)
    with serving(vllm=True) as mock, ToyServer("--endpoint", mock.url, setup=set_key) as running:
        yield mock, running
    assert "Traceback" not in running.output and KEY not in running.output, running.output


def paste(page, request, response=""):
    page.click("[data-toggles=pasting]")
    page.fill("#pasted-request", json.dumps(request))
    page.fill("#pasted-reply", response)
    return click(page, "#paste-open")


def test_from_a_request_to_a_branch_and_an_audit(visit, served, toy_server):
    mock, server = served
    page = paste(visit(server.url), REQUEST)
    assert reply(page) == SUNNY and "The model wanted storm (70.0%)" in page.inner_text("#caption")
    assert mock.requests[-1][2]["Authorization"] == f"Bearer {KEY}" and page.is_disabled("#grow")

    sent = len(mock.requests)
    slide(slide(page, "temperature", 1), "top_k", 1)
    assert "✕ top-k" in page.inner_text("#chart") and len(mock.requests) == sent
    click(slide(slide(page, "top_k", 0), "temperature", 0), "#chart .chart-row:has-text('cloud')")
    assert reply(page).startswith('{"sky": "cloudy"}') and "sunny" in page.inner_text("#tried")
    page.reload()
    assert reply(click(settle(page), "#tried button")) == SUNNY
    everything = json.dumps(exported(page, "json")) + stored(page) + page.content()
    assert KEY not in everything and mock.url not in everything

    elsewhere = visit(link(page).replace(server.url, toy_server.url))
    assert reply(elsewhere) == SUNNY and "not connected here" in elsewhere.inner_text("#round")

    tab(page, "audit").fill("#cases", "input,sky\nbright,sunny\ngrey,cloudy")
    assert "This audit sends the server from 2 to" in settle(page).inner_text("#cases-table")
    assert "The audit sent the server" in click(page, "#run-audit").inner_text("#audit-summary")
    assert reply(click(page, "#audit-cases button:has-text('grey')")) == SUNNY


def test_text_that_was_replaced_is_gone_from_an_export(visit, served):
    messages = [{"role": "developer", "content": "First secret"}, {"role": "user", "content": "Second secret"}]
    page = paste(visit(served[1].url), REQUEST | {"messages": messages})
    page.fill("#prompt", "Hello")
    click(page, "#run")
    assert served[0].requests[-1][1]["messages"] == [messages[0], {"role": "user", "content": "Hello"}]
    assert "Second" not in json.dumps(exported(page))
    page.locator("#conversation").evaluate("box => box.open = true")
    page.fill("#system", "Be brief")
    assert "secret" not in json.dumps(exported(page))


def test_a_pasted_response_opens_with_no_endpoint(toy_page):
    response = Mock().completion(REQUEST | {"logprobs": True, "top_logprobs": 20})
    page = paste(toy_page, REQUEST, json.dumps(response))
    assert reply(page) == '{"sky": "sunny"}' and "Grammar trap in sky" in page.inner_text("#caption")
    assert "was replaced by" not in page.text_content("#import-notes")
    assert "<b>" in page.inner_text("#chart") and page.locator("#chart th b").count() == 0
    assert "breaks the grammar" in click(page, "#chart .chart-row.removed").inner_text("#selection")
    assert "not connected here" in click(page, "#run").inner_text("#dp")
