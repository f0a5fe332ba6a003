"""Record the README's pictures from the real app: `python docs/record.py`."""

import io
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "tests"))
import chromium  # noqa: E402
from driving import Server, choose, click, node, settle, slide  # noqa: E402

path, frames = chromium.require(), []
with Server() as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=path, args=chromium.FLAGS)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(server.url)

    def keep(milliseconds):
        page.mouse.move(0, 0)
        page.evaluate("document.activeElement.blur()")
        frames.append((Image.open(io.BytesIO(settle(page).screenshot())).convert("RGB"), milliseconds))

    keep(3500)
    for position in (6, 12, 16, 21):
        click(page, f"#reply button >> nth={position}")
        keep(900)
    node(page, "storm").click()
    keep(3000)
    click(page, "text=Measure the bias")
    keep(4000)
    click(choose(click(page, "#tabs [value=explore]"), "flat"), "#grow")
    keep(2000)
    slide(page, "top_p", 0.35)
    keep(3000)

    page.set_viewport_size({"width": 1280, "height": 1400})
    click(page, "#tabs [value=audit]").click("#audit-example")
    page.wait_for_selector("#audit-summary :text('Recommended.')", timeout=600_000)
    settle(page).locator("#audit-results").evaluate("(results) => results.scrollIntoView()")
    box, fixes = (page.locator(part).bounding_box() for part in ("#audit-results", "#audit-fixes table >> nth=0"))
    page.screenshot(path=DOCS / "audit.png", clip=box | {"height": fixes["y"] + fixes["height"] - box["y"]})

images = [image.quantize(128, dither=Image.Dither.NONE) for image, _ in frames]
images[0].save(DOCS / "explore.gif", save_all=True, append_images=images[1:], duration=[ms for _, ms in frames], loop=0)
