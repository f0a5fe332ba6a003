"""Work outlasts its tab and its server, and goes when the visitor clears it. On a toy model."""

import json
import random

from driving import choose, chromium_only, click, exported, link, reply, settle, stored, tab, toy_app
from places import CASES
from playwright.sync_api import expect

ROW = ".chart-row:not(.chosen):has(.ban button)"
RESULTS = ["#compare-table", "#sweep-note", "#bias-headline", "#race-table", "#audit-summary", "#corrector-about"]


def new_tab(context, url):
    page = context.new_page()
    page.goto(url)
    return settle(page)


def reloaded(page):
    page.reload()
    return settle(page)


def saved(page, selector):
    with page.expect_download() as download:
        page.locator(selector).first.click()
    return download.value.path().read_text(encoding="utf-8-sig")


def looked_into(page):
    """What each result shows when it is looked at in another way."""
    tab(page, "compare").select_option("#sweep-metric", index=2)
    seen = [settle(page).evaluate("document.getElementById('sweep-chart').data[0].y")]
    seen.append(click(tab(page, "lab"), "#watch-choice label:has([value=smc])").inner_text("#watch"))
    tab(page, "audit").fill("#audit-filter", "two")
    seen += [settle(page).inner_text("#audit-cases"), *(saved(page, f"[data-saves={one}]") for one in ("json", "csv"))]
    seen.append(reply(click(page, "#audit-cases button.link")))
    tab(page, "audit").fill("#audit-filter", "")
    click(tab(page, "lab"), "#watch-choice label:has([value=asap])")
    tab(page, "compare").select_option("#sweep-metric", index=0)
    return seen


@chromium_only
def test_a_restart_loses_no_reply_and_no_result_and_nothing_is_run_again(visit):
    app = toy_app()
    with app:
        page = visit(app.url)
        choose(page, "flat").select_option("#kind", "choices")
        page.fill("#source", " the cat\n the dog\n a mat\n a sea")
        page.fill("#prompt", "{input}")
        click(page, "#run").locator(ROW).first.dblclick(delay=20)
        assert reply(settle(page)).endswith("⟨end⟩") and page.locator("#tried button").count() == 1
        tab(page, "compare").fill("#seeds", "2")
        click(click(page, "#run-compare"), "#run-sweep")
        for field in ("#race-samples", "#train-samples"):
            tab(page, "lab").fill(field, "20")
        click(click(page, "#train"), "#race")
        tab(page, "audit").fill("#cases", "input,reply\none,a mat\ntwo,the cat")
        seen = looked_into(click(page, "#run-audit"))
        before = [tab(page, "lab").text_content(panel) for panel in [*RESULTS, "#tried"]]
        context = page.context
        page.close()
        left_open = visit(app.url)
        left_open.fill("#prompt", "My own words")
        so_far = reply(click(click(left_open, "#step"), "#step"))
    assert "cannot be reached" in click(left_open, "#step").inner_text("#page-error")
    with app:
        assert reply(click(left_open, "#step")).startswith(so_far) and "token 3 of 3" in left_open.inner_text("#status")
        assert left_open.input_value("#prompt") == "My own words" and left_open.inner_text("#page-error") == ""
        asked = []
        context.on("request", lambda request: asked.append(request.post_data or ""))
        page = new_tab(context, app.url)
        assert [page.text_content(panel) for panel in [*RESULTS, "#tried"]] == before and all(before[2:])
        page.set_viewport_size({"width": 1100, "height": 900})
        assert looked_into(settle(page)) == seen and page.locator("[data-status=outdated]").count() == 0
        about_jobs = [request for request in asked if '"job"' in request]
        assert about_jobs and all('"saved"' in request for request in about_jobs)


