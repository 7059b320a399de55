"""The `hcrf` command: its subcommands, its messages and its exit codes."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from hcrf import HcrfError, InputError

# The command NAME is the function NAME in the module hcrf_jobs.NAME.
COMMANDS = (
    "demo",
    "schema",
    "train",
    "label",
    "evaluate",
    "crossval",
    "review",
    "pin",
    "check",
    "inspect",
    "promote",
    "submit",
    "ui",
)


class _PlainFlags:
    """Shows a flag in `--help` by its name alone. Typer adds `<bool>`, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        params: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for param in params:
            if getattr(param, "is_flag", False):
                param.metavar = ""
        return params


class _Group(_PlainFlags, TyperGroup):
    pass


class _Command(_PlainFlags, TyperCommand):
    pass


app = typer.Typer(
    cls=_Group,
    help="Label the fields of crawled rows, and the tokens inside them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in COMMANDS:
    app.command(name, cls=_Command)(getattr(import_module(f"hcrf_jobs.{name}"), name))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces sys.stderr, so look it up each time.
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle threads would spin on every core.
    # Imports create many objects and little garbage, so collect it rarely, and not at all at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    log = logging.getLogger("hcrf")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="hcrf")
    except (HcrfError, OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'out of memory.'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
