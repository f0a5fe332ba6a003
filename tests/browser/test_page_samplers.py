"""Added stages, a user's own, bans and presets, in Chromium."""

import re

import numpy as np
import pytest
from driving import add_stage, choose, click, exported, reply, settle, slide, toy_app
from places import CASES
from playwright.sync_api import expect

from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS, with_stages
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario


def order(page):
    return [row.get_attribute("data-stage") for row in page.locator("#chain > li").all()]


def test_every_stage_can_be_added_explained_and_removed(toy_page):
    page = choose(toy_page, "flat")
    assert order(page) == list(DEFAULT_ORDER)
    for name, stage in SAMPLERS.items():
        if name in DEFAULT_ORDER:
            continue
        assert order(add_stage(page, name)) == list(with_stages(DEFAULT_ORDER, [name]))
        assert stage.meaning in click(page, f"#funnel button:has-text('{stage.label}')").inner_text("#stage-text")
        assert page.locator("#stage-chart .trace").count() and page.inner_text("[data-error=sampling]") == ""
        assert order(click(page, "#chain > li > .drop")) == list(DEFAULT_ORDER) and page.inner_text("#stage-text") == ""
    assert Scenario.read(exported(page)).sampling == Sampling(top_p=0.9)


def test_mirostat_plots_its_memory_and_survives_a_link_and_a_reload(toy_page, visit):
    page = click(slide(add_stage(choose(toy_page, "flat"), "mirostat"), "mirostat_tau", 1.5), "#run")
    assert "Top-p has no effect under mirostat" in page.inner_text("#idle")
    click(page, "#funnel button:has-text('Mirostat')")
    mu, surprise = page.evaluate("document.getElementById('memory-chart').data.slice(0, 2).map((line) => line.y)")
    assert mu == pytest.approx(3 - 0.1 * np.cumsum(np.array(surprise) - 1.5)) and len(mu) == 12
    formula = page.inner_text("#stage-text")
    assert f"= {mu[-1]:.2f}." in formula

    page.click("#copy-link")
    expect(page.locator("#link")).not_to_have_value("")
    other = visit(page.input_value("#link"))
    page.reload()
    for opened in (settle(page), other):
        assert opened.inner_text("#stage-text") == formula and opened.input_value("#mirostat_tau-value") == "1.5"


def test_one_click_bans_a_token_and_a_text_finds_one(toy_page):
    page = choose(toy_page, "flat")
    first = page.get_attribute(".chart-row.chosen", "data-token")
    assert "would now be removed by logit bias" in click(page, ".chart-row.chosen .ban button").inner_text("#caption")
    assert page.get_attribute("#explore", "data-passes") == "0"

    page.locator("#bias-query").press_sequentially("se\n")
    expect(page.locator(".biases li:has-text('sea') input")).to_be_focused()
    page.keyboard.type("50\n")
    assert reply(click(settle(page), "#run")) == " sea" * 12
    assert exported(page)["sampling"]["logit_bias"] == {first: False, "265": 50}
    page.fill("#bias-query", "zq")
    expect(page.locator(".biases .chips")).to_contain_text("No one token spells that")
    page.fill(".biases li:has-text('sea') input", "lots")
    page.keyboard.press("Enter")
    expect(page.locator("[data-error=sampling]")).to_contain_text("for token 265 must be a number")
    assert click(page, ".biases li:has-text('sea') .drop").inner_text("[data-error=sampling]") == ""


def test_a_students_sampler_has_its_sliders_its_stage_and_its_place_in_compare(toy_page):
    page = slide(add_stage(choose(toy_page, "flat"), "top_a"), "own-top_a", 1)
    assert "(the best probability)²" in click(page, "#funnel button:has-text('Top a 1')").inner_text("#stage-text")
    expect(page.locator("#stage-chart")).to_contain_text("after it")
    click(page, "#tabs [value=compare]").select_option("#sweep-setting", "top_a")
    assert page.input_value("#sweep-values") == "0, 0.33, 0.67, 1"
    click(page, "#run-sweep")
    assert page.evaluate("document.getElementById('sweep-chart').data[0].x") == [0, 0.33, 0.67, 1]


def test_an_awkward_sampler_keeps_to_itself(toy_page):
    page = add_stage(choose(toy_page, "flat"), "awkward")
    assert page.inner_text("[data-stage=awkward] .state") == "off"
    slide(page, "top_p", 1).fill("#own-step-value", "258")
    page.select_option("#own-k", label="<b>")
    page.fill("#own-prompt", "<i>mine")
    assert reply(click(page, "#run")) == " cat" * 12 and page.input_value("#prompt").startswith("She opened")
    assert "<b>token</b>" in click(page, "#funnel button:has-text('Awkward')").inner_text("#stage-text")
    assert page.evaluate("document.getElementById('memory-chart').data[0].y") == list(range(1, 13))
    assert exported(page)["sampling"].items() >= {"step": 258, "prompt": "<i>mine", "k": "<b>"}.items()
    message = click(page, "#own-fail").inner_text("[data-error=sampling]")
    assert "'awkward' raised ValueError: <i>on purpose</i> (awkward.py, line" in message
    assert reply(page) == " cat" * 12 and click(page, "#own-fail").inner_text("[data-error=sampling]") == ""


def test_a_server_that_lacks_a_sampler_names_it_and_loses_nothing(visit):
    app = toy_app("--samplers", str(CASES / "samplers"))
    with app:
        page = slide(add_stage(choose(visit(app.url), "flat"), "top_a"), "own-top_a", 0.5)
        page.click("#copy-link")
        expect(page.locator("#link")).not_to_have_value("")
        link = page.input_value("#link")
    del app.command[-2:]
    with app:
        assert "needs the sampler 'top_a'" in visit(link).inner_text("#page-error")
        page.reload()
        assert "needs the sampler 'top_a'" in settle(page).inner_text("[data-error=sampling]")
        assert page.input_value("#top_p-value") == "0.9" and "top_a: not on this server" in page.inner_text("#chain")
        assert reply(click(click(page, "#chain > li > .drop"), "#run")) != ""
        assert page.inner_text("[data-error=sampling]") == ""


def test_the_llama_cpp_preset_redraws(page):
    page.select_option("#presets", "engines:llama.cpp")
    assert order(settle(page))[-2:] == ["temperature", "redraw"] and page.input_value("#top_k-value") == "40"
    formula = click(page, "#funnel button:has-text('redraw')").inner_text("#stage-text")
    assert re.search(r"For s: 0% \+ 100% × (4\d\.\d%) = \1", formula)
    page.select_option("#presets", "engines:transformers")
    assert order(settle(page)) == list(DEFAULT_ORDER)
    assert Sampling.read(exported(page)["sampling"]) == Sampling(top_k=50)


def test_the_first_click_after_a_preset_is_not_lost(visit, toy_server):
    page = choose(visit(toy_server.url, 1280, 720), "yes-no")
    page.select_option("#presets", "engines:llama.cpp")
    box = settle(page).locator("#mask-on").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=100)
    assert not settle(page).is_checked("#mask-on")
