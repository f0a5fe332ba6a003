"""A real server and a real browser."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import toy_server
from places import ROOT

# Playwright's driver for a stock Firefox sees no download or request body, cannot drag, and pastes key by key.
chromium_only = pytest.mark.skipif("FIREFOX" in os.environ, reason="the Firefox driver cannot do this")


# Gradio's loading animation outlives its element, and asks for 60 frames a second for as long as the page is open.
_STOP_GRADIOS_ANIMATION = """{
    const original = requestAnimationFrame;
    window.requestAnimationFrame = (callback) => (/\\/assets\\//.test(new Error().stack) ? 0 : original(callback));
}"""


# As one who presses "More controls" on arriving.
_UNFOLD = """new MutationObserver((_, observer) => {
    if (!document.querySelector("#playground")?.dataset.waiting) return;
    observer.disconnect();
    document.querySelector(".folded #more-header")?.click();
}).observe(document, { subtree: true, attributeFilter: ["data-waiting"] })"""


def new_context(browser, folded=False, **options):
    context = browser.new_context(**options)
    context.add_init_script(_STOP_GRADIOS_ANIMATION)
    if not folded:
        context.add_init_script(_UNFOLD)
    return context


class Server:
    def __init__(self, *arguments, command=(sys.executable, str(ROOT / "app.py")), cwd=None, env=None):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self.command, self.cwd = [*command, *arguments], cwd
        self.env = {**os.environ, "GRADIO_SERVER_PORT": str(self.port), **(env or {})}

    def start(self):
        return subprocess.Popen(self.command, cwd=self.cwd, env=self.env, stdout=self.log, stderr=self.log)

    def __enter__(self):
        self.log = tempfile.NamedTemporaryFile()
        self.process = self.start()
        for _ in range(6000):
            if self.process.poll() is not None:
                break
            try:
                urllib.request.urlopen(self.url, timeout=5).close()
                return self
            except OSError:
                time.sleep(0.1)
        self.__exit__()
        raise RuntimeError(f"The server did not start:\n{self.output}")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        with self.log:
            self.log.seek(0)
            self.output = self.log.read().decode(errors="replace")


_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["playground.cli", "playground.server.app"])


class _Fork(_FORKS.Process):
    """With `subprocess.Popen`'s names."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode


class ToyServer(Server):
    """Forked from a process that has imported Gradio, which takes most of a start. `setup` runs in it first."""

    def __init__(self, *arguments, cwd=None, setup=None):
        super().__init__(*arguments, command=(), cwd=cwd)
        self.setup = setup

    def start(self):
        arguments = ["--port", str(self.port), *self.command]
        process = _Fork(target=toy_server.serve, args=(arguments, self.cwd, self.log.name, self.setup))
        process.start()
        return process


def toy_app(*arguments, cwd=None, env=None):
    """Gradio reads the environment when it is imported, so another one needs a new process."""
    command = (sys.executable, toy_server.__file__)
    return Server(*arguments, command=command, cwd=cwd, env=env) if env else ToyServer(*arguments, cwd=cwd)


@contextmanager
def file_server(folder):
    """Yields its address, and the size of each file as it is sent."""
    sent = []

    class Files(SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            sent.append(output.write(source.read()))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", sent
        server.shutdown()


def settle(page):
    """Wait until the page has had no request in flight for a moment."""
    page.wait_for_function(
        """async () => {
            const idle = () => document.querySelector("#playground")?.dataset.waiting === "0"
                && !document.querySelector("[data-running=true]");
            for (let look = 0; look < 3; look++) {
                await new Promise((resolve) => setTimeout(resolve, 20));
                if (!idle()) look = -1;
            }
            return true;
        }""",
        timeout=120_000,
    )
    return page


def choose(page, example):
    folded = not page.is_visible("#example")  # as on a phone
    if folded:
        page.click("#sheet-prompt")
    page.select_option("#example", example)
    if folded:
        page.click("#sheet-prompt")
    return settle(page)


def click(page, selector):
    page.locator(selector).first.click()
    return settle(page)


def add_stage(page, stage):
    page.select_option("#add-stage", stage)
    return settle(page)


def use_strategy(page, kind):
    page.select_option("#strategy", kind)
    return settle(page)


def slide(page, name, value):
    page.locator(f"#{name}").fill(str(value))
    return settle(page)


def enter(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")
    return settle(page)


def tab(page, name):
    return click(page, f"#tabs [value={name}]")


def exported(page, what="scenario"):
    with page.expect_download() as download:
        click(page, "#export summary").click(f"#export [value='{what}']")
    text = download.value.path().read_text(encoding="utf-8-sig")
    return json.loads(text) if what in ("scenario", "json") else text


def link(page):
    page.click("#copy-link")
    page.wait_for_selector("#link-box")
    return page.input_value("#link")


def stored(page):
    """All that the page has in the browser's storage, as one text."""
    return page.evaluate(
        """async () => {
            const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
            dispatchEvent(new Event("visibilitychange")); // which saves at once
            const found = [sessionStorage, localStorage];
            for (const { name } of await indexedDB.databases()) {
                const database = await result(indexedDB.open(name));
                for (const store of database.objectStoreNames)
                    found.push(await result(database.transaction(store).objectStore(store).getAll()));
                database.close();
            }
            return JSON.stringify(found);
        }"""
    )


def reply(page):
    return "".join(page.locator("#reply .token b").all_text_contents()).replace("·", " ").replace("␣", " ")


def node(page, text):
    return page.locator(f'#tree .node[aria-label^="{text}:"]').first


def press(page, tree_node):
    """With the mouse, where it is drawn. The Firefox driver's own click misplaces a node of a scaled drawing."""
    box = tree_node.locator("rect").evaluate("(rect) => rect.getBoundingClientRect().toJSON()")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


OVERLAPS = """(selector) => {
    const boxes = [...document.querySelectorAll(selector)].filter((e) => e.textContent.trim())
        .map((e) => [e.textContent, e.getBoundingClientRect()]);
    const hit = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return boxes.flatMap(([s, a], i) => boxes.slice(0, i).filter(([, b]) => hit(a, b)).map(([t]) => [s, t]));
}"""
