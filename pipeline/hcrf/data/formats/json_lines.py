"""JSON Lines. Each line is parsed by itself, except that Arrow parses blocks of regular tuples."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as pj

from hcrf.data import limits, records
from hcrf.data.casting import is_list
from hcrf.data.checks import NOT_UTF8
from hcrf.data.formats.blocks import HEAD_BYTES, Text, halves, reject
from hcrf.data.formats.grid import EMPTY
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch, Reject
from hcrf.data.values import JsonNumber

_LINES_A_BATCH = 4096


def _integer(text: str) -> int | str:
    return int(text) if len(text) < 100 else JsonNumber(text)


# Python's parser is slower, but also reads the NaN and the raw tabs that crawlers write.
LENIENT = json.JSONDecoder(parse_float=JsonNumber, parse_int=_integer, strict=False)
STRICT = msgspec.json.Decoder(float_hook=JsonNumber)
NOT_STRICT = msgspec.MsgspecError, UnicodeError, RecursionError


@dataclass(frozen=True)
class Lines:
    file: str
    labelled: bool
    flat: bool = False
    schema: pa.Schema | None = None  # That of the first tuples, if Arrow reads them exactly.

    def cut(self, buffer: bytes) -> tuple[int, int]:
        return buffer.rfind(b"\n") + 1, buffer.count(b"\n")

    def parse(self, block: bytes, first: int) -> Iterator[RawBatch]:
        if self.schema and (batch := self._parse_fast(block, first)):
            yield batch
        elif self.schema and (parts := halves(self, block, first)):
            yield from parts
        else:
            lines = split_lines(block)
            for at in range(0, len(lines), _LINES_A_BATCH):
                yield self._parse_each(lines[at : at + _LINES_A_BATCH], first + at)

    def _parse_each(self, lines: list[bytes], first: int) -> RawBatch:
        numbers, items, rejects = parse_lines(self.file, lines, first)
        batch = records.to_batch(self.file, numbers, items, flat=self.flat, labelled=self.labelled)
        return _counting_empty(batch.rejecting(rejects), len(lines))

    def _parse_fast(self, block: bytes, first: int) -> RawBatch | None:
        """Return None unless Python would read the same rows."""
        data = np.frombuffer(block.removesuffix(b"\n"), np.uint8)
        starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
        lengths = np.diff(starts, append=len(data) + 1) - 1
        lines = np.flatnonzero(lengths > 1)
        if not len(lines) or lengths.max() > limits.MAX_LINE_BYTES:
            return None
        if np.any(data[starts[lines]] != ord("{")) or np.any(
            data[starts[lengths == 1]] != ord("\r")
        ):
            return None
        table = _read(block, self.schema)
        if table is None or table.num_rows != len(lines) or table["fields"].null_count:
            return None
        for column in table.columns:  # A long integer is rounded to a float.
            if column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
                return None
        return _counting_empty(RawBatch(table, lines + first), len(starts))


def split_lines(block: bytes) -> list[bytes]:
    return block.removesuffix(b"\n").split(b"\n") if block else []


def parse_lines(
    file: str, lines: list[bytes], first: int
) -> tuple[Sequence[int], list[Any], list[Reject]]:
    """Return the numbers and the values of the good lines, and the rejects."""
    if max(map(len, lines), default=0) <= limits.MAX_LINE_BYTES:
        with suppress(*NOT_STRICT):
            return range(first, first + len(lines)), list(map(STRICT.decode, lines)), []
    items, rejects = {}, []
    for number, line in enumerate(lines, first):
        try:
            if len(line) > limits.MAX_LINE_BYTES:
                rejects.append(reject(file, number, limits.TOO_LONG, line))
            elif line.strip():
                items[number] = _parse(line)
        except (ValueError, RecursionError) as error:
            rejects.append(reject(file, number, _cause(error, line), line))
    return list(items), list(items.values()), rejects


def _parse(line: bytes) -> Any:
    try:
        return STRICT.decode(line)
    except NOT_STRICT:
        return LENIENT.decode(line.decode("utf-8-sig"))


def _cause(error: Exception, line: bytes) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return NOT_UTF8 if isinstance(error, UnicodeError) else limits.TOO_DEEP
    hint = " Lines must end with LF or CR LF, not with CR alone." * (b"\r" in line.strip())
    return f"the line is not JSON: {error.msg} (column {error.colno}).{hint}"


def _counting_empty(batch: RawBatch, lines: int) -> RawBatch:
    empty = lines - len(batch.numbers) - len(batch.rejects)
    return replace(batch, skipped={EMPTY: empty}) if empty else batch


def _read(block: bytes, schema: pa.Schema | None) -> pa.Table | None:
    """With a schema, Arrow stops at a new key or a deeper value before either can do harm."""
    options = pj.ReadOptions(use_threads=False, block_size=len(block) + 1)
    unexpected = "error" if schema else "infer"
    parsing = pj.ParseOptions(explicit_schema=schema, unexpected_field_behavior=unexpected)
    try:
        table = pj.read_json(pa.BufferReader(block), options, parsing)
        table.validate(full=True)
    except (pa.ArrowException, UnicodeError):
        return None
    return table


def _without_times(kind: pa.DataType) -> pa.DataType:
    """Arrow takes strings that look like dates for timestamps."""
    if pa.types.is_struct(kind):
        return pa.struct([(member.name, _without_times(member.type)) for member in kind])
    if is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _tuple_schema(lines: list[bytes], labelled: bool) -> pa.Schema | None:
    """Return the schema of good lines, if its `fields` cannot hide a fault in some of the rows."""
    table = _read(b"\n".join(lines), None) if lines else None
    if table is None or "fields" not in table.column_names:
        return None
    schema = pa.schema(_without_times(pa.struct(table.schema)))
    kind = schema.field("fields").type
    if not is_list(kind) or not pa.types.is_struct(kind.value_type):
        return schema if kind == pa.list_(pa.string()) else None
    members = _members(kind.value_type)
    spans = members.get("spans", pa.null())
    words = [members.get("label"), members.get("name")]
    if labelled and spans not in (pa.null(), pa.list_(pa.null())):
        span = _members(spans.value_type) if is_list(spans) else {}
        if not span.get("start") == span.get("end") == pa.int64():
            return None
        words.append(span.get("label"))
    plain = all(word in (None, pa.null(), pa.string()) for word in words)
    return schema if plain and members.get("text") == pa.string() else None


def _members(kind: pa.DataType) -> dict[str, pa.DataType]:
    return {member.name: member.type for member in kind} if pa.types.is_struct(kind) else {}


def inspect(text: Text, task: ReadTask) -> Contents:
    syntax = Lines(text.file.location, task.labelled)
    for block, _ in text.blocks(syntax.cut, HEAD_BYTES):
        lines = split_lines(text.utf8(block, 1))
        numbers, items, _ = parse_lines(syntax.file, lines, 0)
        if items:
            break
    flat = records.are_flat(items)
    head = records.to_batch(syntax.file, numbers, items, flat=flat, labelled=task.labelled)
    schema = None if flat else _tuple_schema([lines[i] for i in head.numbers], task.labelled)
    spans = text.spans(replace(syntax, flat=flat, schema=schema), task.unit_bytes)
    return records.contents_of(head, spans)
