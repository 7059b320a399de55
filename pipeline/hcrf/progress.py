"""Progress on standard error: a bar on a terminal, and elsewhere a log line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("hcrf")

_SECONDS_BETWEEN_LINES = 10.0

Report = Callable[[float, str], None]


@contextmanager
def progress(title: str, total: float) -> Iterator[Report]:
    """Yield a function to call with the amount done and a remark. It reports at INFO level."""
    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        text = [
            TextColumn(template, markup=False)
            for template in ("{task.description}", "{task.fields[remark]}")
        ]
        columns = text[0], BarColumn(), TimeElapsedColumn(), text[1]
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(title, total=total, remark="")
            yield lambda done, remark: bar.update(task, completed=done, remark=remark)
        return

    last = time.monotonic()

    def report(done: float, remark: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info("%s: %s", title, remark)

    yield report
