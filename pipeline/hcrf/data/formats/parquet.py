"""Parquet files, in runs of row groups or parts of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hcrf.data.arrays import to_numpy
from hcrf.data.casting import is_list
from hcrf.data.files import File
from hcrf.data.layout import ReadTask, table_contents
from hcrf.data.rows import BATCH_BYTES, BATCH_ROWS, Contents, RawBatch
from hcrf.storage import locate

# A part of a row group decodes the rows before it too. This bound keeps the total time linear.
MAX_GROUP_PARTS = 8
_LONG = 2000  # Bytes; a batch of repeated values that are this long may not fit in memory.


@dataclass(frozen=True)
class Groups:
    file: File
    groups: range
    first: int  # Rows of the file before these groups.
    rows: range  # The rows of the file to read, from 0.
    size: int

    def batches(self) -> Iterator[RawBatch]:
        with _open(self.file) as source:
            reader = _reader(source)
            size = self.size + sum(_long_values(self.file, source, reader, g) for g in self.groups)
            step = max(1, min(BATCH_ROWS, len(self.rows) * BATCH_BYTES // size))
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
def _open(file: File) -> Iterator[Any]:
    if file.compression:
        yield pa.BufferReader(file.read())
    else:
        system, path = locate(file.location)
        with system.open_input_file(path) as stream:
            yield stream


def _reader(source: Any, **options: Any) -> pq.ParquetFile:
    # Spark's old timestamps are read in microseconds, since nanoseconds end with the year 2262.
    return pq.ParquetFile(
        source,
        buffer_size=1 << 20,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",
        **options,
    )


def _long_values(file: File, source: Any, reader: pq.ParquetFile, g: int) -> int:
    """Return the decoded size of a row group's dictionary columns, if they have long values.

    The file's metadata counts each such value once, however many rows repeat it.
    """
    chunks = map(reader.metadata.row_group(g).column, range(reader.metadata.num_columns))
    paths = [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and chunk.num_values * chunk.total_uncompressed_size > 4 * BATCH_BYTES
    ]
    if not paths:
        return 0
    coded = _reader(source, metadata=reader.metadata, read_dictionary=paths)
    size = 0
    for batch in coded.iter_batches(1024, [g], paths, use_threads=False):
        leaves = [leaf for column in batch.columns for leaf in _dictionaries(column)]
        lengths = [to_numpy(pc.binary_length(leaf.dictionary)) for leaf in leaves]
        # The first batch that has values has the whole dictionary.
        if not size and all(len(own) and own.max() < _LONG for own in lengths):
            break
        for leaf, own in zip(leaves, lengths, strict=True):
            size += int(own[to_numpy(leaf.indices.drop_null())].sum())
        file.check_expansion(size)
    return size


def _dictionaries(array: pa.Array) -> Iterator[pa.DictionaryArray]:
    if pa.types.is_dictionary(array.type):
        yield array
    elif pa.types.is_struct(array.type):
        for member in array.flatten():
            yield from _dictionaries(member)
    elif is_list(array.type) or pa.types.is_map(array.type):
        yield from _dictionaries(array.values)


def inspect(file: File, task: ReadTask) -> Contents:
    with _open(file) as source:
        reader = _reader(source)
        metadata, schema = reader.metadata, reader.schema_arrow
    pieces: list[Groups] = []
    first = 0
    for g in range(metadata.num_row_groups):
        group = metadata.row_group(g)
        if not group.num_rows:
            continue
        file.check_expansion(group.total_byte_size)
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
    return table_contents(file.location, schema, pieces)


def _whole(piece: Groups) -> bool:
    return piece.rows.start == piece.first
