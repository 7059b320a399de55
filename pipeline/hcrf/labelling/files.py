"""Writing and reading the Parquet and Arrow files of an output folder."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.fs as fs
import pyarrow.parquet as pq

from hcrf import storage
from hcrf.data.rows import BATCH_ROWS
from hcrf.errors import HcrfError
from hcrf.labelling.manifest import Stored

PART_BYTES = 1 << 30  # S3 cannot rename an object that is larger than 5 GB.

_FIELD, _SPAN = "fields.list.element.", "fields.list.element.spans.list.element."
# These columns have few distinct values, so they are stored as dictionaries.
_REPETITIVE = ["source", "file", "reason"] + [
    parent + member
    for parent in (_FIELD, _SPAN)
    for member in ("label", "name", "confidence", "start", "end")
]


class Drafts:
    """Parquet files in a staging folder, under names that no other attempt will use."""

    def __init__(self, staging: str, schema: pa.Schema) -> None:
        self.written: list[Stored] = []
        self._staging, self._schema = staging, schema
        self._system, self._folder = storage.locate(staging)
        self._writer: pq.ParquetWriter | None = None
        self._name, self._rows = "", 0

    def __enter__(self) -> "Drafts":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                self._close()
        finally:
            if self._writer:  # Remove the unfinished file, since the disk may be full.
                with suppress(OSError):
                    self._writer.close()
                with suppress(OSError, HcrfError):
                    self._stream.close()
                    storage.remove(f"{self._staging}/{self._name}")

    def write(self, table: pa.Table) -> None:
        with self._errors():
            (self._writer or self._open()).write_table(table)
            self._rows += len(table)
        if self._stream.tell() > PART_BYTES:
            self._close()

    def _open(self) -> pq.ParquetWriter:
        self._name, self._rows = f"{uuid.uuid4().hex}.parquet", 0
        if isinstance(self._system, fs.LocalFileSystem):
            self._system.create_dir(self._folder)
        self._stream = self._system.open_output_stream(f"{self._folder}/{self._name}")
        self._writer = pq.ParquetWriter(
            self._stream,
            self._schema,
            compression="zstd",
            use_dictionary=_REPETITIVE,
            write_statistics=["source"],
        )
        return self._writer

    def _close(self) -> None:
        if self._writer:
            with self._errors():
                self._writer.close()
                size = self._stream.tell()
                self._stream.close()
                if isinstance(self._system, fs.LocalFileSystem):
                    with open(f"{self._folder}/{self._name}", "rb+") as file:
                        os.fsync(file.fileno())
            self.written.append(Stored("", self._rows, size, self._name))
            self._writer = None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HcrfError(
                f"{self._staging} cannot be written: {error}. The same command will carry on."
            ) from None


def read_parquet(*locations: str) -> Iterator[pa.Table]:
    for system, path in map(storage.locate, locations):
        with system.open_input_file(path) as stream:
            for batch in pq.ParquetFile(stream, pre_buffer=False).iter_batches(BATCH_ROWS):
                yield pa.Table.from_batches([batch])


def write_arrow(location: str, table: pa.Table, note: Any = None) -> int:
    """Store a small table and some JSON in one step. Returns the size."""
    table = table.replace_schema_metadata({"note": json.dumps(note)}).combine_chunks()
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    content = sink.getvalue().to_pybytes()
    storage.write_bytes(location, content)
    return len(content)


def read_arrow(location: str) -> tuple[pa.Table, Any]:
    try:
        table = pa.ipc.open_stream(storage.read_bytes(location)).read_all()
    except (pa.ArrowException, OSError):
        raise HcrfError(f"{location} is damaged. Delete it, and run again.") from None
    return table.replace_schema_metadata(), json.loads(table.schema.metadata[b"note"])
