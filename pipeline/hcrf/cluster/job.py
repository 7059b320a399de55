"""The start of a submitted job, on the cluster: settle the environment, then become the command."""

import json
import os
import sys
from collections.abc import Mapping

from hcrf.cluster.environment import is_loopback

SETTINGS_VARIABLE = "HCRF_SUBMITTED_SETTINGS"
TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"


def inside_job() -> bool:
    """Whether Ray's Jobs API started this process, for `hcrf submit` or anybody else."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_tracking_server(address: str) -> bool:
    return address.startswith("databricks") or (
        "://" in address and not address.startswith(("file:", "sqlite:"))
    )


def job_environment(node: Mapping[str, str]) -> dict[str, str]:
    """The node's variables with the submitter's settings laid over them."""
    variables = dict(node)
    for name, value in json.loads(node.get(SETTINGS_VARIABLE, "{}")).items():
        # The submitter may reach through a forwarded port what the node knows by its real name.
        if not (node.get(name) and is_loopback(value)):
            variables[name] = value
    tracking = variables.get(TRACKING_VARIABLE, "")
    if not (is_tracking_server(tracking) or tracking.startswith("sqlite:////")):
        variables["HCRF_TRACK"] = "0"
    return variables


def main() -> None:
    variables = job_environment(os.environ)
    if variables.get("HCRF_TRACK") == "0":
        print(
            f"This job is not tracked (HCRF_TRACK=0). To track it, set {TRACKING_VARIABLE} to an "
            "MLflow server that the cluster can reach.",
            file=sys.stderr,
            flush=True,
        )
    os.execve(sys.executable, [sys.executable, "-P", "-m", "hcrf_jobs", *sys.argv[1:]], variables)
