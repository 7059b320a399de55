"""Run an hcrf command on a Ray cluster, through its Jobs API."""

import asyncio
import json
import logging
import os
import shlex
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, TextIO

from hcrf.cluster import environment
from hcrf.cluster.job import SETTINGS_VARIABLE, TRACKING_VARIABLE, is_tracking_server
from hcrf.cluster.ray.connection import TOKEN_ADVICE, forget_token
from hcrf.errors import HcrfError, InputError

logger = logging.getLogger("hcrf")

PACKAGES = ("hcrf_core", "hcrf", "hcrf_jobs")
LAUNCHER = ("python", "-P", "-c", "from hcrf.cluster.job import main; main()")
TIMEOUTS = (10, 120)  # Seconds to connect, and to wait for an answer.
OUTAGE_SECONDS = 60


@dataclass(frozen=True)
class Submission:
    job_id: str
    exit_code: int | None  # None if the job was left running.


def submit(
    command: Sequence[str],
    *,
    address: str | None = None,
    detach: bool = False,
    env: Mapping[str, str] | None = None,
    log: TextIO | None = None,
) -> Submission:
    """Run `hcrf COMMAND` on the cluster whose dashboard is at `address` (default: RAY_ADDRESS).

    The job runs this installation's code on the cluster's own Python and libraries. Its output is
    copied to `log` (default: standard output), and an interrupt stops it, unless it is detached.
    Ray keeps the command and `env`, further variables for the job, in its records: put secrets in
    the nodes' environment instead.
    """
    arguments = _arguments(command)
    address = _dashboard(address)
    job_id = f"hcrf-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    with _explained(address):
        client = _client(address)
        try:
            client.submit_job(
                entrypoint=shlex.join(["exec", *LAUNCHER, *arguments]),
                submission_id=job_id,
                runtime_env=_runtime_env(env or {}),
            )
            logger.info("Submitted job %s to %s.", job_id, address)
            if detach:
                return Submission(job_id, None)
            asyncio.run(_copy_log(client, job_id, log or sys.stdout))
            return Submission(job_id, _exit_code(client, job_id))
        except KeyboardInterrupt:
            if any(job.submission_id == job_id for job in client.list_jobs()):
                client.stop_job(job_id)
                logger.warning("Stopped job %s.", job_id)
            raise


def _arguments(command: Sequence[str]) -> list[str]:
    arguments = [os.fspath(argument) for argument in command]
    if arguments[:1] == ["hcrf"]:
        del arguments[0]
    if isinstance(command, str) or not arguments:
        raise InputError("Give the command to run, as in: hcrf submit -- train DATA --out MODEL")
    if any(map(environment.holds_secret, arguments)):
        raise InputError(
            "An address in the command holds credentials, which Ray would show with the job. "
            "Put them in the environment of the cluster's nodes."
        )
    return arguments


def _dashboard(address: str | None) -> str:
    address = address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS")
    if address and "://" not in address and ":" in address:
        address = f"http://{address}"
    if not (address and address.startswith(("http://", "https://"))):
        raise InputError(
            "Name the cluster's dashboard, as in http://HOST:8265, with --address or RAY_ADDRESS."
        )
    return address


def _runtime_env(env: Mapping[str, str]) -> dict[str, Any]:
    shared = environment.s3_settings()
    tracking = os.environ.get(TRACKING_VARIABLE, "")
    if environment.holds_secret(tracking):
        logger.warning("%s holds credentials, so it is not sent to the cluster.", TRACKING_VARIABLE)
    elif is_tracking_server(tracking):
        shared[TRACKING_VARIABLE] = tracking
    if experiment := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        shared["MLFLOW_EXPERIMENT_NAME"] = experiment
    shared = {name: value for name, value in shared.items() if name not in env}
    specs = [find_spec(package) for package in PACKAGES]
    return {
        "py_modules": [os.path.dirname(spec.origin) for spec in specs if spec and spec.origin],
        "excludes": ["__pycache__"],
        "env_vars": {SETTINGS_VARIABLE: json.dumps(shared), "RAY_JOB_STOP_SIGNAL": "SIGINT", **env},
    }


def _client(address: str) -> Any:
    import ray
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, *args: Any, **kwargs: Any) -> Any:
            return super()._do_request(*args, timeout=TIMEOUTS, **kwargs)  # Ray sets none.

    if not ray.is_initialized():
        forget_token()
    # Ray would prefer either variable to the address that it is given.
    with environment.overridden({"RAY_ADDRESS": None, "RAY_API_SERVER_ADDRESS": None}):
        return Client(address)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Turn the failures of Ray's client into sentences, and keep its chatter down."""
    from ray._private.runtime_env import packaging
    from ray.dashboard.modules import dashboard_sdk
    from ray.dashboard.modules.job import sdk
    from ray.exceptions import AuthenticationError

    for module in (packaging, dashboard_sdk, sdk):  # They set their own levels when imported.
        logging.getLogger(module.__name__).setLevel(logging.WARNING)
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


async def _copy_log(client: Any, job_id: str, log: TextIO) -> None:
    from aiohttp import ClientError

    try:
        async for text in client.tail_job_logs(job_id):
            log.write(text)
            log.flush()
    except (ClientError, OSError, RuntimeError) as error:
        logger.warning("The log of job %s broke off (%s); waiting for its end.", job_id, error)


def _exit_code(client: Any, job_id: str) -> int:
    heard = time.monotonic()
    while True:
        try:
            job = client.get_job_info(job_id)
        except (OSError, RuntimeError):
            if time.monotonic() - heard > OUTAGE_SECONDS:
                raise HcrfError(f"Lost touch with job {job_id}, which may still run.") from None
        else:
            heard = time.monotonic()
            if job.status.is_terminal():
                break
        time.sleep(0.5)
    if job.status == "SUCCEEDED":
        return 0
    if job.status == "FAILED" and (job.driver_exit_code or 0) > 0:
        return int(job.driver_exit_code)
    logger.error("Job %s ended as %s: %s", job_id, job.status, job.message.partition("\n")[0])
    return 1
