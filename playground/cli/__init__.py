"""The `decoding-playground` command. Each subcommand has its own file here."""

import argparse
import atexit
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from playground.base.errors import InputError
from playground.cli import audit, bias, check, course, mark, run, serve, train
from playground.cli.common import check_output_paths, endpoint_flag, model_flags, offer_flags
from playground.engine.user_code import load_user_code
from playground.views.terminal.tables import printable

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv`, this is the process's own command, and may end the process."""
    arguments = _parser().parse_args(argv)
    status = _status_of(arguments)
    if argv is None and (arguments.command is serve.main or status == _INTERRUPTED):
        _exit_at_once(status)
    return status


def _exit_at_once(status: int) -> NoReturn:
    """Python's own exit stops the other threads where they are, and one inside torch then aborts the process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        atexit._run_exitfuncs()  # they stop the worker processes
        sys.stdout.flush()
    finally:
        os._exit(status)


def _status_of(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe may not be UTF-8
    try:
        check_output_paths(arguments)
        if hasattr(arguments, "samplers") and arguments.command not in (serve.main, course.main, mark.main):
            load_user_code(arguments.samplers)
        status = int(arguments.command(arguments))
        sys.stdout.flush()
        return status
    except InputError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:  # as when the output is sent to a full disk
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        print(printable(f"error: {error}"), file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="decoding-playground",
        description="Watch a language model choose each token. With no command, serves the page.",
        parents=[model_flags(), offer_flags(), endpoint_flag()],
    )
    serve.add_flags(parser)
    commands = parser.add_subparsers(title="commands")
    for command in (run, check, bias, audit, train, course, mark):
        command.add_parser(commands)
    return parser
