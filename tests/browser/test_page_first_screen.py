"""A newcomer's first minutes: the folded page, the tour, and the keyboard and finger that drive it."""

from driving import OVERLAPS, choose, click, link, reply, settle, slide

SLIDERS = ["#temperature", "#top_p", "#min_p", "#typical_p"]
OUT_OF_VIEW = """(selectors) => selectors.filter((selector) => {
    const element = document.querySelector(selector), box = element.getBoundingClientRect();
    const isOnTop = (y) => element.contains(document.elementFromPoint(box.left + box.width / 2, y));
    return !isOnTop(box.top + 3) || !isOnTop(box.bottom - 3);
})"""
CONTROLS = """() => [...document.querySelectorAll("#dp :is(button, input, select, textarea, summary, [role=button])")]
    .filter((one) => one.checkVisibility() && one.getBoundingClientRect().bottom <= innerHeight)
    .filter((one) => !one.matches(".token, .node, .chart-row > th *")).length"""


def test_the_first_screen_and_its_tour(visit, server):
    page = visit(server.url, 1280, 720, folded=True)
    in_view = ["#prompt", "#source", "#mask-on", *SLIDERS, "#reply", "#tree-card", "#chart-card"]
    assert page.evaluate(OUT_OF_VIEW, in_view) == [] and page.evaluate(CONTROLS) <= 27
    assert "\\" not in page.input_value("#source") and not page.is_visible("#strategy")

    page.set_viewport_size({"width": 1265, "height": 720})  # as beside a scroll bar
    top = page.locator("#top_p").bounding_box()["y"]
    assert slide(page, "top_p", 0.5).locator("#top_p").bounding_box()["y"] == top
    assert page.evaluate(OUT_OF_VIEW, ["#warm"]) == []

    click(page, "#take-tour")
    assert "Grammar trap" in page.inner_text("#caption") and reply(page).endswith('"sunny"}⟨end⟩')
    page.keyboard.press("Enter")
    assert not settle(page).is_checked("#mask-on") and '"tag": "stormy"' in reply(page)
    click(page, "#tour-next").reload()
    assert "step 3 of 4" in settle(page).inner_text("#tour") and page.input_value("#temperature") == "1.5"
    own, heated = (float(text.strip(" %")) for text in page.locator("#chart .others:visible td").all_inner_texts()[:2])
    assert heated > 3 * own
    assert "all removed" in click(page, "#tour-next").inner_text("#chart")
    assert page.evaluate(OUT_OF_VIEW, in_view) == []
    assert "Lesson 1" in click(page, "#tour-next").inner_text("#lesson") and not page.is_visible("#tour")

    click(click(click(page, "#lesson-close"), "#take-tour"), "#more-controls")
    page.goto(link(page))
    page.wait_for_selector("#tour", state="hidden")
    assert page.is_visible("#strategy") and "Grammar trap" in settle(page).inner_text("#caption")

    click(choose(page, "flat"), "#grow")
    assert page.locator("#tree .node").count() > 30 and page.evaluate(OVERLAPS, "#tree text") == []
    assert page.evaluate(OUT_OF_VIEW, ["#tree svg"]) == []
    assert page.eval_on_selector("#tree svg", "(svg) => svg.clientWidth / svg.viewBox.baseVal.width") >= 0.95


def test_what_is_in_use_unfolds_and_a_finger_reorders_stages(visit, toy_server):
    page = visit(toy_server.url, 390, 844, folded=True, has_touch=True)
    click(page, "#sheet-sliders")
    assert not page.is_visible("#greedy-offer") and not page.is_visible("#top_k")
    click(slide(page, "top_p", 0.5), "#warm")
    assert page.input_value("#temperature") == "1" and not page.is_visible("#greedy-offer")

    slide(click(page, "#more-controls"), "top_k", 5)
    start, end = (page.locator(f"[data-stage={name}] .grip").bounding_box() for name in ("temperature", "min_p"))
    touch = page.context.new_cdp_session(page)
    for kind, y in [("touchStart", start["y"] + 12), *(("touchMove", end["y"] + by) for by in (-30, 0, 20))]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": start["x"] + 8, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    shown = (
        click(page, "#more-controls")
        .locator("#chain > li:visible")
        .evaluate_all("(all) => all.map((li) => li.dataset.stage)")
    )
    assert shown == ["penalties", "mask", "top_k", "top_p", "min_p", "temperature", "typical"]


def test_presenting_by_keyboard_keeps_the_focus_and_r_always_reveals(toy_page):
    page = click(click(choose(toy_page, "flat"), "#present"), "#guess")
    for focused in ("#reveal", "#scrubber", "#back", "#viewport"):
        page.click("#step")
        settle(page).focus(focused)
        assert page.is_visible("#reveal")
        page.keyboard.press("r")
        assert not settle(page).is_visible("#reveal") and page.evaluate("document.activeElement.id")
    slide(click(page, "#guess"), "scrubber", 9).focus("#step")
    for _ in range(5):
        settle(page).keyboard.press("Enter")
    assert "token 12 of 12" in settle(page).inner_text("#status")
    page.keyboard.press("ArrowLeft")
    assert settle(page).evaluate("document.activeElement.id") == "step"
    page.focus("#play")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert settle(page).evaluate("document.activeElement.id") == "play"
