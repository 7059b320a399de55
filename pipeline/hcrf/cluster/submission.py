"""Run an hcrf command on a Ray cluster, through its Jobs API."""

import json
import logging
import os
import shlex
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, TextIO

from hcrf.cluster import environment
from hcrf.cluster.job import SETTINGS_VARIABLE, TRACKING_VARIABLE, is_tracking_server
from hcrf.cluster.ray.jobs import run_job
from hcrf.credentials import holds_secret
from hcrf.errors import InputError

logger = logging.getLogger("hcrf")

PACKAGES = ("hcrf_core", "hcrf", "hcrf_jobs")
LAUNCHER = ("python", "-P", "-c", "from hcrf.cluster.job import main; main()")
# A stopped job closes its MLflow run. By default Ray kills it three seconds after asking.
GENTLE_STOP = {"RAY_JOB_STOP_SIGNAL": "SIGINT", "RAY_JOB_STOP_WAIT_TIME_S": "30"}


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
    `env` holds further environment variables for the job. Ray stores and shows both the command
    and `env`, so put secrets in the nodes' environment instead.
    """
    arguments = _arguments(command)
    address = _dashboard(address)
    job_id = f"hcrf-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    entrypoint = shlex.join(["exec", *LAUNCHER, *arguments])
    follow = None if detach else log or sys.stdout
    return Submission(job_id, run_job(address, job_id, entrypoint, _runtime_env(env or {}), follow))


def _arguments(command: Sequence[str]) -> list[str]:
    arguments = [os.fspath(argument) for argument in command]
    if arguments[:1] == ["hcrf"]:
        del arguments[0]
    if isinstance(command, str) or not arguments:
        raise InputError("Give the command to run, as in: hcrf submit -- train DATA --out MODEL")
    if any(map(holds_secret, arguments)):
        raise InputError(
            "An address in the command has a user, password or query, which Ray would show with "
            "the job. Put credentials in the environment of the cluster's nodes."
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
    if holds_secret(tracking):
        logger.warning(
            "%s may hold credentials, so it is not sent to the cluster.", TRACKING_VARIABLE
        )
    elif is_tracking_server(tracking):
        shared[TRACKING_VARIABLE] = tracking
    for name in ("MLFLOW_EXPERIMENT_NAME", "MLFLOW_ARTIFACTS_DESTINATION"):
        if (value := os.environ.get(name)) and not holds_secret(value):
            shared[name] = value
    shared = {name: value for name, value in shared.items() if name not in env}
    specs = [find_spec(package) for package in PACKAGES]
    return {
        "py_modules": [os.path.dirname(spec.origin) for spec in specs if spec and spec.origin],
        "excludes": ["__pycache__"],
        "env_vars": {SETTINGS_VARIABLE: json.dumps(shared), **GENTLE_STOP, **env},
    }
