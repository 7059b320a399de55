"""Connect this process to Ray: a private one started for the purpose, or somebody's cluster."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from hcrf.cluster import environment
from hcrf.errors import HcrfError, InputError

logger = logging.getLogger("hcrf")

CONNECT_SECONDS = 10
TOKEN_ADVICE = (
    "Put the cluster's token in RAY_AUTH_TOKEN, in the file that RAY_AUTH_TOKEN_PATH names, "
    "or in ~/.ray/auth_token."
)


def available_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from ray._private.utils import get_num_cpus

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else sys.maxsize
    return max(1, min(allowed, get_num_cpus(override_docker_cpu_warning=True)))


@contextmanager
def embed(cpus: int) -> Iterator[None]:
    """Run a private Ray for the length of the block."""
    home = environment.make_private_home()
    client = environment.private_client()
    with environment.overridden({**client, **environment.private_server(home)}):
        keeper = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("keeper.py"), home, str(cpus)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # It must outlive a signal to our whole process group.
        )
    with ExitStack() as stack:
        stack.callback(keeper.communicate, "\n")
        stack.callback(forget_token)
        with loopback_only(client):
            assert keeper.stdout
            state, _, detail = keeper.stdout.read().partition(" ")
            if state != "ready":
                raise HcrfError(f"Ray did not start: {detail} One worker needs no Ray.")
            stack.enter_context(_connected(detail))
        yield


@contextmanager
def loopback_only(changes: environment.Changes) -> Iterator[None]:
    """Apply a private Ray's settings here, including those that Ray reads once, at import."""
    from ray._private import ray_constants

    with (
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),
        _replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        environment.overridden(changes),
    ):
        forget_token()
        yield


def forget_token() -> None:
    """Make Ray read its token and mode from the environment again."""
    from ray._private.authentication_test_utils import reset_auth_token_state

    reset_auth_token_state()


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
    """Ray itself would keep trying for minutes."""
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
    from ray._private import worker

    def log_notice(notice: dict[str, Any], ignore_prefix: bool) -> None:
        logger.debug("Ray reported: %s", *notice["lines"][:1])

    with ExitStack() as session:
        # Ray prints its notices, of a dead worker for one, among our results on standard output.
        session.enter_context(_replaced(worker, "print_to_stdstream", log_notice))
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


@contextmanager
def _replaced(module: ModuleType, name: str, value: object) -> Iterator[None]:
    before = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, before)
