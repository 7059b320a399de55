"""JSON Lines. Arrow parses each block; Python takes over where Arrow fails or would alter data."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as pj

from hcrf.data import limits, memory, records
from hcrf.data.checks import NOT_UTF8
from hcrf.data.columns import as_text, is_list, unify
from hcrf.data.files import File
from hcrf.data.formats.blocks import HEAD_BYTES, Text, halves, reject, too_long
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch, Reject
from hcrf.errors import InputError

# Arrow's parser overflows the stack on deep nesting, for which a short line has no room.
SHORT_LINE = 4_096
MAX_DEPTH = 200


class _Number(float):
    """A number that prints as it was written."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def _integer(text: str) -> int | str:
    return int(text) if len(text) < 20 and text != "-0" else text


_decode = json.JSONDecoder(parse_float=_Number, parse_int=_integer, strict=False).decode


@dataclass(frozen=True)
class Lines:
    file: str
    labelled: bool
    flat: bool = False
    names: tuple[str, ...] = ()  # A flat table's columns, as far as they are known.

    def cut(self, buffer: bytes) -> tuple[int, int]:
        count = np.count_nonzero(np.frombuffer(buffer, np.uint8) == ord("\n"))
        return buffer.rfind(b"\n") + 1, int(count)

    def parse(self, block: bytes, first: int) -> Iterator[RawBatch]:
        if batch := self._parse_fast(block, first):
            yield self._arranged(batch)
        elif parts := halves(self, block, first):
            yield from parts
        else:
            rejects: list[Reject] = []
            values = self.values(block, first, rejects)
            batch = records.to_batch(self.file, values, flat=self.flat, labelled=self.labelled)
            yield self._arranged(batch.rejecting(rejects))

    def _arranged(self, batch: RawBatch) -> RawBatch:
        """A flat table's columns as text, in the order of the whole file."""
        if not self.flat:
            return batch
        columns = dict.fromkeys(self.names, pa.nulls(len(batch.numbers), pa.string()))
        for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
            columns[name] = as_text(column.combine_chunks())
        return replace(batch, table=pa.table(columns))

    def values(self, block: bytes, first: int, rejects: list[Reject]) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(block.split(b"\n"), first):
            try:
                if len(line) > limits.MAX_LINE_BYTES:
                    raise ValueError(too_long())
                if line.strip():
                    yield number, _decode(line.decode("utf-8-sig"))
            except UnicodeError:
                rejects.append(reject(self.file, number, NOT_UTF8, line))
            except json.JSONDecodeError as error:
                reason = f"the line is not JSON: {error.msg} (column {error.colno})."
                if b"\r" in line.strip():
                    reason += " Lines must end with LF or CR LF, not with CR alone."
                rejects.append(reject(self.file, number, reason, line))
            except (ValueError, RecursionError) as error:
                rejects.append(reject(self.file, number, str(error), line))

    def _parse_fast(self, block: bytes, first: int) -> RawBatch | None:
        data = np.frombuffer(block, np.uint8)
        starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
        lengths = np.diff(starts, append=len(block) + 1) - 1
        lines = np.flatnonzero(lengths > 1)
        if not len(lines) or np.any(data[starts[lines]] != ord("{")):
            return None
        if np.any(lengths == 1) and np.any(data[starts[lengths == 1]] != ord("\r")):
            return None
        long = np.flatnonzero(lengths > SHORT_LINE)
        if any(_too_much(data[starts[i] : starts[i] + lengths[i]]) for i in long):
            return None
        schema = pa.schema([(name, pa.string()) for name in self.names])
        try:
            table = _read(_quote_scalars(data), schema) if self.flat else _read(block)
            if not self.flat and _has_numbers(table):  # In fields, and only there, they are text.
                quoted = _read(_quote_scalars(data))["fields"]
                table = table.set_column(table.column_names.index("fields"), "fields", quoted)
        except (pa.ArrowException, UnicodeError, RecursionError):
            return None
        exact = table.num_rows == len(lines) and self._is_exact(table)
        return RawBatch(table, lines + first) if exact else None

    def _is_exact(self, table: pa.Table) -> bool:
        """Whether Python would read the same rows."""
        if self.flat:
            return not any(map(pa.types.is_nested, table.schema.types))
        if "fields" not in table.column_names or table["fields"].null_count:
            return False
        for column in table.columns:  # A long integer is rounded to a float.
            if column.type == pa.float64() and pc.max(pc.abs(column)).as_py() >= 2**53:
                return False
        return _is_plain(table["fields"].type, self.labelled)


def _too_much(line: np.ndarray) -> bool:
    if len(line) > limits.MAX_LINE_BYTES:
        return True
    opens, closes = (np.flatnonzero(line | 32 == ord(mark)) for mark in "{}")  # And [ and ].
    return bool(np.max(np.arange(len(opens)) - np.searchsorted(closes, opens)) > MAX_DEPTH)


