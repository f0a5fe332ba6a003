"""What the page explains about a constraint."""

from driving import choose, click, reply, settle
from playwright.sync_api import expect


def test_the_open_terminal_is_lit_and_the_reply_is_parsed(page):
    assert page.inner_text("#expects") == "Inside start › tag › SKY. Next: c or s."
    assert page.locator("#lit .open").all_text_contents() == ['SKY: "sunny" | "cloudy"']
    assert "SKY sunny" in click(page, "#parse summary").inner_text("#parse")
    click(page, "#reply .token:has-text('brewing')")
    assert page.locator("#lit .open").last.inner_text().startswith("TEXT")


def test_would_this_be_accepted(toy_page):
    page = toy_page
    click(page, "#try-box summary")
    page.fill("#try-text", '{"desc": "Wet", "tag": "stormy"}')
    expect(page.locator("#try-result")).to_contain_text("Rejected at character 26")
    assert page.inner_text("#try-result mark") == "t"
    page.fill("#try-text", '{"desc": "Wet", "tag": "sunny"}')
    expect(page.locator("#try-result")).to_have_text("✓ Accepted.")


def test_uploading_and_larks_default_lexer(toy_page, tmp_path):
    page = toy_page
    source = '```\r\nstart: WORD "s"\r\nWORD: /dogs?/\r\n```'
    (tmp_path / "plural.lark").write_text(source, encoding="utf-16", newline="")
    page.select_option("#kind", "regex")
    page.set_input_files("#source-file", tmp_path / "plural.lark")
    expect(page.locator("#kind")).to_have_value("lark")
    click(page, "#prefill-box summary").fill("#prefill", "dogs")
    click(click(page, "#step"), '#chart [aria-label^="⟨end⟩"]')
    assert reply(page) == "dogs⟨end⟩"
    expect(page.locator("#parse")).to_contain_text("default lexer would reject")


def test_the_ways_masks_go_wrong(page):
    assert "no valid token in the vocabulary" in choose(page, "no-token").inner_text("#caption")
    assert "stuck in a run of digits" in choose(page, "endless").inner_text("#caption")
    assert "stuck in whitespace" in choose(page, "whitespace").inner_text("#caption")


def test_a_cut_off_reply_is_called_invalid(toy_page):
    page = toy_page
    click(page, "#more summary").fill("#max_tokens", "9")
    assert "Cut off, and so invalid" in click(page, "#run").inner_text("#caption")


def test_jump_forward_reports_its_saving_and_its_effect(page):
    page.check("[data-field='sample.jump_forward']")
    report = settle(page).inner_text("#jump-report")
    assert f"saved {page.locator('#reply .jumped').count()} of" in report and 'is {" here and { without it' in report


def test_the_options_go_into_the_prompt_and_out_again(page):
    prompt = page.input_value("#prompt")
    click(page, "text=Put the options in the prompt")
    assert page.input_value("#prompt") == '"tag" must be "cloudy" or "sunny".\n' + prompt
    kept_now = page.inner_text("#funnel .mask").split("· ")[1]
    assert f"kept 1.4% of the model's probability before and keeps {kept_now} now" in page.inner_text("#prompt-report")
    assert click(page, "#prompt-report button").input_value("#prompt") == prompt
    assert "SKY:" in click(page, "text=Put the constraint in the prompt").input_value("#prompt")


def test_a_schemas_warnings_and_narrowing_are_shown(toy_page):
    page = toy_page
    page.select_option("#kind", "json_schema")
    page.fill("#source", '{"properties": {"a": {"tpye": "null"}}}')
    expect(page.locator("#remarks")).to_contain_text("Did you mean 'type'?")
    expect(page.locator("#remarks")).to_contain_text("schema's order")
