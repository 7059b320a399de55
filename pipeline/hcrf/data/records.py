"""Python values as a batch: data in memory, and the items of JSON and XML files."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data import limits
from hcrf.data.arrays import from_numpy, lists, strings, structs
from hcrf.data.nesting import any_nested
from hcrf.data.rows import Contents, Piece, RawBatch, Record, Reject
from hcrf.data.values import LISTS, JsonNumber, flatten, is_tuple, named_text, text_of
from hcrf.errors import InputError

Span = tuple[int, int, str | None]
FieldValues = tuple[str | None, str | None, list[Span], str | None]

_NO_COLUMNS = pa.Table.from_arrays([], [])


def to_batch(
    file: str, numbered: Sequence[int], items: Sequence[Any], *, flat: bool, labelled: bool
) -> RawBatch:
    """Convert numbered items. A list stands for its `fields`, and a string for its `text`."""
    if flat and _are_plain(items):
        return RawBatch(_NO_COLUMNS, np.fromiter(numbered, np.int64), records=list(items))
    numbers, kept, tuples, rejects = [], [], [], []
    for number, item in zip(numbered, items, strict=True):
        try:
            row = _row(item, flat)
            fields = None if flat else row.pop("fields", None)
            flatten(row)  # It refuses what passes a limit.
            if not flat:
                tuples.append([_field(v, labelled) for v in (() if fields is None else fields)])
        except ValueError as error:
            rejects.append(Reject(file, number, str(error), _excerpt(item)))
        else:
            numbers.append(number)
            kept.append(row)
    if flat:
        return RawBatch(_NO_COLUMNS, np.array(numbers, np.int64), rejects, records=kept)
    names = dict.fromkeys(chain.from_iterable(kept))
    if len(names) > limits.MAX_CARRIED:
        raise InputError(f"{file}: {limits.TOO_MANY_KEYS}")
    columns = {name: _column([row.get(name) for row in kept]) for name in names}
    table = pa.table(columns | {"fields": _fields(tuples)})
    return RawBatch(table, np.array(numbers, np.int64), rejects)


def are_flat(items: Sequence[Any]) -> bool:
    """Whether the items have a key for each value, as opposed to listing their fields."""
    return bool(items) and not any(map(is_tuple, items))


def contents_of(head: RawBatch, pieces: Sequence[Piece], index: Sequence[str] = ()) -> Contents:
    """Describe a file by its first items."""
    if head.records is None:
        return Contents(head.table.schema, pieces, growing=True)
    fullest = max(head.records, key=len, default={})  # It shows the order of the keys best.
    names = dict.fromkeys(chain(fullest, *head.records))
    nested = (record for record in head.records if any_nested(record.values()))
    paths = dict.fromkeys(path for record in nested for path, _ in flatten(record) if path)
    schema = pa.schema([(name, pa.string()) for name in names])
    return Contents(schema, pieces, True, True, [p for p in paths if p not in names], index)


def _are_plain(items: Sequence[Any]) -> bool:
    """Whether all are dicts of single values under ordinary keys, which need no other check."""
    if set(map(type, items)) - {dict} or any_nested(chain.from_iterable(map(dict.values, items))):
        return False
    return all(
        type(name) is str and name.isprintable() and len(name) <= limits.MAX_NAME_LENGTH
        for name in set().union(*items)
    )


def _excerpt(item: Any) -> str:
    try:
        return repr(item)
    except RecursionError:
        return "..."


def _row(item: Any, flat: bool) -> Record:
    if isinstance(item, str):
        return {"text": item}
    if not flat and isinstance(item, LISTS):
        return {"fields": item}
    if not isinstance(item, Mapping):
        raise ValueError("the row is not an object with named columns.")
    row = {str(name): value for name, value in item.items()}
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


def _with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_floats(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return float(value) if type(value) is JsonNumber and not value.isdigit() else value


def _column(values: list[Any]) -> pa.Array:
    """Keep the values' type if they have one. A JSON number with decimals becomes a float."""
    if all(type(value) is int and abs(value) < 2**63 for value in values):
        return from_numpy(np.array(values, np.int64))
    if all(value is None for value in values):
        return pa.nulls(len(values))
    if not any(type(value) is str for value in values):
        try:
            return pa.array(_with_floats(values))
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # Values of several types have only their text in common.
    return strings([text_of(value) for value in values])
