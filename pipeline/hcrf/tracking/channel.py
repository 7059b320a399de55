"""The caller's end of the pipe to the tracking process, the child that talks to MLflow.

A process, unlike a thread, takes no share of the optimiser's interpreter lock, has its own
environment and MLflow state, and can be ended in the middle of a request.
"""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any

from hcrf.errors import HcrfError
from hcrf.tracking.store import Store, child_environment, python_command

SERVER_TIMEOUT = 6.0  # Seconds to wait for a server that does not answer.
LOCAL_TIMEOUT = 90.0  # Seconds to wait for MLflow's import, or for a database opened directly.
IDLE_SECONDS = 3.0  # How long an idle tracking process is kept for the next call.


class Channel:
    """Sends calls to one tracking process, which answers them in order."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._pending: deque[tuple[str, Future[Any]]] = deque()
        self._lock = threading.Lock()
        self._failed: Counter[str] = Counter()
        self._first_error: HcrfError | None = None
        self._timeout = SERVER_TIMEOUT if store.is_server else LOCAL_TIMEOUT
        self._deadline = time.monotonic() + LOCAL_TIMEOUT
        self._process: subprocess.Popen[bytes] | None = None
        # The child inherits this mask. It must outlive a request to stop in order to record it,
        # and Ray sends that request to every process of a job.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            self._process = subprocess.Popen(
                python_command("hcrf.tracking.process.dispatcher"),
                env=child_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            self._first_error = HcrfError(f"The process for MLflow did not start: {error}")
            return
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()

    def send(self, what: str, method: str, *arguments: object) -> Future[Any]:
        """Queue a call. `what` names it in `losses` if it fails."""
        future: Future[Any] = Future()
        with self._lock:
            if not self._pending:  # The timeout runs only while a reply is due.
                self._deadline = max(self._deadline, time.monotonic() + self._timeout)
            self._pending.append((what, future))
            self._outbox.put((method, arguments))
        return future

    def call(self, method: str, *arguments: object) -> Any:
        """Make a call after those already queued, and wait for its result."""
        future = self.send("", method, *arguments)
        self.drain()
        if not future.done():
            self.stop()  # The caller is told that it failed, so it must not happen later.
            raise self._why_unanswered()
        return future.result()

    def drain(self) -> None:
        """Wait for the queue to empty, for as long as the store keeps answering."""
        grace = time.monotonic() + 2  # A server that has just come back gets one more try.
        with self._lock:
            last = [self._pending[-1][1]] if self._pending else []
        while wait(last, timeout=0.05).not_done:
            if not self.is_running() or time.monotonic() > max(self._deadline, grace):
                return

    def losses(self) -> tuple[Counter[str], HcrfError]:
        """Return the calls that have failed or are still unanswered, and the first cause."""
        with self._lock:
            lost = self._failed + Counter(what for what, _ in self._pending)
            del lost[""]
            return lost, self._first_error or self._why_unanswered()

    def is_reusable(self) -> bool:
        return self.is_running() and not self._pending and not self._failed

    def stop(self) -> None:
        self._outbox.put(None)
        if self._process:
            self._process.kill()
            self._process.wait()

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _why_unanswered(self) -> HcrfError:
        if self.is_running() or time.monotonic() > self._deadline:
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
                replies = pickle.load(pipe)  # An empty list is a heartbeat.
                self._deadline = time.monotonic() + self._timeout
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


_idle: dict[Channel, object] = {}  # The value is the `_context` in which it was last used.
_in_use: ContextVar[Channel | None] = ContextVar("channel", default=None)


def ask(method: str, *arguments: object) -> Any:
    """Make one call and wait for it. Inside a run, use its process instead of starting another."""
    channel = _in_use.get()
    if channel and channel.store == Store.current() and channel.is_running():
        return channel.call(method, *arguments)
    with connect() as channel:
        return channel.call(method, *arguments)


@contextmanager
def connect() -> Iterator[Channel]:
    """Yield a channel to the current store, which nobody else uses during the block."""
    store = Store.current()
    context = _context()
    channel = _take_idle(context) if not store.is_missing else None
    channel = channel or Channel(store)
    token = _in_use.set(channel)
    try:
        yield channel
    finally:
        _in_use.reset(token)
        if channel.is_reusable():
            _idle[channel] = context
            timer = threading.Timer(IDLE_SECONDS, _retire, [channel, context])
            timer.daemon = True
            timer.start()
        else:
            channel.stop()


def _context() -> object:
    """Return all that a tracking process inherits. An idle one is reused if this is the same."""
    return os.getpid(), os.getcwd(), dict(os.environ)


def _take_idle(context: object) -> Channel | None:
    for channel, started_in in list(_idle.items()):
        if started_in == context and channel.is_reusable() and _idle.pop(channel, None):
            return channel
    return None


def _retire(channel: Channel, context: object) -> None:
    if _idle.get(channel) is context and _idle.pop(channel, None):
        channel.stop()


@atexit.register
def _retire_all() -> None:
    for channel, context in list(_idle.items()):
        _retire(channel, context)
