"""The tracking process. It reads calls from standard input, and replies to them in order."""

import os
import pickle
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import IO, Any

from mlflow.exceptions import MlflowException

from hcrf.credentials import redact
from hcrf.errors import HcrfError, InputError
from hcrf.tracking.process.backend import Backend
from hcrf.tracking.store import Store

Call = tuple[str, tuple[Any, ...]]

TRIES = 3  # How often a call is tried if it fails although the store answers.
PAUSE = 0.5  # Seconds between tries, and between checks on a server that is down.
SECONDS_AFTER_CALLER = 5.0  # Seconds left for the queue once the caller has died.


class Dispatcher:
    def __init__(self, store: Store, calls: IO[bytes], replies: IO[bytes]) -> None:
        self.store = store
        self.backend = Backend(store)
        self.calls, self.replies = calls, replies
        self.inbox: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self.busy = False
        self.lock = threading.Lock()

    def serve(self) -> None:
        self.reply([])
        threading.Thread(target=self.listen, daemon=True).start()
        if self.store.is_server:
            threading.Thread(target=self.send_heartbeats, daemon=True).start()
        for first in iter(self.inbox.get, None):
            self.busy = True
            calls = [first, *(self.inbox.get() for _ in range(self.inbox.qsize()))]
            for call, count in merge_metrics([call for call in calls if call]):
                self.reply([self.perform(call)] * count)
            self.busy = False
            if None in calls:
                break
        self.backend.abandon_runs()

    def listen(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.inbox.put(pickle.load(self.calls))
        self.inbox.put(None)
        time.sleep(SECONDS_AFTER_CALLER)
        os._exit(1)

    def send_heartbeats(self) -> None:
        """Keep the caller waiting through a slow call for as long as the server answers."""
        while True:
            time.sleep(1)
            if self.busy and self.answers():
                self.reply([])

    def reply(self, results: list[object]) -> None:
        with self.lock, suppress(BrokenPipeError):
            pickle.dump(results, self.replies)
            self.replies.flush()

    def perform(self, call: Call) -> object:
        """Return the call's result or HcrfError. Retry during an outage, until we are stopped."""
        method, arguments = call
        failures = 0
        while True:
            try:
                return self.backend.perform(method, arguments)
            except HcrfError as error:
                return error
            except Exception as error:
                failures += is_refusal(error) or self.answers()
                if is_refusal(error) or failures == TRIES:
                    return self.explain(error)
            time.sleep(PAUSE)

    def answers(self) -> bool:
        try:
            if self.store.is_server:
                self.backend.client.get_experiment_by_name(self.store.experiment)
        except Exception as error:
            return is_refusal(error)
        return True

    def explain(self, error: Exception) -> HcrfError:
        code = getattr(error, "error_code", None)
        users_fault = code in ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST")
        if code == "UNAUTHENTICATED":
            return InputError(
                f"MLflow at {self.store} refused the login. Check MLFLOW_TRACKING_USERNAME and "
                "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
            )
        cause = redact(str(error).strip().partition("\n")[0])[:400] or type(error).__name__
        return (InputError if users_fault else HcrfError)(f"MLflow at {self.store}: {cause}")


def is_refusal(error: Exception) -> bool:
    """Return whether MLflow understood the call and refused it, so that a retry is useless."""
    return isinstance(error, MlflowException) and error.get_http_status_code() in range(400, 429)


def merge_metrics(calls: list[Call]) -> Iterator[tuple[Call, int]]:
    """Join neighbouring calls that log one run's metrics. Yields calls, and how many each holds."""
    for run, group in groupby(calls, lambda call: call[0] == "log_metrics" and call[1][0]):
        if run:
            batches = [points for _, (_, points) in group]
            yield ("log_metrics", (run, [p for points in batches for p in points])), len(batches)
        else:
            yield from ((call, 1) for call in group)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the replies.
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
    os.environ["MLFLOW_ENABLE_ASYNC_LOGGING"] = "false"
    try:
        Dispatcher(Store.current(), os.fdopen(0, "rb"), replies).serve()
    finally:
        os._exit(0)  # Do not wait for threads that are in the middle of a request.


if __name__ == "__main__":
    main()
