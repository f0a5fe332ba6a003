"""The strategy menu, the watermark's box and token healing, in Chromium."""

from driving import OVERLAPS, add_stage, choose, click, enter, exported, link, reply, settle, slide, use_strategy


def test_each_strategy_draws_its_picture_and_a_watermark_survives_a_link(toy_page, visit):
    page = choose(toy_page, "flat")
    for kind, setting, value, picture in [
        ("beam", "groups", "2", "#lattice .group1"),
        ("stochastic_beam", "width", "3", "#beam-candidates th:has-text('noise')"),
        ("best_first", "budget", "9", "#round .search .node.kept"),
        ("prompt_lookup", "ngram", "1", "#round .spans .match"),
    ]:
        enter(use_strategy(page, kind), f"[data-field='{kind}.{setting}']", value)
        assert page.locator(picture).first.is_visible() and page.evaluate(OVERLAPS, "#dp .lattice text") == []
        assert exported(page)["strategy"][setting] == int(value)
    use_strategy(page, "best_of_n").select_option("[data-field='best_of_n.score']", label="mbr")
    assert settle(page).locator("table.utilities .cell").count() == 64

    click(slide(add_stage(use_strategy(page, "sample"), "watermark"), "watermark_bias", 6), "#run")
    verdict = page.inner_text("#watermark p >> nth=0")
    assert click(page, "#edit-reply button").inner_text("#detected p >> nth=0") == verdict
    page.fill("#marked-text", "<b>the</b> sea")
    assert "Not enough evidence" in settle(page).inner_text("#detected") and "<b>" in "".join(
        page.locator("#detected .token").all_text_contents()
    )

    page.fill("#prompt", "the cat ")
    click(page, "#heal")
    assert (
        reply(page).startswith(" ") and page.is_visible("#healing table >> nth=1") and page.is_hidden("#prompt-space")
    )
    other = visit(link(page))
    assert reply(other) == reply(page) and other.is_checked("#token_healing")
    assert other.inner_text("#watermark-card") == page.inner_text("#watermark-card")
