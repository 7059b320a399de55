"""CSV and TSV. Arrow parses each block; Python's `csv` takes over where rows are irregular."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as pv

from hcrf.data import limits
from hcrf.data.files import File
from hcrf.data.formats.blocks import HEAD_BYTES, Text, halves, reject
from hcrf.data.formats.grid import HEAD_ROWS, Grid, Line, find_table, known_names, warn_of_footer
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch, Reject
from hcrf.data.values import key
from hcrf.errors import InputError

SEPARATORS = ",;\t|"
ONE_COLUMN = "\x1f"  # As a separator, this leaves each line whole, though quotes still count.
TAIL_BYTES = 4096
_DIALECT_ROWS = 60

# How to read a line that breaks the usual rules: as Spark escapes quotes, with its quotes as text,
# or as a spreadsheet program would.
_REPAIRS: list[dict[str, Any]] = [
    {"escapechar": "\\", "doublequote": False, "strict": True},
    {"quoting": csv.QUOTE_NONE},
    {},
]


@dataclass(frozen=True)
class CsvSyntax:
    """The syntax of one file. Without a separator, each line is one cell and quotes are text."""

    text: Text
    grid: Grid
    separator: str | None
    spaced: bool = False  # A space follows each separator.

    def cut(self, buffer: bytes) -> tuple[int, int]:
        data = np.frombuffer(buffer, np.uint8)
        ends, quotes, returns = (np.flatnonzero(data[:-1] == mark) for mark in b'\n"\r')
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0] + 1
        regular = self.separator and len(ends) and np.all(data[returns + 1] == ord("\n"))
        if regular and ends[-1] > len(buffer) // 2 and self._plainly_quoted(buffer[: ends[-1]]):
            return int(ends[-1]), len(ends)
        # Latin-1 has one character a byte. The last line may be cut short, so it is left out.
        sizes = [len(row) for row, _ in self._rows(_split(buffer.decode("latin-1"))[:-1], True)]
        return sum(sizes), len(sizes)

    def parse(self, block: bytes, first: int) -> Iterator[RawBatch]:
        if columns := self._parse_fast(block):
            yield self.grid.from_columns(columns, first + np.arange(len(columns[0])), [])
        elif parts := halves(self, block, first):
            yield from parts
        else:
            rejects: list[Reject] = []
            yield self.grid.from_lines(self.lines(block, first, rejects)).rejecting(rejects)

    def lines(self, block: bytes, first: int, rejects: list[Reject]) -> Iterator[Line]:
        try:
            decoded = block.decode("utf-8", "surrogateescape" if self.text.given else "strict")
        except UnicodeDecodeError as error:
            raise self.text.not_text(first + block.count(b"\n", 0, error.start)) from None
        for number, (row, cells) in enumerate(self._rows(_split(decoded)), first):
            if len(row) > limits.MAX_LINE_BYTES:
                start = row[:1000].encode(errors="replace")
                rejects.append(reject(self.grid.file, number, limits.TOO_LONG, start))
            else:
                yield number, cells

    def _rows(self, lines: list[str], partial: bool = False) -> Iterator[tuple[str, list[str]]]:
        """Yield each row's text and cells. A line with a stray quote is a row by itself.

        If the lines are `partial`, stop before a row whose quote may yet be closed.
        """
        if not self.separator:
            yield from ((line, [line.rstrip("\r\n")]) for line in lines)
            return
        csv.field_size_limit(2**31 - 1)
        at = 0
        while at < len(lines):
            start, reader = (
                at,
                self._reader(map(lines.__getitem__, range(at, len(lines))), strict=True),
            )
            try:
                for cells in reader:
                    own = lines[at : start + reader.line_num]
                    if len(own) > 1 and self._are_rows(own):
                        break
                    yield "".join(own), cells
                    at += len(own)
            except csv.Error as error:
                if partial and "end of data" in str(error):
                    return
            if at < len(lines):
                yield lines[at], self._repaired(lines[at].rstrip("\r\n"))
                at += 1

    def _reader(self, lines: Any, **dialect: Any) -> Any:
        return csv.reader(
            lines, delimiter=self.separator or ",", skipinitialspace=self.spaced, **dialect
        )

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether two stray quotes have joined lines that each have all the table's cells."""
        count = len(self.grid.names) - 1
        unlikely = count > 0 if self.separator == "\t" else count > 1 and len(lines) > 2
        return unlikely and all(line.count(self.separator or "") == count for line in lines)

    def _repaired(self, line: str) -> list[str]:
        readings = []
        for dialect in _REPAIRS[0 if '\\"' in line else 1 :]:
            with suppress(csv.Error):
                readings.append(next(self._reader([line], **dialect)))
        return next(
            (cells for cells in readings if len(cells) == len(self.grid.names)), readings[0]
        )

    def _parse_fast(self, block: bytes) -> list[pa.Array] | None:
        if not (self.separator and self.grid.names and self._plainly_quoted(block)) or self.spaced:
            return None
        names = [str(j) for j in range(len(self.grid.names))]
        try:
            table = pv.read_csv(
                pa.BufferReader(block),
                pv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
                pv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns]

    def _plainly_quoted(self, block: bytes) -> bool:
        """Whether every quote opens a cell, closes one, or is doubled inside one.

        A line end inside quotes must not lie between two lines that could be rows by themselves.
        """
        if b'"' not in block:
            return True
        data = np.frombuffer(b"".join([b"\n", block, b"\n"]), np.uint8)
        quotes, ends = (np.flatnonzero(data == mark) for mark in b'"\n')
        edge = np.isin(np.arange(256), list(f'{self.separator}"\r\n'.encode()))
        if len(quotes) % 2 or not edge[data[np.append(quotes[::2] - 1, quotes[1::2] + 1)]].all():
            return False
        inside = quotes.searchsorted(ends[1:-1]) % 2 == 1
        if not inside.any() or len(self.grid.names) < 2:
            return True
        separators = np.flatnonzero(data == ord(self.separator or ","))
        full = np.diff(separators.searchsorted(ends)) == len(self.grid.names) - 1
        return not np.any(inside & full[:-1] & full[1:])


