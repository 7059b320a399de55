"""Every use of Ray's private API, each with the reason why no public call will do.

pyproject.toml holds Ray to the minor version with which these were tested. Check each of them
before raising that bound; tests/pipeline/cluster/test_internals.py fails if one stops working.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

logger = logging.getLogger("hcrf")


def reload_token() -> None:
    """Make Ray read its token and authentication mode from the environment again.

    Ray reads them once in the life of a process, but each embedded Ray has a new token, and the
    calling program may connect to its own cluster before or after it.
    """
    raylet = import_module("ray._raylet")
    # In the other order, one of Ray's threads could load the old token.
    raylet.Config.initialize("")
    raylet.AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def local_driver() -> Iterator[None]:
    """Keep `ray.init` on loopback, and keep it from copying the environment of `uv run`.

    Environment variables control both, but Ray reads them only when it is imported. The calling
    program may have imported it already, and may want Ray's defaults afterwards.
    """
    from ray._private import ray_constants

    with (
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),
        _replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        yield


@contextmanager
def notices_logged() -> Iterator[None]:
    """Send Ray's notices, such as that of a dead worker, to our debug log.

    Ray prints them on standard output, in the middle of `--json`, whatever its logging options.
    """
    from ray._private import worker

    def log_notice(notice: dict[str, Any], ignore_prefix: bool) -> None:
        logger.debug("Ray reported: %s", *notice["lines"][:1])

    with _replaced(worker, "print_to_stdstream", log_notice):
        yield


def job_client(address: str, timeout: tuple[float, float]) -> Any:
    """Return a client of the Jobs API, with limits in seconds to connect and to get an answer.

    Ray's client has no such option, and waits for ever for a dashboard that hangs.
    """
    from ray.job_submission import JobSubmissionClient

    class ClientWithTimeout(JobSubmissionClient):
        def _do_request(self, *args: Any, **kwargs: Any) -> Any:
            return super()._do_request(*args, timeout=timeout, **kwargs)

    return ClientWithTimeout(address)


@contextmanager
def _replaced(module: ModuleType, name: str, value: object) -> Iterator[None]:
    before = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, before)
