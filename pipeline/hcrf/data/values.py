"""Turns Python values into the text of fields.

Every Python row passes through here, whether it was given to `Model.label`, to `hcrf.label` or to
the MLflow pyfunc, or was parsed from a file. This module does not import Arrow.
"""

import json
import re
import unicodedata
from collections.abc import Container, Mapping
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from hcrf.data import limits

LISTS = (list, tuple, np.ndarray)
NESTED = (*LISTS, dict, Mapping)
METADATA = ("id", "source")  # These columns describe a row, and are never among its fields.

# A decimal with this many places is a price, such as 9.50. One with more was padded by its type.
MAX_KEPT_DECIMALS = 4
TIME_PADDING = r"(?:(\.\d*[1-9])|\.)0*([-+Z].*|)$"  # The zeros that end a fraction of a second.

NamedText = tuple[str | None, str | None]  # A field's name and its text.


class JsonNumber(str):
    """A number from a JSON file, as it was written."""

    __slots__ = ()


@lru_cache(maxsize=1 << 16)
def key(name: str) -> str:
    """The form in which names are compared: without case, outer spaces or the coding of accents."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def text_of(value: Any) -> str | None:
    """A value as a person would write it. NaN, and pandas' NA and NaT, are missing values.

    `hcrf.data.casting` gives the same texts for whole Arrow columns.
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, NESTED):
        return _as_json(value)
    if type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, float | np.floating):
        return plain_number(str(value))
    if isinstance(value, Decimal):
        exponent = value.as_tuple().exponent
        padded = not isinstance(exponent, int) or -exponent > MAX_KEPT_DECIMALS
        return plain_number(str(value)) if padded else f"{value:f}"
    if isinstance(value, np.datetime64 | np.timedelta64):
        return text_of(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, timedelta):
        return duration_text(value // timedelta(microseconds=1), 6)
    if isinstance(value, datetime | time):
        return re.sub(TIME_PADDING, r"\1\2", str(value)).removesuffix(" 00:00:00")
    return str(value)


def plain_number(text: str) -> str:
    """A number without zeros after its last decimal, and without an exponent unless it is vast."""
    number = Decimal(text)
    if not number:
        return "0"
    if not number.is_finite() or ("e" in text and not -10 <= number.adjusted() <= 20):
        return text
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def duration_text(count: int, decimals: int) -> str:
    """A duration of `count` units of 10 ** -decimals seconds, as in `36:05:00` or `-0:00:01.5`."""
    seconds, fraction = divmod(abs(count), 10**decimals)
    clock = f"{'-' * (count < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{decimals}}".rstrip("0") if fraction else clock


def _as_json(value: Any, depth: int = 0) -> str:
    if depth > limits.MAX_DEPTH:
        raise ValueError(limits.TOO_DEEP)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        members = (f"{_as_json(str(k))}: {_as_json(v, depth + 1)}" for k, v in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, LISTS):
        return "[" + ", ".join(_as_json(item, depth + 1) for item in value) + "]"
    if isinstance(value, JsonNumber):
        return value
    return json.dumps(value, ensure_ascii=False, default=text_of)


def named_text(field: Any) -> NamedText:
    """Read a member of `fields`, which is a value or a mapping with `text` and perhaps `name`."""
    if type(field) is str:
        return None, field
    if not isinstance(field, Mapping):
        return None, text_of(field)
    if field and not field.keys() & {"text", "label", "spans"}:
        raise ValueError("a field has no `text`.")
    return (text_of(field.get("name")) or "").strip() or None, text_of(field.get("text"))


def join_path(path: str, name: Any) -> str:
    """The name of a member of the object at `path`. A blank key stands for the object itself."""
    name = str(name).strip()
    return f"{path}.{name}" if path and name else path or name


def flatten(record: Mapping[Any, Any], aside: Container[str] = ()) -> list[NamedText]:
    """The values inside a record, each named by its path. The items of a list share one name.

    aside: the keys of the paths to leave out.
    """
    found: list[NamedText] = []

    def visit(value: Any, path: str, depth: int) -> None:
        if len(path) > limits.MAX_NAME_LENGTH:
            raise ValueError(
                f"a key is longer than the limit of {limits.MAX_NAME_LENGTH:,} characters."
            )
        if isinstance(value, str) or not isinstance(value, NESTED):
            found.append((path or None, text_of(value)))
        elif depth > limits.MAX_DEPTH:
            raise ValueError(limits.TOO_DEEP)
        elif isinstance(value, LISTS):
            for item in value:
                visit(item, path, depth + 1)
        else:
            for name, member in value.items():
                if key(inner := join_path(path, name)) not in aside:
                    visit(member, inner, depth + 1)

    visit(record, "", 0)
    return found


def value_at(value: Any, wanted: str, path: str = "") -> Any:
    """The value whose path has the key `wanted`, or a list of them if the path crosses a list."""
    if isinstance(value, LISTS):
        items = [value_at(item, wanted, path) for item in value]
        return items if any(item is not None for item in items) else None
    for name, member in value.items() if isinstance(value, Mapping) else ():
        inner = join_path(path, name)
        if key(inner) == wanted:
            return member
        below = wanted.startswith(key(inner) + ".")
        if below and (found := value_at(member, wanted, inner)) is not None:
            return found
    return None


def single(value: Any) -> Any:
    """The item of a list that has only one. Scrapy's loaders put every value in a list."""
    if isinstance(value, LISTS) and len(value) <= 1:
        return value[0] if len(value) else None
    return value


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
        return text_of(single(members["text"])) or ""
    return flatten(row, METADATA)
