"""Turns Python values into the text of fields.

Every Python row passes through here, whether it was given to `Model.label`, to `hcrf.label` or to
the MLflow pyfunc, or was parsed from a file. This module does not import Arrow.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

LISTS = (list, tuple, np.ndarray)


def text_of(value: Any) -> str | None:
    """A value as the text of a cell. NaN, and pandas' NA and NaT, are missing values."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, np.ndarray | np.bool_):
        return text_of(value.tolist())
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if type(value).__name__ == "NAType" or value != value else str(value)


def text_of_field(field: Any) -> str | None:
    """The text of a member of `fields`, which is a value or a mapping with the key `text`."""
    if type(field) is str:
        return field
    if not isinstance(field, Mapping):
        return text_of(field)
    if field and not field.keys() & {"text", "label", "spans"}:
        raise ValueError("a field has no `text`.")
    return text_of(field.get("text"))
