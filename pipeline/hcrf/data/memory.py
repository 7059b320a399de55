"""Data in memory: Python lists, and anything that has Arrow's stream interface."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data import records
from hcrf.data.layout import ReadTask, table_contents
from hcrf.data.rows import Contents, RawBatch
from hcrf.data.values import text_of
from hcrf.errors import InputError

NAME = "<memory>"
SOURCE = "table"  # The source of a flat table that names none.


@dataclass(frozen=True)
class Held:
    batch: RawBatch

    @property
    def size(self) -> int:
        return self.batch.table.nbytes + 16 * sum(map(len, self.batch.records or ()))

    def batches(self) -> Iterator[RawBatch]:
        yield self.batch


def is_table(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__")


def inspect(data: Any, task: ReadTask) -> Contents:
    if is_table(data):
        data = _as_table(data)
    if isinstance(data, pa.Table):
        batch = RawBatch(data, np.arange(1, len(data) + 1))
        contents = table_contents(NAME, data.schema, _pieces(batch, task))
        # pandas and Polars number the columns that have no names.
        numbered = all(name in (str(i), f"column_{i}") for i, name in enumerate(data.column_names))
        return replace(contents, headed=not numbered)
    flat = records.are_flat(data)
    batch = records.to_batch(NAME, range(1, len(data) + 1), data, flat=flat, labelled=task.labelled)
    return records.contents_of(batch, _pieces(batch, task))


def _pieces(batch: RawBatch, task: ReadTask) -> list[Held]:
    parts = list(batch.split(task.unit_bytes))
    if len(parts) > 1:  # A pickled slice would hold the whole table.
        parts = [replace(part, table=_copy(part.table)) for part in parts]
    return [Held(part) for part in parts]


def _copy(table: pa.Table) -> pa.Table:
    arrays = [pa.concat_arrays(column.chunks) for column in table.columns]
    return pa.Table.from_arrays(arrays, table.column_names)


def _as_table(data: Any) -> pa.Table | Sequence[Any]:
    """Return a table or, for a single column such as a Series, its values."""
    if isinstance(data, pa.Table):
        return data
    try:
        if type(data).__module__.startswith("pandas"):
            return _from_pandas(data) if data.ndim == 2 else list(data)
        chunks = pa.chunked_array(data)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"The {type(data).__name__} cannot be read: {error}") from None
    return (
        pa.Table.from_struct_array(chunks)
        if pa.types.is_struct(chunks.type)
        else chunks.to_pylist()
    )


def _from_pandas(frame: Any) -> pa.Table:
    """A column of mixed types has only its values' texts in common."""
    frame = frame.rename(columns=str)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        try:
            pa.array(frame[name], from_pandas=True)
        except (pa.ArrowException, OverflowError):
            frame[name] = frame[name].map(text_of)
    return pa.Table.from_pandas(frame)


def telling_name(source: str | None) -> str | None:
    """Return a source's name, unless it is the one that all tables in memory share."""
    return None if source == SOURCE else source