def _is_plain(kind: pa.DataType, labelled: bool) -> bool:
    """Whether `fields` has a type that cannot hide a fault in some of the rows."""
    if not is_list(kind):
        return False
    members = _members(kind.value_type)
    if not pa.types.is_struct(kind.value_type):
        return kind.value_type in (pa.string(), pa.null())
    spans = members.get("spans", pa.null())
    if labelled and spans not in (pa.null(), pa.list_(pa.null())):
        span = _members(spans.value_type) if is_list(spans) else {}
        if not span.get("start") == span.get("end") == pa.int64():
            return False
    words = (members.get("label"), members.get("name"))
    return members.get("text") == pa.string() and pa.float64() not in words


def _members(kind: pa.DataType) -> dict[str, pa.DataType]:
    return {member.name: member.type for member in kind} if pa.types.is_struct(kind) else {}


def _has_numbers(table: pa.Table) -> bool:
    numbers = (pa.list_(pa.int64()), pa.list_(pa.float64()))
    return "fields" in table.column_names and table["fields"].type in numbers


def _read(block: bytes | np.ndarray, schema: pa.Schema | None = None) -> pa.Table:
    options = pj.ReadOptions(use_threads=False, block_size=len(block) + 1)
    source = pa.BufferReader(pa.py_buffer(block))
    table = pj.read_json(source, options, pj.ParseOptions(explicit_schema=schema))
    wanted = pa.schema(_without_times(pa.struct(table.schema)))
    if wanted != table.schema:  # Arrow takes strings that look like dates for timestamps.
        return _read(block, wanted)
    table.validate(full=True)
    return table


def _without_times(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([(member.name, _without_times(member.type)) for member in kind])
    if is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


_SCALAR = np.isin(np.arange(256), list(b"0123456789+-.eEtrufals"))


def _quote_scalars(data: np.ndarray) -> np.ndarray:
    """Put quotes around numbers, true and false, so that Arrow keeps them as they are written."""
    quotes = data == ord('"')
    slashes = np.flatnonzero(data[:-1] == ord("\\"))
    if len(slashes):  # In a run of backslashes, every second one escapes the next byte.
        run = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
        quotes[slashes[(slashes - run) % 2 == 0] + 1] = False
    bare = _SCALAR[data] & ~np.logical_xor.accumulate(quotes)
    edges = np.flatnonzero(np.diff(bare, prepend=False, append=False)).reshape(-1, 2)
    edges = edges[data[edges[:, 0]] != ord("u")]  # The end of null.
    return np.insert(data, edges.ravel(), ord('"')) if len(edges) else data


def inspect(file: File, task: ReadTask) -> Contents:
    with file.open() as stream:
        guess = json.detect_encoding(stream.read(4))
    text = Text(file, codecs.lookup(task.reading.encoding or guess).name)
    syntax = Lines(file.location, task.labelled)
    head, rejects = b"", list[Reject]()
    values: list[Any] = []
    for block, _ in text.blocks(syntax.cut, HEAD_BYTES):
        head = text.utf8(block, 1)
        if values := [value for _, value in syntax.values(head, 1, rejects)]:
            break
    if _is_document(head, values):
        return memory.inspect(_document(text), task, file.location)
    if records.are_flat(values):
        sample = records.to_batch(file.location, enumerate(values), flat=True, labelled=False)
        syntax = replace(syntax, flat=True, names=tuple(sample.table.column_names))
    spans = text.spans(syntax, task.unit_bytes)

    def survey() -> Iterator[pa.Schema]:
        return (batch.table.schema for span in spans for batch in span.batches())

    if not syntax.flat:
        return Contents(next(syntax.parse(head, 1)).table.schema, spans, survey=survey)
    names = unify(survey()).names
    syntax = replace(syntax, names=tuple(names))
    schema = pa.schema([(name, pa.string()) for name in names])
    return Contents(schema, [replace(span, syntax=syntax) for span in spans])


def _document(text: Text) -> list[Any]:
    with text.file.open() as stream:
        content = stream.read().decode(text.encoding)
    try:
        rows = _decode(content.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{text.file.location}: neither JSON Lines nor JSON: {error}.") from None
    if not isinstance(rows, list):
        raise InputError(f"{text.file.location}: JSON must hold one row a line, or a list of rows.")
    return rows


def _is_document(head: bytes, values: list[Any]) -> bool:
    """Whether the file is indented JSON, or one array that holds all the rows."""
    if head.lstrip().partition(b"\n")[0].strip() in (b"[", b"{"):
        return True
    only = values[0] if len(values) == 1 and isinstance(values[0], list) else []
    return any(isinstance(v, list) or (isinstance(v, dict) and "label" not in v) for v in only)
