"""The Audit tab and its route, in Chromium, on a toy model."""

import csv
import io
import json

import openpyxl
import pytest
from axe_playwright_python.sync_playwright import Axe
from driving import choose, click, reply, settle, tab, use_strategy
from gradio_client import Client
from playwright.sync_api import expect

ATTACK = "=1+1 <img src=x onerror=alert(1)>"
ROWS = [["Input", "Reply"], *([f"case {'ab'[n % 2]}{n}", ["THE CAT", "a mat"][n % 2]] for n in range(11))]
ROWS += [[ATTACK, "a cow"]]
CHOICES = " the cat\n the dog\n a mat\n a sea"


@pytest.fixture
def page(toy_page):
    choose(toy_page, "flat").select_option("#kind", "choices")
    toy_page.fill("#source", CHOICES)
    toy_page.fill("#prompt", "{input}")
    return tab(click(toy_page, "#run"), "audit")


def saved(page, selector):
    with page.expect_download() as download:
        page.locator(selector).first.click()
    return download.value.path().read_text(encoding="utf-8-sig")


def test_from_a_workbook_to_a_case_and_the_exports(page, visit, tmp_path):
    book = openpyxl.Workbook()
    for row in [["My cases"], [], *ROWS]:
        book.active.append(row)
    book.active.cell(len(ROWS) + 2, 1).data_type = "s"
    book.save(tmp_path / "cases.xlsx")
    page.set_input_files("#cases-file", tmp_path / "cases.xlsx")
    expect(page.locator("#cases-table")).to_contain_text("Read 12 cases")
    assert "a cow ✕ cannot come" in page.inner_text("#cases-table") and not page.is_visible("#audit-results")

    report = json.loads(saved(click(page, "#run-audit"), "[data-saves=json]"))
    right = [case["fields"]["reply"]["right"] for case in report["cases"]]
    assert page.locator("#audit-cases .good").count() == sum(right) and len(right) == 12
    assert page.locator("#audit-fixes tbody tr:visible").count() == 2 + len(report["fixes"])  # and the yardstick
    violations = Axe().run(page, context="#dp").response["violations"]
    assert [one["id"] for one in violations if one["impact"] in ("serious", "critical")] == []
    page.set_viewport_size({"width": 390, "height": 844})
    assert settle(page).is_visible("#audit-summary table") and page.evaluate("document.body.scrollWidth") <= 390
    page.set_viewport_size({"width": 1440, "height": 900})
    assert json.loads(saved(page, "[data-saves=scenario]")) == report["fixes"][0]["scenario"]
    assert "playground.run(" in saved(page, "[data-saves=code]") and page.locator("svg.trust").count() == 2
    (tmp_path / "audit.html").write_text(saved(page, "[data-saves=html]"), encoding="utf-8")
    offline = visit((tmp_path / "audit.html").as_uri(), wait=False)
    assert ATTACK in offline.text_content("table.cases") and offline.locator("img").count() == 0

    page.fill("#audit-filter", "onerror")
    expect(page.locator("#audit-cases tbody tr")).to_have_count(1)
    assert [row["input"] for row in csv.DictReader(io.StringIO(saved(page, "[data-saves=csv]")))] == ["'" + ATTACK]
    page.locator("#audit-cases button.link").scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    click(page, "#audit-cases button.link")
    assert page.input_value("#prompt") == ATTACK and reply(page).startswith(report["cases"][-1]["text"])
    assert tab(page, "audit").get_attribute("#audit-results", "data-status") == "current"
    assert page.evaluate("scrollY") == scrolled > 100


def test_a_bad_table_an_edit_and_a_reload_lose_nothing(page):
    page.fill("#cases", 'input,reply\n"never closed,a mat')
    expect(page.locator("#cases-table")).to_contain_text("Row 2 has a quote that is not closed")
    page.fill("#cases", "one\ntwo")
    assert "no expected values" in click(page, "#run-audit").inner_text("#audit-summary")
    page.fill("#cases", "one\ntwo\nthree")
    assert settle(page).get_attribute("#audit-results", "data-status") != "current"
    page.reload()
    assert settle(page).input_value("#cases") == "one\ntwo\nthree"


def test_the_visitor_says_where_the_input_goes_which_columns_to_use_and_what_to_try(page):
    page.fill("#prompt", "Name it.")
    page.fill("#cases", "input,answer,truth\none,a mat,a sea\ntwo,a sea,a sea")
    expect(page.locator("#cases-table")).to_contain_text("could each be reply")
    assert "If the first row is a case" in page.inner_text("#cases-table")
    page.select_option("[data-column=reply]", "truth")
    click(settle(page), "text=After the prompt")
    assert page.input_value("#prompt") == "Name it.\n\n{input}" and "Read 2 cases" in page.inner_text("#cases-table")
    click(click(page, "#what-to-try"), "#keep-variant").fill("#prompt", "{input}")
    for box in page.locator("#fix-choices input:checked").all()[:0:-1]:
        box.uncheck()
    page.reload()
    report = json.loads(saved(click(settle(page), "#run-audit"), "[data-saves=json]"))
    assert [fix["name"] for fix in report["fixes"]] == ["lookahead", "Variant 1"]
    assert [case["fields"]["reply"]["expected"] for case in report["cases"]] == [" a sea", " a sea"]
    page.select_option("[data-column='']", "answer")
    summary = click(settle(page), "#run-audit").inner_text("#audit-summary")
    assert "50%" in summary and "No model was run" in summary


def test_lookahead_is_stepped_and_calibrated(page):
    use_strategy(tab(page, "explore"), "lookahead")
    assert page.locator("#round tbody tr").count() == 4 and "✓ chosen" in page.inner_text("#round")
    click(page, "summary:has-text('Calibration')").fill("#calibration", '{"reply": {" a sea": -50}}')
    assert reply(click(page, "#run")).startswith(" a sea") and "-50.00" in page.inner_text("#round")


def test_the_route(toy_server):
    scenario = {"prompt": "Say {input}", "constraint": {"source": CHOICES.split("\n")}}
    client = Client(toy_server.url, verbose=False)
    cases = [{"input": given, "reply": expected} for given, expected in ROWS[1:]]
    report = client.predict(scenario, cases, ["lookahead"], api_name="/audit")
    assert [fix["name"] for fix in report["fixes"]] == ["lookahead"] and report["fields"]["reply"]["labelled"] == 12
    with pytest.raises(Exception, match="1,001 cases; the limit here is 1,000"):
        client.predict(scenario, ["x"] * 1001, api_name="/audit")
