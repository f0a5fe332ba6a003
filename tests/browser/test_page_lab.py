"""The Trap lab, in Chromium, on the real model."""

import json

from driving import OVERLAPS, choose, click, reply, settle
from gradio_client import Client
from playwright.sync_api import expect


def test_measuring_remedies_and_the_race(page):
    click(page, "text=Measure the bias")
    assert all(part in page.inner_text("#bias-headline") for part in ("sunny", "48.1%", "21.4%"))
    assert page.inner_text("#bias-summary").startswith("Exact: all 145")
    assert page.locator("#deciding td:first-child").all_text_contents() == ["s", "cloud", "cl", "c", "sun", "su"]
    assert page.locator("#letters .node.masked").first.get_attribute("aria-label").startswith("t:")
    assert page.evaluate(OVERLAPS, "#letters text, #bias-bars text") == []

    assert "gives sunny 48.1%" in click(page, "#group-fields button:text-is('tag')").inner_text("#bias-headline")
    assert page.input_value("#group-by") == "tag" and page.locator("#closed-fields tbody tr").count() == 2
    fixes = {name: f"#remedy-fixes tr:has(td :text-is('{name}'))" for name in ("Lookahead", "Add the missing option")}
    click(page, "#try-fixes")
    assert ["cloudy" in page.inner_text(row) for row in fixes.values()] == [True, False]
    beam = click(page, "text=Try beam search").inner_text("#remedy-beam")
    assert "the reply is cloudy (true share 78.6%). Greedy gives sunny (true share 21.4%)." in beam

    click(page, "text=Try the corrections")
    table = page.inner_text("#race-table")
    assert "Hopeless" in table and "Training took" in table and page.locator("#race-table tbody tr").count() == 8
    expect(page.locator("#race-chart")).to_contain_text("SHIM, training included")
    assert "upper bound on gamma" in page.inner_text("#watch")
    assert "particles" in click(page, "[name=watch][value=smc]").inner_text("#watch")

    page.select_option("#end-token", "left out")
    page.fill("#race-samples", "1")
    truth = click(page, "#race").locator("#race-table tbody tr").first.inner_text()
    share = page.inner_text("#bias-headline").partition("its share is ")[2].partition("%")[0]
    assert "The end token is left out" in page.inner_text("#bias-summary") and share != "21.4" and f"{share}%" in truth

    assert reply(click(page, fixes["Add the missing option"] + " button")).endswith('"stormy"}⟨end⟩')


def test_the_finder_finds_the_delayed_trap(page):
    click(choose(page, "delayed"), "#tabs [value=lab]")
    assert "The mask bends" in page.inner_text("#bias-headline")
    assert "Delayed trap" in click(page, "#scan").inner_text("#findings tbody tr")
    assert "Kingdom" in click(page, "text=Measure here").inner_text("#bias-headline")


def test_long_work_can_be_stopped(page):
    click(page, "#start").click("#tabs [value=lab]")
    expect(page.locator("#measure-job")).to_contain_text("Searching")
    click(page, "#measure-job button")
    assert page.inner_text("#measure-job") == "Stopped." and not page.is_visible("#bias-results")


def test_a_corrector_is_trained_downloaded_uploaded_and_shown(page, visit, server, tmp_path):
    click(choose(page, "seam"), "#tabs [value=lab]")
    page.select_option("#labels", "parsed")
    assert "nothing to learn" in click(page, "#train").inner_text("#train-job")
    page.select_option("#labels", "kept_mass")
    assert "An MLP corrector" in click(page, "#train").inner_text("#corrector-about")
    with page.expect_download() as download:
        page.click("#download-corrector")
    download.value.save_as(tmp_path / "corrector.json")
    assert json.loads((tmp_path / "corrector.json").read_text())["version"] == 1

    click(click(page, "#use-corrector"), "#tabs [value=lab]")
    assert "With the corrector, no clear bias is left" in click(page, "#measure").inner_text("#bias-headline")

    other = choose(visit(server.url), "seam")
    other.set_input_files("#corrector-file", tmp_path / "corrector.json")
    expect(other.locator("#chart-card")).to_have_class("card with-gamma")
    rows = {t: f'.chart-row:has([aria-label^="{t}:"]) .gamma' for t in ("storm", "s", "sun")}
    gamma = {t: settle(other).inner_text(row) for t, row in rows.items()}
    assert gamma["storm"] == "0%" and gamma["s"].startswith("1 in ") and gamma["sun"].endswith("%")
    assert "another constraint" in choose(other, "yes-no").text_content("#corrector-about")


def test_the_route(server, traps):
    report = Client(server.url, verbose=False).predict(
        traps["seam"]["scenario"], ["cars"], 50, api_name="/measure_bias"
    )
    assert report["exact"] and report["methods"]["cars"]["samples"] == 50
