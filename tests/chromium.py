"""Find Chromium, or install it. With neither, fail: the browser tests are never skipped."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

# The headless shell comes first, since it opens a page sooner.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "chrome")
# With that hinting, the shell lays text out as the full browser does.
FLAGS = ["--disable-background-networking", "--font-render-hinting=slight"]


def find():
    found = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if found:
        return found
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
    return own if Path(own).exists() else None


def find_or_install():
    if not find() and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run("apt-get update -qq && apt-get install -y -qq chromium", shell=True)
        subprocess.run("apt-get install -y -qq chromium-headless-shell", shell=True)
    if not find():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"])
    return find() or sys.exit("Chromium could not be installed. Install it, or set CHROMIUM to its path.")


if __name__ == "__main__":
    print(f"Chromium: {find_or_install()}")
