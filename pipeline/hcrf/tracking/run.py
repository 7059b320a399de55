"""A tracked run. Its methods copy their arguments into a queue and return."""

import hashlib
import logging
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from hcrf.credentials import redact
from hcrf.errors import HcrfError, InputError
from hcrf.tracking.channel import Channel, connect
from hcrf.tracking.text import as_json, as_value, escape_name
from hcrf.tracking.view import ATTENTION_MARK, NAME, outcome_tags

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

log = logging.getLogger("hcrf")

_MAX_RUN_NAME = 240  # MLflow's databases allow 250 characters.


class Run:
    """One MLflow run, from `start_run`. Only `register` ever waits for MLflow, or fails with it."""

    def __init__(self, channel: Channel | None = None) -> None:
        self._channel = channel
        self._key = uuid.uuid4().hex  # Stands for the run in the queue, before it has an id.
        self._started: Future[str] = Future()
        self._escaped: dict[str, str] = {}
        self._run_name = ""
        self.stage = ""  # What the job is doing, as in "reading the input". A failure names it.
        self.may_quote_rows = not self.shared  # Whether the text of rows may be sent to the store.

    @property
    def id(self) -> str | None:
        """MLflow's id for the run; None until it is known."""
        started = self._started
        return started.result() if started.done() and not started.exception() else None

    @property
    def enabled(self) -> bool:
        return self._channel is not None

    @property
    def shared(self) -> bool:
        """Whether the store is another than the embedded one, so that others may read it."""
        return self._channel is not None and self._channel.store.database is None

    def log_params(self, params: Mapping[str, object]) -> None:
        """A parameter keeps its first value; another is recorded as the tag `changed.NAME`."""
        if self._channel and params:
            self._send("parameters", "log_params", self._values(params))

    def set_tags(self, tags: Mapping[str, object]) -> None:
        if self._channel and tags:
            self._send("tags", "set_tags", self._values(tags))

    def describe(self, description: str, *, needs_attention: bool = False) -> None:
        """Sum the run up in plain text. If it needs attention, its name gets a mark."""
        if self._channel:
            tags = outcome_tags(description, needs_attention=needs_attention)
            if needs_attention:
                tags[NAME] = f"{ATTENTION_MARK} {self._run_name}"
            self._send("the description", "set_tags", tags)

    def log_metrics(self, metrics: Mapping[str, float | None], step: int = 0) -> None:
        """Log numbers under any names. None is left out."""
        if self._channel and metrics:
            now = _now()
            known = ((name, value) for name, value in metrics.items() if value is not None)
            points = [(self._name(name), float(value), now, int(step)) for name, value in known]
            self._send("metrics", "log_metrics", points)

    def log_data(self, context: str, fingerprints: Mapping[Any, str]) -> None:
        """Show files, each with a digest of its content, as the run's dataset for `context`."""
        if self._channel and fingerprints:
            files = sorted((as_value(file), str(digest)) for file, digest in fingerprints.items())
            digest = hashlib.sha256(as_json(sorted(digest for _, digest in files))).hexdigest()
            self._send("datasets", "log_data", context, [file for file, _ in files], digest[:32])
            self.log_table(f"data/{context}", [{"file": f, "digest": d} for f, d in files])

    def log_bytes(self, name: str, content: bytes) -> None:
        if self._channel:
            self._send(name, "log_bytes", name, bytes(content))

    def log_table(self, name: str, rows: list[dict[str, Any]]) -> None:
        """Log `NAME.json`, which MLflow shows as a table."""
        if self._channel:
            name = name.removesuffix(".json") + ".json"
            columns = list(dict.fromkeys(column for row in rows for column in row))
            data = [[row.get(column) for column in columns] for row in rows]
            self._send(name, "log_table", name, as_json({"columns": columns, "data": data}))

    def log_confusion(self, name: str, labels: list[str], counts: "np.ndarray") -> None:
        """Log `NAME.png` and the table `NAME.json`. `counts` is [gold, predicted]."""
        if self._channel and len(labels):
            name = name.removesuffix(".png")
            self._send(f"{name}.png", "log_confusion", f"{name}.png", list(labels), counts.copy())
            cells = [
                {"gold": labels[gold], "predicted": labels[guess], "count": counts[gold, guess]}
                for gold, guess in zip(*counts.nonzero(), strict=True)
            ]
            self.log_table(name, cells)

    def log_model(
        self, content: bytes, types: "tuple[pa.DataType, pa.Schema] | None" = None
    ) -> None:
        """Log a model file as the pyfunc `runs:/ID/model`.

        types: those of an input row and of a labelled row, for the model's signature.
        """
        if self._channel:
            self._send("the model", "log_model", bytes(content), types)

    def register(self, name: str) -> str:
        """Register the logged model under `name`, and return its version. Waits for MLflow."""
        if not self._channel:
            raise InputError(f"Registering {name!r} needs tracking, which is turned off.")
        return self._channel.call("register", self._key, name)

    def child(self, name: str, params: Mapping[str, object]) -> AbstractContextManager["Run"]:
        """A run nested in this one."""
        return Run(self._channel)._open(name, params, parent=self._key)

    @contextmanager
    def _open(
        self,
        name: str,
        params: Mapping[str, object],
        parent: str | None = None,
        resume: str | None = None,
    ) -> Iterator["Run"]:
        if not self._channel:
            yield self
            return
        self._run_name = as_value(name)[:_MAX_RUN_NAME]
        self._started = self._channel.send(
            "the run itself", "start", self._key, self._run_name, _now(), parent, resume
        )
        status = "FAILED"
        try:
            self.log_params(params)
            yield self
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            self.describe(f"Stopped{self._when()}.", needs_attention=True)
            raise
        except Exception as error:
            self.describe(f"Failed{self._when()}: {self._reason(error)}", needs_attention=True)
            raise
        finally:
            names = [{"name": old, "logged as": new} for old, new in self._escaped.items()]
            if names:
                self.log_table("names", names)
            self._send("the final status", "end", status, _now())

    def _when(self) -> str:
        return f" while {self.stage}" if self.stage else ""

    def _reason(self, error: Exception) -> str:
        """Return the error's message, unless it might quote a row to those who may not see it."""
        if isinstance(error, InputError):
            kind = "the input or an option is unusable"
        elif isinstance(error, HcrfError | OSError):
            return str(error)
        else:
            kind = type(error).__name__
        if not self.may_quote_rows:
            return f"{kind}. The job's log has the message."
        return str(error) if isinstance(error, InputError) else f"{kind}: {error}"

    def _send(self, what: str, method: str, *arguments: object) -> None:
        assert self._channel
        self._channel.send(what, method, self._key, *arguments)

    def _name(self, name: str) -> str:
        escaped = escape_name(name)
        if escaped != name:
            self._escaped[name] = escaped
        return escaped

    def _values(self, mapping: Mapping[str, object]) -> dict[str, str]:
        return {self._name(name): as_value(value) for name, value in mapping.items()}


@contextmanager
def start_run(
    name: str, params: Mapping[str, object], *, enabled: bool = True, resume: str | None = None
) -> Iterator[Run]:
    """Track the enclosed work as a run, or as the rest of the run whose id is `resume`.

    Leaving waits for the queue while the store answers, and warns once of what was not logged.
    """
    if not enabled:
        yield Run()
        return
    with connect() as channel:
        try:
            with Run(channel)._open(name, params, resume=resume) as run:
                run.set_tags({"command": name.partition(" ")[0]})
                yield run
        finally:
            channel.drain()
            lost, cause = channel.losses()
            if lost:
                what = "this run" if run.id is None else ", ".join(list(lost)[:12])
                log.warning("Not logged to MLflow: %s. %s", what, redact(str(cause)))


def _now() -> int:
    return time.time_ns() // 1_000_000
