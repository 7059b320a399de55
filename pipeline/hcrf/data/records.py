"""Python values as a batch: data in memory, and JSON that Arrow cannot read exactly."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy, lists, strings, structs
from hcrf.data.rows import RawBatch, Reject
from hcrf.data.values import is_tuple, named_text, text_of

Span = tuple[int, int, str | None]
FieldValues = tuple[str | None, str | None, list[Span], str | None]


def to_batch(
    file: str, records: Iterable[tuple[int, Any]], *, flat: bool, labelled: bool
) -> RawBatch:
    """Convert numbered records. A list stands for its `fields`, and a string for its `text`."""
    numbers, kept, tuples, rejects = [], [], [], []
    for number, record in records:
        try:
            row = _row(record, flat)
            if not flat:
                tuples.append([_field(value, labelled) for value in row.pop("fields", None) or ()])
        except (ValueError, RecursionError) as error:
            rejects.append(Reject(file, number, str(error), repr(record)))
        else:
            numbers.append(number)
            kept.append(row)
    fullest = max(kept, key=len, default={})  # It shows the order of the columns best.
    names = dict.fromkeys(name for row in (fullest, *kept) for name in row)
    columns = {name: _column([row.get(name) for row in kept], flat) for name in names}
    if not flat:
        columns["fields"] = _fields(tuples)
    return RawBatch(pa.table(columns), np.array(numbers, np.int64), rejects)


def are_flat(records: Sequence[Any]) -> bool:
    return bool(records) and not any(map(is_tuple, records))


def _row(record: Any, flat: bool) -> dict[str, Any]:
    if isinstance(record, str):
        return {"text": record}
    if not flat and isinstance(record, list | tuple):
        return {"fields": record}
    if not isinstance(record, Mapping):
        raise ValueError("the row is not an object with named columns.")
    row = {str(name): value for name, value in record.items()}
    "".join(row).encode()  # Arrow cannot name a column with a lone surrogate.
    if flat and isinstance(row.get("fields"), list):
        raise ValueError("the row has a list `fields`, but the first rows are a flat table.")
    if not flat and not is_tuple(row) and ("fields" in row or "text" not in row):
        raise ValueError("the row has no list `fields`, as the others do.")
    return row


def _field(value: Any, labelled: bool) -> FieldValues:
    name, text = named_text(value)
    if not labelled or not isinstance(value, Mapping):
        return text, None, [], name
    try:
        spans = [
            (_position(span["start"]), _position(span["end"]), text_of(span.get("label")))
            for span in value.get("spans") or ()
        ]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError("`spans` must list objects with a number `start` and `end`.") from None
    return text, text_of(value.get("label")), spans, name


def _position(value: Any) -> int:
    return int(value) if float(value) == int(value) and 0 <= int(value) < 2**31 else -1


def _fields(tuples: list[list[FieldValues]]) -> pa.ListArray:
    fields = [field for row in tuples for field in row]
    spans = [span for field in fields for span in field[2]]
    start, end = (from_numpy(np.array([span[i] for span in spans], np.int32)) for i in (0, 1))
    members = structs(start=start, end=end, label=strings([span[2] for span in spans]))
    values = structs(
        text=strings([field[0] for field in fields]),
        label=strings([field[1] for field in fields]),
        spans=lists([len(field[2]) for field in fields], members),
        name=strings([field[3] for field in fields]),
    )
    return lists([len(row) for row in tuples], values)


def _column(values: list[Any], as_text: bool) -> pa.Array:
    if not as_text and not any(isinstance(value, str) for value in values):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # Values of several types have only their text in common.
    return strings([text_of(value) for value in values])
