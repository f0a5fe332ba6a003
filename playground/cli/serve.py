"""`decoding-playground` with no command: serve the page."""

import argparse
import os

from playground.base import limits
from playground.base.errors import InputError
from playground.cli.common import models_and_lessons
from playground.interop.endpoint.client import is_loopback


def _misplaced(_model: str) -> None:
    raise argparse.ArgumentTypeError("it goes after a command. To serve a model, use --models")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="default: GRADIO_SERVER_NAME, else 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: GRADIO_SERVER_PORT, else 7860")
    # Declared only so that Python 3.11 does not reject a subcommand's --model as an ambiguous abbreviation.
    parser.add_argument("--model", type=_misplaced, help=argparse.SUPPRESS)
    parser.add_argument(
        "--password", default=os.environ.get("PLAYGROUND_PASSWORD"), help="default: PLAYGROUND_PASSWORD"
    )
    parser.add_argument(
        "--deadline", type=float, default=limits.DEADLINE_SECONDS, metavar="SECONDS",
        help="the longest that one request may work (default: %(default)s)",
    )  # fmt: skip
    parser.set_defaults(command=main)


def _is_open_to_others(host: str | None) -> bool:
    """By --host, or by any of the settings with which Gradio listens more widely or opens a tunnel."""
    is_shared = os.environ.get("GRADIO_SHARE", "").lower() == "true" or os.environ.get("SYSTEM") == "spaces"
    return is_shared or not is_loopback(host or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"))


def main(arguments: argparse.Namespace) -> int:
    if not arguments.deadline > 0:
        raise InputError("--deadline must be a number of seconds above 0.")
    if arguments.port is not None and not 0 <= arguments.port <= 65535:
        raise InputError("--port must be from 0 to 65535.")
    if hasattr(arguments, "endpoint") and not arguments.password and _is_open_to_others(arguments.host):
        raise InputError(
            "Visitors would use your server and its key, so beyond this machine --endpoint needs --password."
        )
    models, lessons = models_and_lessons(arguments, serving=True)
    if models.endpoint and not models.endpoint.names:
        raise InputError("The endpoint lists no models at /v1/models.")
    from playground.server.app import build, serve
    from playground.teaching.lessons.events import lesson_events, outline

    app = build(models, list(map(outline, lessons)), lesson_events(lessons), arguments.deadline)
    serve(app, models, arguments.host, arguments.port, arguments.password)
    return 0
