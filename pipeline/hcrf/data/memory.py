"""Arrow tables and Python lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data import records
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch

NAME = "<memory>"


@dataclass(frozen=True)
class Held:
    batch: RawBatch

    @property
    def size(self) -> int:
        return self.batch.table.nbytes

    def batches(self) -> Iterator[RawBatch]:
        yield self.batch


def inspect(
    data: pa.Table | pa.RecordBatch | Sequence[Any], task: ReadTask, name: str = NAME
) -> Contents:
    if isinstance(data, pa.Table | pa.RecordBatch):
        batch = RawBatch(pa.table(data), np.arange(1, len(data) + 1))
    else:
        flat = records.are_flat(data)
        batch = records.to_batch(name, enumerate(data, 1), flat=flat, labelled=task.labelled)
    parts = list(batch.split(task.unit_bytes))
    if len(parts) > 1:  # A pickled slice would hold the whole table.
        parts = [replace(part, table=_copy(part.table)) for part in parts]
    return Contents(batch.table.schema, [Held(part) for part in parts])


def _copy(table: pa.Table) -> pa.Table:
    arrays = [pa.concat_arrays(column.chunks) for column in table.columns]
    return pa.Table.from_arrays(arrays, table.column_names)