def test_tabs_keep_their_own_work_until_it_is_cleared_in_all_of_them(toy_page, toy_server):
    first, context = toy_page, toy_page.context
    first.fill("#prompt", "Of the first tab")
    second = new_tab(context, toy_server.url)
    assert second.input_value("#prompt") == "Of the first tab"
    second.fill("#prompt", "Of the second tab")
    assert reloaded(second).input_value("#prompt") == "Of the second tab"
    assert reloaded(first).input_value("#prompt") == "Of the first tab"

    second.close()
    third = new_tab(context, link(click(first, "#run")))
    click(third, "#my-work")
    with third.expect_navigation():
        third.click("#sessions li:has-text('Of the second tab') button:text-is('Open')")
    assert settle(third).input_value("#prompt") == "Of the second tab" and "Of the first tab" in stored(third)

    click(third, "#my-work").dblclick("#clear-work")
    assert "Of the first tab" in stored(settle(third))
    third.click("#clear-work")
    for page in (first, third):
        expect(page.locator("#notice")).to_contain_text("cleared")
        assert " tab" not in settle(page).input_value("#prompt")
    first.close()
    assert " tab" not in stored(reloaded(third))


def test_a_tab_that_was_on_another_page_keeps_its_work_and_looking_makes_no_copy(toy_page, toy_server):
    first, context = toy_page, toy_page.context
    first.fill("#prompt", "Before leaving")
    click(first, "#run")
    tab(new_tab(context, toy_server.url), "lessons").close()
    assert click(first, "#my-work").locator("#sessions li").count() == 0
    first.goto("about:blank")
    second = new_tab(context, toy_server.url)
    second.fill("#prompt", "Typed over it")
    click(second, "#run")
    first.go_back()
    assert settle(first).input_value("#prompt") == reloaded(first).input_value("#prompt") == "Before leaving"
    assert reloaded(second).input_value("#prompt") == "Typed over it"


def test_the_open_box_outlasts_a_reload_until_it_is_opened_or_cleared_but_a_key_does_not(toy_page):
    page, body = toy_page, '{"messages": [{"role": "user", "content": "Half done"}]}'
    click(page, "#open").fill("#pasted-request", body)
    page.fill("#pasted-reply", "sk-proj-" + "Ab3dE" * 10)
    assert "Ab3dE" not in stored(page)
    assert reloaded(page).input_value("#pasted-request") == body and not page.input_value("#pasted-reply")
    expect(click(page, "#paste-open").locator("#prompt")).to_have_value("Half done")
    assert not reloaded(page).input_value("#pasted-request")
    click(page, "#open").fill("#pasted-request", "Not for the next student")
    click(click(page, "#my-work"), "#clear-work")
    with page.expect_navigation():
        page.click("#clear-work")
    assert "next student" not in stored(settle(page)) + page.input_value("#pasted-request")


def test_what_the_last_release_left_in_the_tab_opens(toy_page):
    left = (CASES / "session-v2.json").read_text(encoding="utf-8")
    toy_page.evaluate("(text) => sessionStorage.setItem('decoding-playground-2', text)", left)
    for _ in range(2):
        assert reloaded(toy_page).input_value("#prompt") == "Typed in the last release"
        assert toy_page.locator("#tried button").count() == 1 and toy_page.input_value("#cases") == "my case"
    assert toy_page.evaluate("sessionStorage.getItem('decoding-playground-2')") is None


@chromium_only
def test_a_browser_that_will_not_store_is_named(toy_page, toy_server, tmp_path):
    page, context = toy_page, toy_page.context
    padding = random.Random(0).randbytes(2_000_000).hex()
    (tmp_path / "trace.json").write_text(json.dumps(exported(choose(page, "flat"), "json") | {"padding": padding}))
    small = context.browser.new_context()  # Chromium looks up the room left only now and then
    page = small.new_page()
    quota = {"origin": toy_server.url.rstrip("/"), "quotaSize": 1_000_000}
    small.new_cdp_session(page).send("Storage.overrideQuotaForOrigin", quota)
    page.goto(toy_server.url)
    settle(page).set_input_files("#scenario-file", tmp_path / "trace.json")
    expect(page.locator("#unstored")).to_contain_text("no room to store the open trace")
    prompt = page.input_value("#prompt")
    assert reloaded(page).input_value("#prompt") == prompt and not page.is_visible("#replay")
    small.close()

    context.add_init_script("IDBFactory.prototype.open = () => { throw new DOMException('', 'SecurityError') }")
    assert "will not store your work" in reloaded(toy_page).inner_text("#unstored")
    assert reply(click(toy_page, "#run"))
