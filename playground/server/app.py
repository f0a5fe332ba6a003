"""The Gradio app: one HTML component for the page, and a route for each public function."""

import gc
import hmac
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files
from typing import Annotated, Any

import gradio as gr
from fastapi import Form
from fastapi.security import OAuth2PasswordRequestForm
from markupsafe import Markup
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from playground import service
from playground.base import limits
from playground.base.cancellation import Caller
from playground.base.errors import InputError
from playground.base.render_lock import switch_threads_often
from playground.base.resources import ASSETS, styles
from playground.constraints import sandbox
from playground.model.gpu_lease import GpuLease
from playground.model.registry import Models
from playground.server.boot import boot_data
from playground.server.connections import Connections, watching_caller
from playground.server.events.dispatch import Handler, dispatch
from playground.server.events.registry import every_event
from playground.server.lockdown import JsonBlocks, OpenRoutes
from playground.server.page import page_markup
from playground.views.markup import macro
from playground.views.terminal.tables import printable

_style_sheet = macro("page/parts.html", "style_sheet")
_START = """
const root = window.gradio_config.root.replace(/\\/$/, "");
import(root + "/playground/js/live.js").then((live) => live.start(server, root));
"""


@contextmanager
def _answering(models: Models, deadline: float, may_lease: bool = True) -> Iterator[GpuLease]:
    try:
        with (
            watching_caller() as has_left,
            Caller(deadline, has_left).as_current(),
            models.gpu_lease(may_lease) as lease,
        ):
            yield lease
    except InputError as error:
        raise gr.Error(str(error), print_exception=False) from None


def build(models: Models, outlines: list[dict[str, Any]], lesson_events: dict[str, Handler], deadline: float) -> Any:
    """The lessons' `outlines` and events are passed in, since `playground.teaching` is a layer above this one."""
    assert models.listed
    events, answering = every_event() | lesson_events, partial(_answering, models, deadline)

    def page_event(request: Any) -> Any:
        # The page marks the requests that it has sent with a signed-in visitor's own headers.
        with answering(isinstance(request, dict) and request.get("gpu") is True) as lease:
            reply = vars(dispatch(events, models, request)) | lease.report()
        # Encoded here, because FastAPI's own walk over a figure takes longer than drawing it.
        return Response(json.dumps(reply, default=vars), media_type="application/json")

    def run(scenario: dict[str, Any] | str) -> dict[str, Any]:
        """Decode a scenario or a chat request, as `playground.run` does, and return its trace."""
        with answering():
            return service.run(models, scenario).to_dict()

    def accepts(constraint: dict[str, Any], text: str, model: str = "") -> bool:
        """Whether decoding under a constraint could give a text, as `playground.accepts` says."""
        with answering():
            return service.check(models, constraint, text, model or models.default).accepted

    def measure_bias(
        scenario: dict[str, Any] | str,
        methods: list[str] | None = None,
        samples: int = limits.DEFAULT_SAMPLES,
        options: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The report of `playground.measure_bias`. `options` may hold group_by, budget, corrector and end_token."""
        fields = {"scenario": scenario, "methods": methods or (), "samples": samples}
        with answering():
            return service.measure_bias(models, {**(options if isinstance(options, dict) else {}), **fields}).to_dict()

    def run_audit(
        scenario: dict[str, Any] | str,
        cases: list[Any] | str,
        fixes: list[str] | None = None,
        options: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The report of `playground.audit`. `cases` are the rows, or the text of a table.

        `options` may hold columns, replies, variants and max_error.
        """
        fields = {**(options if isinstance(options, dict) else {}), "fixes": fixes}
        with answering():
            return service.audit(models, scenario, cases, fields, limits.SERVED_CASES).to_dict()

    boot = boot_data(models.listed, outlines) | {"leasesGpu": models.leases_gpu}
    with JsonBlocks(title="Decoding Playground", analytics_enabled=False, fill_width=True) as app:
        gr.HTML(
            str(page_markup(models.offered, boot)),
            js_on_load=_START,
            server_functions=[page_event],
            apply_default_css=False,
            elem_id="playground",
        )
        for route in (run, accepts, measure_bias):
            gr.api(route, api_name=route.__name__, concurrency_limit=4)
        gr.api(run_audit, api_name="audit", concurrency_limit=2)
    app.queue(max_size=64)
    return app


def _script(path: str) -> Callable[[Request], Response]:
    # A browser that kept the page's own modules could mix those of two releases.
    headers = {"Cache-Control": "no-cache"} if path.startswith(str(ASSETS)) else {}
    return lambda _request: FileResponse(path, media_type="text/javascript", headers=headers)


def _sign_in_form(username: Annotated[str, Form()] = "", password: Annotated[str, Form()] = "") -> Any:
    """In place of FastAPI's, which refuses a blank name."""
    return OAuth2PasswordRequestForm(username=username, password=password)


def serve(app: Any, models: Models, host: str | None, port: int | None, password: str | None) -> None:
    """Serve the page at once, then load the first listed model, with its download's progress on the terminal."""
    assert models.listed
    switch_threads_often()
    scripts = {script.relative_to(ASSETS).as_posix(): str(script) for script in (ASSETS / "js").rglob("*.js")}
    scripts["plotly.min.js"] = str(files("plotly") / "package_data" / "plotly.min.js")
    routes = [Route(f"/playground/{name}", _script(path)) for name, path in scripts.items()]
    fonts = {
        "font": [gr.themes.LocalFont("IBM Plex Sans", (400, 700)), "system-ui", "sans-serif"],
        "font_mono": [gr.themes.LocalFont("IBM Plex Mono", (400, 700)), "ui-monospace", "monospace"],
    }
    try:
        app.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,  # it would advise a setting that the command does not have
            # So that sliders work while the model's queue is full.
            max_threads=2 * limits.WAITING_REQUESTS + limits.JOB_FOLLOWERS,
            theme=gr.themes.Base(**fonts),
            head=str(_style_sheet(Markup(styles()))),  # Gradio would rewrite the selectors of `css=`
            app_kwargs={"routes": routes, "middleware": [Middleware(OpenRoutes), Middleware(Connections)]},
            auth=(lambda _name, given: hmac.compare_digest(given.encode(), password.encode())) if password else None,
            auth_message="Any name will do, or none. Your teacher has the password.",
            max_file_size=1,  # for the sign-in form, the only multipart body that is let through
            footer_links=["api"],
            run_history=False,
            ssr_mode=False,
        )
    except OSError as error:
        raise InputError(f"The page cannot be served: {str(error).partition('. ')[0]}. Try another --port.") from None

    app.server_app.dependency_overrides[OAuth2PasswordRequestForm] = _sign_in_form
    print(f"The page is at {app.local_url} (Ctrl+C stops it).", flush=True)
    sandbox.warm_up()
    print(f"Loading {printable(models.listed[0])} (the first start downloads it)…", flush=True)
    models.model(models.listed[0])
    gc.freeze()  # or each full collection walks all of torch, transformers and gradio, and every visitor waits
    # Not Gradio's `block_thread`, which would wait five seconds for calls whose answers nobody will get.
    with suppress(KeyboardInterrupt):
        print("Ready.", flush=True)
        while True:
            time.sleep(0.5)