def _split(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def inspect(file: File, task: ReadTask) -> Contents:
    text = Text(file, task.reading.encoding)
    syntax = CsvSyntax(text, Grid(file.location, (), False, 1), None)
    sample = text.utf8(next(text.blocks(syntax.cut, HEAD_BYTES))[0], 1)
    text.require_text(sample)
    declared = re.match(rb'"?sep=([ -~\t])"?\r?\n', sample)  # Excel's way to name the separator.
    separator = task.reading.separator or (declared and declared[1].decode())
    if not separator and task.segments and not task.labelled and file.suffix == ".txt":
        syntax = replace(syntax, grid=Grid(file.location, ("text",), False, 1))
    else:
        rows = [line for line in _split(sample.decode("utf-8", "replace")) if line.strip()]
        syntax = _dialect(syntax, rows[bool(declared) : _DIALECT_ROWS], separator or None, task)
        lines = (line for line in _lines(syntax) if "".join(line[1]).strip())
        head = list(islice(lines, bool(declared), HEAD_ROWS))
        grid, whole = find_table(file.location, head, task), next(lines, None) is None
        syntax = replace(syntax, grid=replace(grid, start=max(grid.start, 1 + bool(declared))))
        warn_of_footer(file.location, head, head[-1][1] if head and whole else _last(syntax))
    return syntax.grid.contents(text.spans(syntax, task.unit_bytes))


def _dialect(syntax: CsvSyntax, lines: list[str], given: str | None, task: ReadTask) -> CsvSyntax:
    """Choose the separator that most rows have, and find the table's width and spacing."""

    def rows(separator: str) -> list[list[str]]:
        return [cells for _, cells in replace(syntax, separator=separator)._rows(lines)]

    separator = given or _separator(syntax.text.file, lines, {s: rows(s) for s in SEPARATORS}, task)
    found = rows(separator)
    later = [cell for cells in found for cell in cells[1:] if cell]
    spaced = separator != " " and 3 * sum(cell[0] == " " for cell in later) > 2 * len(later)
    grid = replace(syntax.grid, names=("",) * max(map(len, found), default=0))
    return replace(syntax, grid=grid, separator=separator, spaced=spaced)


def _separator(
    file: File, lines: list[str], rows: dict[str, list[list[str]]], task: ReadTask
) -> str:
    usual = "\t" if file.suffix in (".tsv", ".tab") else ","
    found = [s for s, own in rows.items() if 2 * sum(len(cells) > 1 for cells in own) > len(own)]
    if lines and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0]):  # As R's write.table writes.
        return " "
    if lines and key(lines[0].strip().strip('"')) in known_names(task) and task.segments:
        return ONE_COLUMN
    if not found or (usual == "\t" and (usual in found or found[0] not in lines[0])):
        return usual
    if len(found) == 1:
        return found[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("".join(line[-2000:] for line in lines), found)
    if dialect is None or not dialect.delimiter:
        marks = " or ".join(map(repr, found))
        raise InputError(f"{file.location}: cells may end at {marks}. Name the --separator.")
    return dialect.delimiter


def _lines(syntax: CsvSyntax) -> Iterator[Line]:
    """The file's rows, read no further than they are used."""
    first = 1
    for block, count in syntax.text.blocks(syntax.cut, HEAD_BYTES):
        yield from syntax.lines(syntax.text.utf8(block, first), first, [])
        first += count


def _last(syntax: CsvSyntax) -> list[str]:
    """The cells of the last line that is not empty, if it can be reached without reading all."""
    text = syntax.text
    if text.wide or text.file.compression:
        return []
    with text.file.open(max(text.file.size - TAIL_BYTES, 0)) as stream:
        tail = text.utf8(stream.read(), 2).decode(errors="replace")
    lines = tail.rstrip(f"{syntax.separator} \r\n").splitlines()
    if len(lines) < 2 or '"' in lines[-1]:  # It may be only the end of a row.
        return []
    return next(syntax._rows(lines[-1:]))[1]
