"""A result's HTML, put into a page as a notebook puts it."""

import pytest
from playwright.sync_api import expect
from toy import ToyModel


@pytest.mark.parametrize(("text_colour", "theme"), [("#111", ""), ("#eee", "dark")])
def test_a_replay_takes_the_notebooks_theme_and_its_own_height(browser, text_colour, theme):
    trace = ToyModel(["<b>x", "</script>", "$a$"]).run(path=[0, 1, 2] * 40, max_tokens=120)
    with browser.new_page() as page:
        page.set_content(f"<body style='color:{text_colour}'>")
        page.evaluate("html => { document.body.innerHTML = html; }", trace._repr_html_())
        frame = page.frame_locator("iframe")
        expect(frame.locator("#status")).to_have_text("token 1 of 120")
        expect(page.locator("iframe")).not_to_have_css("height", "720px")
        body = frame.locator("body")
        assert body.evaluate("body => body.className") == theme
        assert frame.locator("#reply").bounding_box()["height"] < 200
        frame.locator("#reply button").nth(100).click()
        frame.locator("#step").click()
        expect(frame.locator("#status")).to_have_text("token 102 of 120")
        expect(frame.locator(".chart-row.chosen th")).to_have_text("$a$")
        assert frame.locator("button").count() == 120 + 2  # the tokens, Back and Step
        assert frame.locator("#reply button").all_inner_texts()[:2] == ["<b>x", "</script>"]
