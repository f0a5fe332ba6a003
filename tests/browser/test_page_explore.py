"""The Explore screen, in Chromium, on the real model."""

import json

import pytest
from driving import OVERLAPS, choose, chromium_only, click, node, press, reply, settle, slide
from gradio_client import Client
from playwright.sync_api import expect

import playground


def test_it_opens_on_the_trap_and_a_click_on_the_chart_forces_a_token(page, traps):
    assert reply(page) == traps["storm-log"]["text"] + "⟨end⟩"
    assert page.locator("#reply .trap").all_text_contents() == ["s"]
    caption = page.inner_text("#caption")
    assert all(part in caption for part in ("Grammar trap", "storm (77.8%)", "1.4%", "only sunny"))
    assert "6 tokens · 1.4%" in page.inner_text("#funnel")
    expect(page.locator("#chart")).to_contain_text("49,142 others")
    assert page.locator(".chart-row:visible").count() == 10
    click(page, '#chart [aria-label^="cl:"]')
    assert "You picked cl" in page.inner_text("#caption") and "cloudy" in reply(page)
    assert "Forced by the grammar" in click(page, "#start").inner_text("#caption")


def test_clicking_the_tree(page):
    press(page, node(page, "cloud"))
    assert "y" in settle(page).locator("#tree .node.kept text").all_text_contents()
    click(page, "text=Take this branch")
    assert reply(page).endswith('"cloudy"}⟨end⟩')
    assert page.locator("#reply .visitor").all_text_contents() == ["cloud"]
    assert "tried" in node(page, "s").get_attribute("class")

    press(page, node(page, "storm"))
    assert "character 2" in settle(page).inner_text("#selection")
    assert "ghost" in node(page, "y").get_attribute("class")
    click(page, "text=Run on without the grammar")
    assert '"tag": "stormy"}' in reply(page) and "SKY" in page.input_value("#source")

    click(page, "#tried button:has-text('sunny')")
    assert reply(page).endswith('"sunny"}⟨end⟩') and page.is_checked("#mask-on")


def test_a_branch_remembers_its_mask_and_a_reload_keeps_it(toy_page):
    page = toy_page
    masked = reply(page)
    click(click(page, "#mask-on"), "#run").reload()
    assert "no grammar" not in settle(page).inner_text("#tried button:has(code)") and not page.is_checked("#mask-on")
    assert reply(click(page, "#tried button:has(code)")) == masked and page.is_checked("#mask-on")


def test_a_slider_refilters_with_no_model_pass(page):
    before = reply(page)
    assert "Top-p has no effect under greedy" in slide(page, "top_p", 0.5).inner_text("#idle")
    slide(page, "temperature", 1)
    assert page.inner_text("#idle") == "" and "2 tokens" in page.inner_text("#funnel")
    expect(page.locator("#chart")).to_contain_text("✕ top-p")
    assert page.get_attribute("#explore", "data-passes") == "0" and reply(page) == before

    choose(page, "flat")
    assert "would now be removed by top-k" in slide(page, "top_k", 1).inner_text("#caption")
    assert page.get_attribute("#explore", "data-passes") == "0"
    assert reply(click(page, "text=Choose again from here")).startswith(" small")


def test_stepping_gives_what_running_does(page):
    choose(page, "flat")
    page.fill("#prompt", "The robot said ")
    assert page.is_visible("#prompt-space") and page.is_visible("#stale")
    page.fill("#prompt", "The robot said")
    for _ in range(5):
        page.click("#step")
    scenario = {"prompt": "The robot said", "sampling": {"top_p": 0.9}, "max_tokens": 5}
    assert reply(settle(page)) == playground.run(scenario).text.replace("\n", "⏎")
    assert "token 4 of 5" in click(page, "#back").inner_text("#status")
    assert "token 2 of 5" in slide(page, "scrubber", 1).inner_text("#status")
    page.click("#play")
    expect(page.locator("#status")).to_contain_text("of 6", timeout=20_000)
    assert "more to come" in click(page, "#stop").inner_text("#status")
    click(page, "text=As tokens")
    assert page.locator("#prompt-tokens .token").all_text_contents() == ["The", "·robot", "·said"]


