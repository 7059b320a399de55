"""Connect this process to Ray: either an embedded Ray that it starts, or a running cluster."""

import logging
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from hcrf.cluster import environment
from hcrf.cluster.ray import internals
from hcrf.errors import HcrfError, InputError

CONNECT_SECONDS = 10
EMBED_SECONDS = 90  # How long an embedded Ray may take to start. It usually takes five.
TOKEN_ADVICE = (
    "Put the cluster's token in RAY_AUTH_TOKEN, in the file that RAY_AUTH_TOKEN_PATH names, "
    "or in ~/.ray/auth_token."
)


@contextmanager
def embed(cpus: int) -> Iterator[None]:
    """Start an embedded Ray and connect to it. Leaving the block stops it."""
    home = environment.make_private_home()
    client = environment.private_client()
    with environment.overridden({**client, **environment.private_server(home)}):
        supervisor = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("supervisor.py"), home, str(cpus)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # It must outlive a signal to our whole process group.
        )
    with ExitStack() as stack:
        stack.callback(supervisor.communicate, "\n")
        stack.callback(internals.reload_token)
        with loopback_only(client):
            assert supervisor.stdout
            if not select.select([supervisor.stdout], [], [], EMBED_SECONDS)[0]:
                raise HcrfError(f"Ray did not start within {EMBED_SECONDS} seconds.")
            state, _, detail = supervisor.stdout.read().partition(" ")
            if state != "ready":
                raise HcrfError(f"Ray did not start: {detail or 'its process died.'}")
            stack.enter_context(_connected(detail))
        yield


@contextmanager
def loopback_only(variables: environment.Overrides) -> Iterator[None]:
    """Make this process a client of an embedded Ray, with these variables, during the block."""
    with internals.local_driver(), environment.overridden(variables):
        internals.reload_token()
        yield


@contextmanager
def join(address: str) -> Iterator[None]:
    """Connect to a running cluster, and leave it running."""
    if "://" in address:
        raise InputError(
            f"{address} is not a Ray head's HOST:PORT. On one of the cluster's nodes use that "
            "address or 'auto'; from elsewhere use `hcrf submit` with the dashboard's address."
        )
    if address != "auto":
        _check_reachable(address)

    from ray.exceptions import AuthenticationError

    with ExitStack() as stack:
        try:
            stack.enter_context(_connected(address))
        except AuthenticationError:
            raise HcrfError(f"Ray at {address} refused the token. {TOKEN_ADVICE}") from None
        except (ConnectionError, RuntimeError) as error:
            raise HcrfError(f"Ray at {address} cannot be joined: {error}") from None
        yield


def _check_reachable(address: str) -> None:
    """Fail quickly if nothing listens at `address`. Ray itself would retry for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(f"The Ray address {address!r} is not HOST:PORT or 'auto'.") from None
    except OSError as error:
        raise HcrfError(f"No Ray answers at {address}: {error.strerror or error}.") from None


@contextmanager
def _connected(address: str) -> Iterator[None]:
    import ray

    with internals.notices_logged(), ExitStack() as session:
        session.callback(ray.shutdown)
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        yield


@contextmanager
def process_state_kept() -> Iterator[None]:
    """Undo what importing and initialising Ray do to the program that calls it."""
    variables = {name: os.environ.get(name) for name in ("PYTHONBREAKPOINT", "RAY_CLIENT_MODE")}
    with environment.overridden(variables), ExitStack() as stack:
        stack.callback(setattr, sys, "excepthook", sys.excepthook)
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        yield
