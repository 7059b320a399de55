"""Writing, reading and verifying the Parquet and Arrow files of an output folder."""

import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.fs as fs
import pyarrow.parquet as pq
import xxhash

from hcrf import storage
from hcrf.data.rows import BATCH_ROWS
from hcrf.errors import HcrfError, InputError
from hcrf.labelling.manifest import DamagedError, Stored

PART_BYTES = 1 << 30  # S3 cannot rename an object that is larger than 5 GB.

_FIELD, _SPAN = "fields.list.element.", "fields.list.element.spans.list.element."
# These columns have few distinct values, so they are stored as dictionaries.
_REPETITIVE = ["source", "file", "reason"] + [
    parent + member
    for parent in (_FIELD, _SPAN)
    for member in ("label", "name", "confidence", "start", "end")
]


# An Arrow file is a stream, then this mark, then the stream's checksum. Release 0.1.0 wrote only
# the stream, which ends in a mark of Arrow's own.
_CHECKSUM_MARK, _CHECKSUM_BYTES = b"xxh3", 16
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class _Hashing(io.RawIOBase):
    """Hashes the bytes on their way to a stream, so that a part need not be read back."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self.stream, self.hash = stream, xxhash.xxh3_128()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return int(self.stream.write(data))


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
        self._hashing = _Hashing(self._stream)
        self._writer = pq.ParquetWriter(
            self._hashing,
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
            checksum = self._hashing.hash.hexdigest()
            self.written.append(Stored("", self._rows, size, self._name, checksum))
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


def read_blocks(location: str) -> Iterator[bytes]:
    system, path = storage.locate(location)
    try:
        with system.open_input_stream(path, compression=None) as stream:
            while block := stream.read(1 << 20):
                yield block
    except OSError as error:
        raise storage.failure(f"{location} cannot be read", error) from None


def is_intact(location: str, stored: Stored) -> bool:
    """Tell whether a file holds what was written. One without a checksum has to be readable."""
    if not storage.exists(location):
        return False
    if stored.checksum is None:
        return _is_readable(location)
    found = xxhash.xxh3_128()
    for block in read_blocks(location):
        found.update(block)
    return found.hexdigest() == stored.checksum


def _is_readable(location: str) -> bool:
    try:
        for table in read_parquet(location) if location.endswith(".parquet") else ():
            table.validate(full=True)
    except (OSError, ValueError, pa.ArrowException) as error:
        failure = storage.failure(f"{location} cannot be read", error)
        if not isinstance(failure, InputError):  # An outage is no damage.
            raise failure from None
        return False
    return True


def write_arrow(location: str, table: pa.Table, note: Any = None) -> Stored:
    """Store a small table and some JSON in one step."""
    table = table.replace_schema_metadata({"note": json.dumps(note)}).combine_chunks()
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    content = _with_checksum(sink.getvalue().to_pybytes())
    storage.write_bytes(location, content)
    name = location.rpartition("/")[2]
    return Stored("", len(table), len(content), name, xxhash.xxh3_128_hexdigest(content))


def _with_checksum(stream: bytes) -> bytes:
    return stream + _CHECKSUM_MARK + xxhash.xxh3_128_digest(stream)


def read_arrow(location: str) -> tuple[pa.Table, Any]:
    """Read what `write_arrow` stored. Raises DamagedError if it is missing or has changed."""
    content = storage.read_bytes(location) if storage.exists(location) else b""
    stream = content[: -len(_CHECKSUM_MARK) - _CHECKSUM_BYTES]
    if content.endswith(_END_OF_STREAM) or content == _with_checksum(stream):
        with suppress(pa.ArrowException, OSError, ValueError, KeyError, TypeError):
            table = pa.ipc.open_stream(content).read_all()
            table.validate(full=True)
            return table.replace_schema_metadata(), json.loads(table.schema.metadata[b"note"])
    raise DamagedError(f"{location} is missing or damaged.")