def test_stepping_a_beam(page):
    choose(page, "beam")
    assert "·a·10-year-old" in page.inner_text("#beam-results") and "greedy: ·a·big" in page.inner_text("#beam-results")
    page.fill("#prompt", "My cat is")
    assert "round 1 of 1" in click(page, "#step").inner_text("#status")
    assert "round 2 of 2" in click(page, "#step").inner_text("#status")
    scenario = {"prompt": "My cat is", "strategy": {"kind": "beam", "width": 3}, "max_tokens": 8}
    expected = playground.run(scenario).beam_rounds[1]
    assert page.locator("#beam-candidates td:nth-child(4)").all_text_contents() == [f"{c.total:.2f}" for c in expected]
    assert page.locator("#beam-candidates .fate").all_text_contents() == ["● kept"] * 3 + ["✕ pruned"] * 3
    assert page.evaluate(OVERLAPS, "#lattice text") == []


def test_errors_stand_beside_their_cause_and_nothing_is_lost(toy_page):
    page = toy_page
    before = reply(page)
    page.fill("#source", 'start: "a"\n  | oops')
    expect(page.locator("[data-error=constraint]")).to_contain_text("Line 2, column 5")
    click(page, "#run")
    assert page.input_value("#source").endswith("oops") and reply(page) == before

    page.fill("#top_p-value", "7")
    page.keyboard.press("Enter")
    expect(page.locator("[data-error=sampling]")).to_have_text("top_p must be a number from 0 to 1, not 7.")
    choose(page, "peaky").fill("#prompt", "Something else of mine")
    page.reload()
    assert settle(page).input_value("#prompt") == "Something else of mine"
    choose(page, "own-0")
    assert page.input_value("#source").endswith("oops") and page.input_value("#top_p-value") == "7"


@chromium_only
def test_a_dead_end_and_its_cure_by_reordering(page):
    choose(page, "cut-first")
    assert "top-k ran ahead of the mask" in page.inner_text("#caption")
    assert "Grammar mask" in page.inner_text("#funnel .dead")
    page.locator("[data-stage=mask] .grip").drag_to(page.locator("[data-stage=top_k] .grip"))
    assert "Next token" in settle(page).inner_text("#caption")


def test_text_stays_text(toy_page):
    page = toy_page
    attack = '<img src=x onerror="window.hit=1">${1+1}{{x}}<b>'
    page.fill("#prompt", attack)
    page.select_option("#kind", "choices")
    page.fill("#source", f"{attack}\n</svg><script>window.hit=1</script>")
    click(page, "#run")
    click(page, "#tree .node.shown")
    assert reply(page).removesuffix("⟨end⟩") in page.input_value("#source").split("\n")
    assert page.evaluate("window.hit") is None and page.locator("#dp img, #dp script").count() == 0


def test_the_routes(server, traps):
    client = Client(server.url, verbose=False)
    assert client.predict(traps["seam"]["scenario"], api_name="/run")["text"] == traps["seam"]["text"]
    assert client.predict({"kind": "regex", "source": "a+"}, "aa", api_name="/accepts") is True
    with pytest.raises(Exception, match="not offered by this server"):
        client.predict({"prompt": "x", "model": "some/other-model"}, api_name="/run")
    routes = client.view_api(return_format="dict")["named_endpoints"]
    functions = {name for name in playground.__all__ if name.islower()}
    python_only = {"sampler", "scorer", "logits_processor", "detect_watermark", "compare"}
    assert set(routes) == {f"/{name}" for name in functions - python_only}


def test_opening_a_scenario_file(page, traps, tmp_path):
    (tmp_path / "seam.json").write_text(json.dumps(traps["seam"]["scenario"]), encoding="utf-16")
    page.set_input_files("#scenario-file", tmp_path / "seam.json")
    expect(page.locator("#caption")).to_contain_text("41.0%")
    (tmp_path / "bad.json").write_text('{"prompt": "x", "model": "some/other-model"}')
    page.set_input_files("#scenario-file", tmp_path / "bad.json")
    expect(page.locator("#page-error")).to_contain_text("not offered")
