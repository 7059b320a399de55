"""The entry point of a submitted job on the cluster: set its environment, then run the command."""

import json
import os
import sys
from collections.abc import Mapping

from hcrf.cluster.environment import is_loopback

SETTINGS_VARIABLE = "HCRF_SUBMITTED_SETTINGS"
TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"


def inside_job() -> bool:
    """Return whether Ray's Jobs API started this process, whoever submitted the job."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_tracking_server(address: str) -> bool:
    return address.startswith("databricks") or (
        "://" in address and not address.startswith(("file:", "sqlite:"))
    )


def job_environment(node: Mapping[str, str]) -> dict[str, str]:
    """Return the node's environment variables, overridden by those that the submitter sent."""
    variables = dict(node)
    for name, value in json.loads(node.get(SETTINGS_VARIABLE, "{}")).items():
        # A loopback address is probably a forwarded port, so the node's own address wins.
        if not (node.get(name) and is_loopback(value)):
            variables[name] = value
    if not _keeps_runs(variables):
        variables["HCRF_TRACK"] = "0"
    return variables


def _keeps_runs(variables: Mapping[str, str]) -> bool:
    """Return whether the MLflow store would outlast the job's temporary folder."""
    tracking = variables.get(TRACKING_VARIABLE, "")
    return is_tracking_server(tracking) or tracking.startswith("sqlite:////")


def main() -> None:
    variables = job_environment(os.environ)
    if not _keeps_runs(variables):
        print(
            f"This job is not tracked. To track it, set {TRACKING_VARIABLE} to an MLflow server "
            "that the cluster can reach.",
            file=sys.stderr,
            flush=True,
        )
    os.execve(sys.executable, [sys.executable, "-P", "-m", "hcrf_jobs", *sys.argv[1:]], variables)
