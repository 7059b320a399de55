"""Moves between Python, NumPy and Arrow.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes longer than a small job.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FEW = 100


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array, null: int = 0) -> np.ndarray:
    """Numbers or booleans, read-only, with `null` for each missing one."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8()), null).view(bool)
    if not len(array):
        return np.zeros(0, str(array.type))
    if array.null_count:
        array = pc.coalesce(array, from_numpy(np.array([null], str(array.type)))[0])
    return np.frombuffer(array.buffers()[1], str(array.type), array.offset + len(array))[
        array.offset :
    ]


def offsets(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    result = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=result[1:])
    return result


def strings(values: Sequence[str | None]) -> pa.StringArray:
    """Lone surrogates become invalid UTF-8, for which their rows are rejected later."""
    if len(values) > _FEW and (array := joined_strings(values)) is not None:
        return array
    encoded = [value.encode("utf-8", "surrogatepass") if value else b"" for value in values]
    valid = _bits(np.array([value is not None for value in values], bool))
    ends = pa.py_buffer(offsets(list(map(len, encoded))))
    return pa.StringArray.from_buffers(len(values), ends, pa.py_buffer(b"".join(encoded)), valid)


def joined_strings(values: Sequence[Any]) -> pa.StringArray | None:
    """Convert all the values in one step. Returns None unless they are strings without NUL."""
    try:
        data = "\0".join(values).encode("utf-8", "surrogatepass")
    except TypeError:
        return None
    gaps = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    if len(gaps) != len(values) - 1:
        return None
    ends = np.concatenate([[0], gaps - np.arange(len(gaps)), [len(data) - len(gaps)]])
    buffers = pa.py_buffer(ends.astype(np.int32)), pa.py_buffer(data.translate(None, b"\0"))
    return pa.StringArray.from_buffers(len(values), *buffers)


def lists(lengths: np.ndarray | Sequence[int], values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(from_numpy(offsets(lengths)), values)


def structs(**members: pa.Array) -> pa.StructArray:
    return pa.StructArray.from_arrays(list(members.values()), list(members))


def take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """Take a few rows. Arrow's own `take` would first copy all the chunks into one."""
    order, starts = rows.argsort(), offsets(list(map(len, column.chunks)))
    by_chunk = np.split(rows[order], rows[order].searchsorted(starts[1:-1]))
    pieces = zip(column.chunks, by_chunk, starts, strict=False)
    found = pa.chunked_array([c.take(from_numpy(at - s)) for c, at, s in pieces], column.type)
    return found.combine_chunks().take(from_numpy(order.argsort()))


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
