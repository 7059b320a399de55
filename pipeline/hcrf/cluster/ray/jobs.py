"""Submit a job through Ray's Jobs API, and follow it to its end."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from hcrf.cluster import environment
from hcrf.cluster.ray import internals
from hcrf.cluster.ray.connection import TOKEN_ADVICE
from hcrf.errors import HcrfError

logger = logging.getLogger("hcrf")

TIMEOUTS = (10, 120)  # Seconds to connect, and to wait for an answer.
OUTAGE_SECONDS = 60  # How long the dashboard may be unreachable while a job runs.


def run_job(
    address: str, job_id: str, entrypoint: str, runtime_env: dict[str, Any], log: TextIO | None
) -> int | None:
    """Submit a job, copy its output to `log`, and return its exit code. An interrupt stops it.

    With no `log`, return None at once and leave the job running.
    """
    with _explained(address):
        client = _client(address)
        try:
            client.submit_job(entrypoint=entrypoint, submission_id=job_id, runtime_env=runtime_env)
            logger.info("Submitted job %s to %s.", job_id, address)
            if log is None:
                return None
            asyncio.run(_copy_log(client, job_id, log))
            return _exit_code(client, job_id)
        except KeyboardInterrupt:
            if any(job.submission_id == job_id for job in client.list_jobs()):
                client.stop_job(job_id)
                logger.warning("Stopped job %s.", job_id)
            raise


def _client(address: str) -> Any:
    import ray

    if not ray.is_initialized():
        internals.reload_token()
    # Ray would prefer either variable to the address that it is given.
    with environment.overridden({"RAY_ADDRESS": None, "RAY_API_SERVER_ADDRESS": None}):
        return internals.job_client(address, TIMEOUTS)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Report the failures of Ray's client as our errors, and hide its messages below WARNING."""
    from ray.exceptions import AuthenticationError

    levels = {handler: handler.level for handler in logging.getLogger("ray").handlers}
    for handler, level in levels.items():
        handler.setLevel(max(level, logging.WARNING))
    try:
        yield
    except AuthenticationError:
        raise HcrfError(f"Ray at {address} refused the token. {TOKEN_ADVICE}") from None
    except OSError as error:
        raise HcrfError(
            f"No Ray dashboard answers at {address}; its port is usually 8265. ({error})"
        ) from None
    except RuntimeError as error:
        raise HcrfError(f"Ray at {address} did not take the job: {error}") from None
    finally:
        for handler, level in levels.items():
            handler.setLevel(level)


async def _copy_log(client: Any, job_id: str, log: TextIO) -> None:
    from aiohttp import ClientError

    try:
        async for text in client.tail_job_logs(job_id):
            log.write(text)
            log.flush()
    except (ClientError, OSError, RuntimeError) as error:
        logger.warning("The log of job %s broke off (%s); waiting for its end.", job_id, error)


def _exit_code(client: Any, job_id: str) -> int:
    last_answer = time.monotonic()
    while True:
        try:
            job = client.get_job_info(job_id)
        except (OSError, RuntimeError):
            if time.monotonic() - last_answer > OUTAGE_SECONDS:
                raise HcrfError(f"Ray stopped answering; job {job_id} may still run.") from None
        else:
            last_answer = time.monotonic()
            if job.status.is_terminal():
                break
        time.sleep(0.5)
    if job.status == "SUCCEEDED":
        return 0
    if job.status == "FAILED" and (job.driver_exit_code or 0) > 0:
        return int(job.driver_exit_code)
    logger.error("Job %s ended as %s: %s", job_id, job.status, job.message.partition("\n")[0])
    return 1
