"""Work is not lost, and no result stands as current under other inputs. On a toy model."""

import csv
import io
import json

import httpx
from driving import choose, chromium_only, click, enter, exported, link, reply, settle, slide, tab, use_strategy
from playwright.sync_api import expect


def status(page, panel):
    return page.locator(panel).evaluate("(panel) => panel.closest('[data-status]').dataset.status")


def constrained(page):
    choose(page, "flat").select_option("#kind", "choices")
    page.fill("#source", " the cat\n the dog\n a mat\n a sea")
    return click(page, "#run")


def pick_another(page):
    return click(page, ".chart-row:not(.chosen):has(.ban button) th button")


def test_a_link_and_a_reload_keep_the_lesson_and_every_tabs_settings(toy_page, visit):
    page = click(click(tab(toy_page, "lessons"), "#lesson-list button:has(b:text-is('3'))"), "#lesson-next")
    pick_another(click(page, "#lesson-next"))
    typed = {"lab": {"group-by": "/a/", "budget": "77", "train-samples": "9"}}
    typed["compare"] = {"seeds": "3", "answer": "/b/", "sweep-values": "1; 2", "passage": "Mine"}
    for name, fields in typed.items():
        tab(page, name)
        for field, text in fields.items():
            page.fill(f"#{field}", text)
    click(page, "#add-variant")
    other, before = visit(link(page)), (reply(page), page.inner_text("#lesson"), page.text_content("#tried"))
    page.reload()
    for opened in (settle(page), other):
        assert (reply(opened), opened.inner_text("#lesson"), opened.text_content("#tried")) == before
        assert "card 2" in before[1] and opened.locator(".variant:visible").count() == 3
        assert all(opened.input_value(f"#{k}") == text for fields in typed.values() for k, text in fields.items())


def test_explore_on_a_row_keeps_the_validator_and_does_not_say_you_picked(toy_page):
    page = choose(toy_page, "best-of")
    page.fill("#validator", "( [a-z]+)+")
    click(click(page, "#run"), "#round button:text-is('Explore')")
    assert page.locator("#reply .visitor").count() == 0 < page.locator("#reply .earlier").count()
    assert "You picked" not in page.inner_text("#caption")
    assert use_strategy(page, "best_of_n").input_value("#validator") == "( [a-z]+)+"


def test_pasted_questions_outlast_a_ready_comparison_and_variants_follow_an_example(toy_page):
    page = click(tab(toy_page, "compare"), "#questions-box summary")
    page.fill("#questions", "one => 1")
    comparisons = json.loads(page.get_attribute("#dp", "data-boot"))["comparisons"]
    name, ready = next((name, one) for name, one in comparisons.items() if one.get("questions"))
    page.select_option("#comparison", name)
    assert settle(page).input_value("#questions") == "one => 1"
    assert click(page, "#ready-questions").input_value("#questions") == ready["questions"]
    assert click(page, "#kept-questions button").input_value("#questions") == "one => 1"
    assert click(choose(page, "loop"), "#edit-B").input_value("#prompt").startswith("The cat sat")


def test_branches_outlast_a_typo_and_another_example_and_undo_takes_one_back(toy_page):
    page = choose(toy_page, "flat")
    first = reply(page)
    branched = reply(pick_another(page))
    page.locator("#prompt").press_sequentially("x")
    assert page.is_visible("#stale") and page.inner_text("#length-note") == "Max tokens 64"
    page.press("#prompt", "Backspace")
    assert not settle(page).is_visible("#stale") and page.inner_text("#length-note") == "Max tokens 12"
    assert reply(choose(choose(page, "seam"), "own-0")) == branched != first
    assert reply(click(page, "#tried button")) == first
    page.keyboard.press("Control+z")
    assert reply(settle(page)) == branched and reply(click(page, "#redo")) == first


@chromium_only
def test_an_exported_scenario_gives_the_reply_on_screen(toy_page, tmp_path):
    page = pick_another(click(click(constrained(toy_page), "#mask-on"), "#run"))
    shown, source = reply(page), page.input_value("#source")
    (tmp_path / "mine.json").write_text(json.dumps(exported(page)))
    choose(page, "peaky").set_input_files("#scenario-file", tmp_path / "mine.json")
    expect(page.locator("#source")).to_have_value(source)
    assert reply(settle(page)) == shown and not page.is_checked("#mask-on")


@chromium_only
def test_an_export_after_a_slider_does_not_say_that_a_removed_token_was_sampled(toy_page):
    page = slide(choose(toy_page, "flat"), "top_k", 1)
    steps = exported(page, "json")["steps"]
    ranks = [next(c["rank"] for c in step["candidates"] if c["token_id"] == step["token_id"]) for step in steps]
    assert [step["by"] for step in steps] == ["sampler" if rank == 1 else "earlier" for rank in ranks]
    assert max(ranks) > 1 and "earlier" in {
        cell for row in csv.reader(io.StringIO(exported(page, "csv"))) for cell in row
    }


