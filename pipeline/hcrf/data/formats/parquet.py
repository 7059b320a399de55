"""Parquet files, in runs of row groups or parts of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hcrf.data.files import File
from hcrf.data.layout import ReadTask
from hcrf.data.rows import BATCH_BYTES, BATCH_ROWS, Contents, RawBatch
from hcrf.storage import locate

# A part of a row group decodes the rows before it too. This bound keeps the total time linear.
MAX_GROUP_PARTS = 8


@dataclass(frozen=True)
class Groups:
    file: File
    groups: range
    first: int  # Rows of the file before these groups.
    rows: range  # The rows of the file to read, from 0.
    size: int

    def batches(self) -> Iterator[RawBatch]:
        step = max(1, min(BATCH_ROWS, len(self.rows) * BATCH_BYTES // self.size))
        with _open(self.file) as reader:
            position = self.first
            for batch in reader.iter_batches(step, list(self.groups), use_threads=False):
                start = max(position, self.rows.start)
                stop = min(position + len(batch), self.rows.stop)
                if start < stop:
                    table = pa.Table.from_batches([batch[start - position : stop - position]])
                    yield RawBatch(table, np.arange(start + 1, stop + 1))
                position += len(batch)
                if position >= self.rows.stop:
                    return


@contextmanager
def _open(file: File) -> Iterator[pq.ParquetFile]:
    system, path = locate(file.location)
    with file.open() if file.compression else system.open_input_file(path) as stream:
        source = pa.BufferReader(stream.read()) if file.compression else stream
        yield pq.ParquetFile(
            source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )


def inspect(file: File, task: ReadTask) -> Contents:
    with _open(file) as reader:
        metadata, schema = reader.metadata, reader.schema_arrow
    pieces: list[Groups] = []
    first = 0
    for g in range(metadata.num_row_groups):
        group = metadata.row_group(g)
        if not group.num_rows:
            continue
        # Dictionary encoding hides most of the size of repeated values.
        values = sum(group.column(c).num_values for c in range(group.num_columns))
        size, stop = max(group.total_byte_size, 8 * values, 1), first + group.num_rows
        if pieces and pieces[-1].size + size <= task.unit_bytes and _whole(pieces[-1]):
            last = pieces.pop()
            groups, rows = range(last.groups.start, g + 1), range(last.first, stop)
            pieces.append(Groups(file, groups, last.first, rows, last.size + size))
        else:
            parts = max(1, min(round(size / task.unit_bytes), MAX_GROUP_PARTS, group.num_rows))
            cuts = [first + group.num_rows * part // parts for part in range(parts + 1)]
            for rows in (range(*pair) for pair in pairwise(cuts)):
                pieces.append(Groups(file, range(g, g + 1), first, rows, size // parts))
        first = stop
    return Contents(schema, pieces)


def _whole(piece: Groups) -> bool:
    return piece.rows.start == piece.first
