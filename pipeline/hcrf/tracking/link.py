"""The caller's end of the pipe to the process that talks to MLflow (`worker.py`).

A process, unlike a thread, takes no share of the optimiser's interpreter lock, has its own
environment and MLflow state, and can be ended in the middle of a request.
"""

import atexit
import os
import pickle
import queue
import subprocess
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import IO, Any

from hcrf.errors import HcrfError
from hcrf.tracking.store import Store, child_environment, python_command

SERVER_PATIENCE = 6.0  # Seconds of a server's silence after which waiting for it ends.
LOCAL_PATIENCE = 90.0  # The same for importing MLflow, and for a database opened directly.
LINGER = 3.0  # Seconds for which an idle worker is kept, to spare the next call its start.


class Link:
    """Sends calls to one worker, which answers them in order."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._pending: deque[tuple[str, Future[Any]]] = deque()
        self._lock = threading.Lock()
        self._failed: Counter[str] = Counter()
        self._first_error: HcrfError | None = None
        self._patience = SERVER_PATIENCE if store.is_server else LOCAL_PATIENCE
        self._deadline = time.monotonic() + LOCAL_PATIENCE
        self._process: subprocess.Popen[bytes] | None = None
        try:
            self._process = subprocess.Popen(
                python_command("hcrf.tracking.process.worker"),
                env=child_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # It must outlive Ctrl-C to record it.
            )
        except OSError as error:
            self._first_error = HcrfError(f"The process for MLflow did not start: {error}")
            return
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()

    def send(self, what: str, method: str, *arguments: object) -> Future[Any]:
        """Queue a call. `what` names it in `losses` if it fails."""
        future: Future[Any] = Future()
        with self._lock:
            if not self._pending:  # Silence counts only while a reply is due.
                self._deadline = max(self._deadline, time.monotonic() + self._patience)
            self._pending.append((what, future))
            self._outbox.put((method, arguments))
        return future

    def call(self, method: str, *arguments: object) -> Any:
        """The result of a call, after those queued before it."""
        future = self.send("", method, *arguments)
        self.drain()
        if not future.done():
            self.stop()  # The caller is told that it failed, so it must not happen later.
            raise self._silence()
        return future.result()

    def drain(self) -> None:
        """Wait for the queue to empty, for as long as the store shows signs of life."""
        grace = time.monotonic() + 2  # A server that has just come back gets one more try.
        with self._lock:
            last = [self._pending[-1][1]] if self._pending else []
        while wait(last, timeout=0.05).not_done:
            if not self._is_running() or time.monotonic() > max(self._deadline, grace):
                return

    def losses(self) -> tuple[Counter[str], HcrfError]:
        """What has failed or is still unanswered, and why."""
        with self._lock:
            lost = self._failed + Counter(what for what, _ in self._pending)
            del lost[""]
            return lost, self._first_error or self._silence()

    def is_reusable(self) -> bool:
        return self._is_running() and not self._pending and not self._failed

    def stop(self) -> None:
        self._outbox.put(None)
        if self._process:
            self._process.kill()
            self._process.wait()

    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _silence(self) -> HcrfError:
        if self._is_running() or time.monotonic() > self._deadline:
            return HcrfError(f"MLflow at {self.store} is not answering.")
        return self._first_error or HcrfError("The process that talks to MLflow has died.")

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            for message in iter(self._outbox.get, None):
                pickle.dump(message, pipe)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with suppress(EOFError, pickle.UnpicklingError), pipe:
            while True:
                replies = pickle.load(pipe)  # An empty list is a sign of life.
                self._deadline = time.monotonic() + self._patience
                for reply in replies:
                    self._settle(reply)

    def _settle(self, reply: object) -> None:
        with self._lock:
            what, future = self._pending.popleft()
            if not isinstance(reply, HcrfError):
                future.set_result(reply)
                return
            if what:
                self._failed[what] += 1
                self._first_error = self._first_error or reply
            future.set_exception(reply)


_idle: dict[Link, object] = {}  # Each with the circumstances that it was started in.


@contextmanager
def connect() -> Iterator[Link]:
    """A link to the current store, for the caller alone."""
    store = Store.current()
    circumstances = (os.getpid(), os.getcwd(), dict(os.environ))
    link = _take_idle(circumstances) if not store.is_missing else None
    link = link or Link(store)
    try:
        yield link
    finally:
        if link.is_reusable():
            _idle[link] = circumstances
            timer = threading.Timer(LINGER, _retire, [link, circumstances])
            timer.daemon = True
            timer.start()
        else:
            link.stop()


def _take_idle(circumstances: object) -> Link | None:
    for link, its in list(_idle.items()):
        if its == circumstances and link.is_reusable() and _idle.pop(link, None):
            return link
    return None


def _retire(link: Link, circumstances: object) -> None:
    if _idle.get(link) is circumstances and _idle.pop(link, None):
        link.stop()


@atexit.register
def _retire_all() -> None:
    for link, circumstances in list(_idle.items()):
        _retire(link, circumstances)
