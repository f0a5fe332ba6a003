"""The tree, and what is in view at each size of screen."""

import pytest
from driving import OVERLAPS, choose, chromium_only, click, node, reply, settle, slide, tab
from playwright.sync_api import expect

# Wholly inside the window, with nothing over its corners.
IN_VIEW = """(element) => {
    const box = element.getBoundingClientRect();
    const corners = [[box.left + 4, box.top + 4], [box.right - 4, box.bottom - 4]];
    return box.height > 0 && corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
}"""
CLIPPED = """() => [...document.querySelectorAll("#dp table")].filter((table) => {
    const card = table.closest(".card").getBoundingClientRect(), box = table.getBoundingClientRect();
    return box.width && (box.right > card.right || box.bottom > card.bottom);
}).map((table) => table.closest("[id]").id)"""


def out_of_view(page, *selectors):
    return [selector for selector in selectors if not page.locator(selector).first.evaluate(IN_VIEW)]


def covered(page):
    return float(page.inner_text(".cover b >> nth=1").rstrip("%"))


@pytest.mark.parametrize(
    ("size", "examples"), [((1280, 720), ("storm-log", "japanese", "flat", "order")), ((1366, 768), ("storm-log",))]
)
def test_the_reply_caption_tree_and_chart_share_the_first_screen(visit, server, size, examples):
    page = visit(server.url, *size)
    for example in examples:
        choose(page, example)
        for _ in ("plain", "presenting"):
            assert out_of_view(page, "#reply", "#caption", "#viewport", "#chart", "#tree .here.shown rect") == []
            assert page.evaluate(OVERLAPS, "#tree text") == page.evaluate(CLIPPED) == []
            click(page, "#present")


def test_what_a_click_explains_is_beside_it(visit, server):
    page = visit(server.url, 1280, 720)
    for target in (node(page, "cl").locator("rect"), page.locator(".chart-row.removed").nth(1)):
        target.click(force=True)
        note, clicked = settle(page).locator("#selection").bounding_box(), target.bounding_box()
        gap = max(note["y"] - clicked["y"] - clicked["height"], clicked["y"] - note["y"] - note["height"])
        assert 0 <= gap < 20 and note["x"] < clicked["x"] + clicked["width"] <= note["x"] + note["width"] + 5
        assert out_of_view(page, "#selection") == []
        page.keyboard.press("Escape")
        assert not settle(page).is_visible("#selection")


def test_the_flat_example_opens_where_it_is_flat_and_top_p_prunes_its_grown_tree(page):
    assert "token 1 of" in choose(page, "flat").inner_text("#status")
    once = covered(click(page, "#grow"))
    twice = covered(click(page, "#grow"))
    assert once < twice and page.locator("#tree .node.pruned").count() == 0
    assert covered(slide(page, "top_p", 0.35)) > twice and page.locator("#tree .node.pruned").count() > 3
    assert covered(slide(slide(page, "top_p", 1), "temperature", 2)) < once
    assert page.get_attribute("#explore", "data-passes") == "0"
    assert covered(slide(page, "temperature", 0)) == 100 and "✕ greedy" in page.text_content("#tree")
    assert set(page.locator("#tree .share").all_text_contents()) == {"100%"}


def test_a_tree_of_200_nodes_is_legible_and_can_be_panned_and_fitted(visit, toy_server):
    page = choose(visit(toy_server.url, 1280, 720), "flat")
    for _ in range(7):
        click(page, "#grow")
    assert page.locator("#tree .node[role=button]").count() > 200 and page.evaluate(OVERLAPS, "#tree text") == []
    assert page.locator("#tree .node text").first.bounding_box()["height"] >= 13
    box, start = (page.locator(part).first.bounding_box() for part in ("#viewport", "#tree .root"))
    assert box["y"] <= start["y"] < box["y"] + 40
    page.mouse.move(start["x"] + 10, box["y"] + 250)
    page.mouse.down()
    page.mouse.move(start["x"] + 10, box["y"] + 50, steps=4)
    page.mouse.up()
    assert page.locator("#viewport").evaluate("(window) => window.scrollTop") > 100 and not settle(page).is_visible(
        "#selection"
    )
    assert click(page, "#zoom-fit").locator("#tree svg").bounding_box()["height"] <= box["height"]


def test_zooming_out_leads_to_the_whole_reply_and_its_branches(toy_page):
    page = choose(toy_page, "flat")
    first = reply(page)
    for position in (8, 2):
        click(slide(page, "scrubber", position), ".chart-row:not(.chosen):has(.ban button) th button")
    click(click(page, "#zoom-fit"), "#zoom-out")
    assert page.locator("#map .segment").count() == 5 and not page.is_visible("#tree")
    click(page, "#map .segment.tried text:has-text('red·the')")
    assert reply(page) == first and page.is_visible("#tree")


def test_on_a_phone(visit, server):
    page = visit(server.url, 390, 700, color_scheme="dark")
    assert out_of_view(click(page, "#sheet-prompt"), "#prompt") == []
    click(choose(page, "flat"), "#sheet-sliders")
    assert out_of_view(slide(page, "top_p", 0.3), "#top_p", "#chart") == [] and "✕ top-p" in page.inner_text("#chart")
    click(page, "#sheet-sliders")
    for example in ("japanese", "beam", "best-of", "seam"):
        assert choose(page, example).evaluate(CLIPPED) == page.evaluate(OVERLAPS, "#tree text") == []
    assert tab(page, "lab").evaluate(CLIPPED) == [] and page.evaluate("document.documentElement.scrollWidth") <= 390
    click(click(tab(page, "lessons"), "#lesson-list button:has(b:text-is('4'))"), "#lesson-next")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert out_of_view(page, "#lesson-text", "#lesson-next") == []


def test_charts_follow_the_window(toy_page):
    page = click(tab(toy_page, "compare"), "#run-sweep")
    for width in (390, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "(chart) => chart.layout.width === chart.clientWidth", arg=page.query_selector("#sweep-chart")
        )
        assert settle(page).evaluate("document.documentElement.scrollWidth") <= width


@chromium_only
def test_the_editor_numbers_its_lines_and_scrolls_to_its_error(toy_page):
    page = toy_page
    rules = [f'rule{n}: "a line so long that it has to wrap in the editor"' for n in range(200)]
    page.fill("#source", "\n".join(["start: rule0", *rules[:120], "broken: missing", *rules[120:]]))
    expect(page.locator("[data-error=constraint]")).to_contain_text("Line 122")
    fault, line, editor = (page.locator(s).bounding_box() for s in ("mark.fault", "[data-line='122']", "#source"))
    assert editor["y"] < fault["y"] < editor["y"] + editor["height"] - fault["height"]
    assert abs(line["y"] - fault["y"]) < 4
