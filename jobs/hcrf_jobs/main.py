"""The `hcrf` command: its subcommands, its messages and its exit codes."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from importlib import import_module

import typer

from hcrf import HcrfError, InputError

# Each has a module of its name, with a function of its name.
COMMANDS = (
    "demo",
    "train",
    "label",
    "evaluate",
    "crossval",
    "review",
    "check",
    "inspect",
    "promote",
    "submit",
    "ui",
)

app = typer.Typer(
    help="Label the fields of crawled rows, and the tokens inside them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in COMMANDS:
    app.command(name)(getattr(import_module(f"hcrf_jobs.{name}"), name))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces sys.stderr, so look it up each time.
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle threads would spin on every core.
    gc.set_threshold(100_000)  # Imports make many objects and little garbage.
    atexit.register(gc.freeze)  # Nor is it worth looking for any at the very end.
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
