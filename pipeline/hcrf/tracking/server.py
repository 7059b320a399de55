"""MLflow's web interface, on loopback."""

import logging
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from hcrf.errors import HcrfError, InputError
from hcrf.tracking.channel import LOCAL_TIMEOUT, ask, connect
from hcrf.tracking.store import Store, child_environment, python_command

HOST = "127.0.0.1"


def ui(port: int = 5000, *, open_browser: bool = True) -> None:
    """Serve the store on 127.0.0.1 until Ctrl-C or SIGTERM, and print its address.

    When MLFLOW_TRACKING_URI names a server, only print the address of its table of runs.
    """
    store = Store.current()
    if store.is_server:
        _announce_server(store, open_browser)
        return
    if store.is_missing:
        raise InputError(
            f"There are no runs in {store}. Work in the folder where you trained, "
            "or set MLFLOW_TRACKING_URI."
        )
    _check_free(port)
    with suppress(KeyboardInterrupt), _sigterm_as_interrupt():
        with connect() as channel:
            page = channel.call("runs_page")
            channel.stop()
        with serve(
            store.uri, port, store.artifacts or Path(".hcrf/artifacts").absolute().as_uri()
        ) as server:
            _announce(f"http://{HOST}:{port}/{page}", open_browser)
            server.wait()
            raise HcrfError("The MLflow server has stopped.")


@contextmanager
def serve(
    uri: str, port: int, artifacts: str, *, proxy: bool = False
) -> Iterator[subprocess.Popen[bytes]]:
    """Serve the store at `uri`, and yield the process once it answers.

    With `proxy`, clients send files to the server instead of writing to `artifacts` themselves.
    """
    settings = {
        "MLFLOW_BACKEND_STORE_URI": uri,
        "MLFLOW_ARTIFACTS_DESTINATION": artifacts,
        "MLFLOW_SERVE_ARTIFACTS": str(proxy).lower(),
    }
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            python_command("hcrf.tracking.process.webapp", HOST, str(port)),
            env=child_environment() | settings,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as server,
    ):
        try:
            deadline = time.monotonic() + LOCAL_TIMEOUT
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    message = output.read()[-400:].decode(errors="replace").strip()
                    raise HcrfError(f"The MLflow server did not start: {message}")
                time.sleep(0.1)
            yield server
        finally:
            server.kill()
            server.wait()


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def _check_free(port: int) -> None:
    if not 0 < port < 65536:
        raise InputError(f"{port} is not a port: choose one from 1 to 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Port {port}: {cause}. Choose another with --port.") from None


def _announce_server(store: Store, open_browser: bool) -> None:
    if store.scheme not in ("http", "https"):
        print(f"The runs are in the experiment {store.experiment} at {store}.")
        return
    try:
        page = "/" + ask("runs_page")
    except HcrfError as error:
        logging.getLogger("hcrf").warning("%s", error)
        page = ""
    _announce(str(store).rstrip("/") + page, open_browser)


def _announce(address: str, open_browser: bool) -> None:
    print(address, flush=True)
    if open_browser:
        webbrowser.open(address)


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
