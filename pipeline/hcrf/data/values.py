"""Turns Python values into the text of fields.

Every Python row passes through here, whether it was given to `Model.label`, to `hcrf.label` or to
the MLflow pyfunc, or was parsed from a file. This module does not import Arrow.
"""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hcrf.data import limits

LISTS = (list, tuple, np.ndarray)
METADATA = ("id", "source")  # These columns describe a row, and are never among its fields.

NamedText = tuple[str | None, str | None]  # A field's name and its text.


def key(name: str) -> str:
    """The form in which names are compared: without case, outer spaces or the coding of accents."""
    return unicodedata.normalize("NFC", name.strip().casefold())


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


def named_text(field: Any) -> NamedText:
    """Read a member of `fields`, which is a value or a mapping with `text` and perhaps `name`."""
    if type(field) is str:
        return None, field
    if not isinstance(field, Mapping):
        return None, text_of(field)
    if field and not field.keys() & {"text", "label", "spans"}:
        raise ValueError("a field has no `text`.")
    return (text_of(field.get("name")) or "").strip() or None, text_of(field.get("text"))


def flatten(value: Any, path: str = "", depth: int = 0) -> Iterator[NamedText]:
    """The values inside a record, each named by its path. The items of a list share one name."""
    if depth > limits.MAX_DEPTH:
        raise ValueError(f"a value is nested more deeply than the limit of {limits.MAX_DEPTH}.")
    if isinstance(value, Mapping):
        for name, member in value.items():
            name = str(name).strip()
            yield from flatten(member, f"{path}.{name}" if path else name, depth + 1)
    elif isinstance(value, LISTS):
        for item in value:
            yield from flatten(item, path, depth + 1)
    else:
        yield path or None, text_of(value)


def is_tuple(row: Any) -> bool:
    """Whether a row lists its fields, as opposed to having a key for each."""
    if isinstance(row, Mapping):
        return isinstance(row.get("fields", ""), (*LISTS, type(None)))
    return isinstance(row, LISTS)


def fields_of(row: Any, segments: bool) -> list[NamedText] | str:
    """The fields of a row, or else its raw string. `segments`: the key `text` holds that string."""
    if isinstance(row, LISTS):
        return [named_text(field) for field in row]
    if isinstance(row, str):
        return row
    if not isinstance(row, Mapping):
        if text_of(row) is None:
            return []
        raise ValueError(f"it is a {type(row).__name__}, not a list of fields or a dict.")
    if is_tuple(row):
        fields = fields_of(row["fields"], segments)
        return fields or (segments and text_of(row.get("text"))) or []
    members = {key(str(name)): value for name, value in row.items()}
    if segments and "text" in members:
        return text_of(members["text"]) or ""
    return list(flatten({name: row[name] for name in row if key(str(name)) not in METADATA}))
