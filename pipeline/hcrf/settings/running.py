"""Choices that every job makes in the same way."""

import os
from collections.abc import Sequence
from typing import Any

from hcrf.errors import InputError

# Ray takes about six seconds to start. Input of at least this many bytes is worth that wait.
LARGE_TO_TRAIN = 64 << 20
LARGE_TO_LABEL = 512 << 20

_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")


def should_track(track: bool | None, *, by_default: bool) -> bool:
    """Decide whether to log a job to MLflow.

    `track` decides if it is given, and then HCRF_TRACK if it is set. Otherwise a job is tracked if
    its kind is tracked `by_default`, or if MLFLOW_TRACKING_URI is set.
    """
    if track is not None:
        return track
    if not (switch := os.environ.get("HCRF_TRACK", "").strip().lower()):
        return by_default or bool(os.environ.get("MLFLOW_TRACKING_URI"))
    if switch not in _ON + _OFF:
        raise InputError(f"HCRF_TRACK must be one of {', '.join(_ON + _OFF)}, not {switch!r}.")
    return switch in _ON


def locations(*inputs: Any) -> list[Any]:
    """Pick the paths and URIs out of arguments that may also hold data, models or None."""
    items = (
        given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        for given in inputs
    )
    return [
        item for listed in items for item in listed[:10_000] if isinstance(item, str | os.PathLike)
    ]