@chromium_only
def test_with_a_trace_open_everything_acts_on_it(toy_page, visit, tmp_path):
    page = pick_another(constrained(toy_page))
    trace, shown = exported(page, "json"), reply(page)
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    choose(page, "peaky").set_input_files("#scenario-file", tmp_path / "trace.json")
    expect(page.locator("#replay")).to_be_visible()
    page.reload()
    assert settle(page).is_visible("#replay") and exported(page, "json") == trace
    assert reply(visit(link(page))) == shown and "cat" in tab(page, "lab").inner_text("#bias-results")
    assert click(tab(page, "explore"), "#replay-close").input_value("#example") == "peaky"


def test_results_are_marked_when_their_inputs_change_and_not_once_they_change_back(toy_page):
    page = tab(constrained(toy_page), "lab")
    page.fill("#race-samples", "20")
    click(page, "#race").fill("#budget", "500")
    assert status(page, "#race-table") == status(page, "#bias-headline") == "outdated"
    assert "Out of date" in page.inner_text("#race-job")
    page.fill("#budget", "1,200")
    assert status(page, "#race-table") == "current" and not page.is_visible("#race-job")

    tab(page, "compare").fill("#sweep-values", "0,5; 1,0")
    click(click(page, "#run-sweep"), "#run-compare")
    assert page.evaluate("document.getElementById('sweep-chart').data[0].x") == [0.5, 1]
    page.fill("#seeds", "2")
    assert status(page, "#sweep-chart") == status(page, "#compare-table") == "outdated"
    page.fill("#sweep-values", "0,5,1,0")
    assert "ambiguous" in click(page, "#run-sweep").inner_text("#sweep-job")


def test_the_trap_lab_measures_again_at_a_lessons_question(toy_page):
    page = tab(constrained(toy_page), "lab")
    earlier = page.inner_text("#bias-headline")
    page.fill("#budget", "30")
    click(tab(page, "lessons"), "#lesson-list button:has(b:text-is('10'))")
    while not page.is_visible("#lesson-form"):
        page.click("#lesson-next")
    tab(settle(page), "lab")
    assert status(page, "#bias-headline") == "current" and page.inner_text("#bias-headline") != earlier


@chromium_only
def test_a_busy_server_costs_a_job_nothing(toy_page):
    page, asked = tab(constrained(toy_page), "compare"), []

    def busy_at_first(route):
        asked.append(route.request.post_data_json["data"]["data"]["job"])
        if len(asked) > 1:
            return route.fallback()
        route.fulfill(json={"error": {"message": "Busy.", "kind": "busy"}})

    page.route("**/component_server/**", busy_at_first)
    page.click("#run-compare")
    expect(page.locator("#compare-job")).to_contain_text("Busy")
    assert settle(page).is_visible("#compare-table table") and len(asked) > 1 == len(set(asked))


@chromium_only
def test_numbers_are_read_as_meant(toy_page):
    page = enter(choose(toy_page, "flat"), "#top_k-value", "1,000")
    assert exported(page)["sampling"]["top_k"] == 1000
    assert "could mean 1250 or 1.25" in enter(page, "#temperature-value", "1,250").inner_text("[data-error=sampling]")
    assert page.is_visible("#stale") and status(page, "#chart") == "outdated"
    assert exported(enter(page, "#temperature-value", "0,7"))["sampling"]["temperature"] == 0.7
    assert click(page, "#reset").input_value("#top_k-value") == "off"


def test_a_short_draft_name_is_shown_in_its_menu(toy_page, tmp_path):
    scenario = {"prompt": "a", "strategy": {"kind": "speculative", "draft_model": "distilgpt2"}, "max_tokens": 3}
    (tmp_path / "draft.json").write_text(json.dumps(scenario))
    toy_page.set_input_files("#scenario-file", tmp_path / "draft.json")
    expect(toy_page.locator("[data-field='speculative.draft_model'] :checked")).to_have_text("distilgpt2")


def test_an_expired_sign_in_is_called_that_and_loses_nothing(visit, locked_server):
    def sign_in(page):
        """With no name."""
        page.fill("input[type=password]", "sésame")
        page.click("button:has-text('Login')")
        page.wait_for_selector("#dp")
        return settle(page)

    page = sign_in(visit(locked_server.url, wait=False))
    page.fill("#prompt", "Mine")
    page.context.clear_cookies()
    assert httpx.get(f"{locked_server.url}config").status_code == 401
    assert "sign-in has expired" in click(page, "#run").inner_text("#page-error")
    page.reload()
    assert sign_in(page).input_value("#prompt") == "Mine"


@chromium_only
def test_a_long_reply_is_sent_once_and_read_as_text(toy_page):
    page = click(choose(toy_page, "flat"), "#more summary")
    click(enter(page, "#max_tokens", "300"), "#run")
    click(page, "#back")  # sends the run's last slice, which on a fast machine is the whole reply
    sent = []
    page.on("request", lambda request: sent.append(len(request.post_data or "")))
    slide(click(page, "#back"), "top_p", 0.5)
    count = len(sent)
    slide(page, "top_p", 0.9)  # seen before
    assert len(sent) == count and max(sent) < 1500 and page.locator("#reply .token").count() < 100
    assert click(page, "#as-text").text_content("#plain-reply") == exported(page, "json")["text"]
