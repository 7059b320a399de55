"""Runs, models and the registry in MLflow, which is only ever imported by a child process."""

from hcrf.tracking.registry import (
    FetchedModel,
    alias_version,
    check_alias,
    check_model_name,
    fetch_model,
    is_model_uri,
    latest_version,
    move_alias,
    roll_back,
    tag_version,
)
from hcrf.tracking.run import Run, start_run
from hcrf.tracking.server import ui

__all__ = [
    "FetchedModel",
    "Run",
    "alias_version",
    "check_alias",
    "check_model_name",
    "fetch_model",
    "is_model_uri",
    "latest_version",
    "move_alias",
    "roll_back",
    "start_run",
    "tag_version",
    "ui",
]
