"""Choices that every job makes in the same way."""

import os
from collections.abc import Sequence
from typing import Any

# Ray takes about six seconds to start, which input of this many bytes repays.
LARGE_TO_TRAIN = 64 << 20
LARGE_TO_LABEL = 512 << 20


def should_track(track: bool | None, *, by_default: bool) -> bool:
    """Unless told, training is tracked; other jobs are when MLFLOW_TRACKING_URI is set."""
    if track is None and os.environ.get("HCRF_TRACK"):
        return os.environ["HCRF_TRACK"] != "0"
    return by_default or bool(os.environ.get("MLFLOW_TRACKING_URI")) if track is None else track


def locations(*inputs: Any) -> list[Any]:
    """The paths and URIs among some arguments, which may also be data, models or None."""
    items = (
        given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        for given in inputs
    )
    return [
        item for listed in items for item in listed[:10_000] if isinstance(item, str | os.PathLike)
    ]
