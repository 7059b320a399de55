"""CSV and TSV. Arrow parses each block; Python takes over where rows are ragged or misquoted."""

import codecs
import csv
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as pv

from hcrf.data import limits
from hcrf.data.files import File
from hcrf.data.formats.blocks import HEAD_BYTES, Text, halves, reject, too_long
from hcrf.data.formats.grid import HEAD_ROWS, Grid, Line, find_table, warn_of_footer
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch, Reject
from hcrf.errors import InputError

log = logging.getLogger("hcrf")

SEPARATORS = ",;\t|"
ENCODING_BYTES = 4 << 20
TAIL_BYTES = 4096

_INSIDE = r'(?:[^"]++|"")*+'
_END = r"(?:\r\n?|\n|\Z)"


@dataclass(frozen=True)
class CsvSyntax:
    """The syntax of one file. Without a separator, each line is one cell."""

    grid: Grid
    separator: str | None
    spaced: bool = False  # A space follows each separator.

    def _rows(self, block: bytes, *, partial: bool = False) -> list[bytes]:
        """A line with an unclosed quote is a row by itself, so that it swallows no others."""
        patterns = [self._well_formed(), rf"[^\r\n]*+{_END}"]
        if partial and self.separator:  # A quote that is open at the end may yet be closed.
            patterns.insert(1, rf'(?:{self._cell()}{re.escape(self.separator)})*+ *"{_INSIDE}\Z')
        return re.findall("|".join(patterns).encode(), block)[:-1]  # The last match is empty.

    def _cell(self) -> str:
        plain = rf"[^{re.escape(self.separator or '')}\r\n]*+"
        gap = "" if self.separator == " " else " *+"
        return rf'(?:{gap}"{_INSIDE}"{gap}|(?!{gap}"){plain})' if self.separator else plain

    def _well_formed(self) -> str:
        more = rf"(?:{re.escape(self.separator)}{self._cell()})*+" if self.separator else ""
        return rf'[^"\r\n]*+{_END}|{self._cell()}{more}{_END}'

    def cut(self, buffer: bytes) -> tuple[int, int]:
        data = np.frombuffer(buffer, np.uint8)
        ends, quotes, returns = (np.flatnonzero(data[:-1] == mark) for mark in b'\n"\r')
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0] + 1
        regular = self.separator and len(ends) and np.all(data[returns + 1] == ord("\n"))
        if regular and ends[-1] > len(buffer) // 2 and self._plainly_quoted(buffer[: ends[-1]]):
            return int(ends[-1]), len(ends)
        rows = self._rows(buffer, partial=True)
        return (len(buffer) - len(rows[-1]), len(rows) - 1) if rows else (0, 0)

    def parse(self, block: bytes, first: int) -> Iterator[RawBatch]:
        if columns := self._parse_fast(block):
            yield self.grid.from_columns(columns, first + np.arange(len(columns[0])), [])
        elif parts := halves(self, block, first):
            yield from parts
        else:
            rejects: list[Reject] = []
            yield self.grid.from_lines(self.lines(block, first, rejects)).rejecting(rejects)

    def lines(self, block: bytes, first: int, rejects: list[Reject]) -> Iterator[Line]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
        well_formed = re.compile(self._well_formed().encode())
        for number, row in enumerate(self._rows(block), first):
            if len(row) > limits.MAX_LINE_BYTES:
                rejects.append(reject(self.grid.file, number, too_long(), row))
                continue
            line = row.decode("utf-8", "surrogateescape").rstrip("\r\n")
            if not self.separator:
                yield number, [line]
            elif '"' in line and well_formed.fullmatch(row):
                spaced = self.spaced or f'{self.separator} "' in re.sub(f'"{_INSIDE}"', '"', line)
                yield (
                    number,
                    next(csv.reader([line], delimiter=self.separator, skipinitialspace=spaced)),
                )
            else:  # Quotes that enclose no cell are text.
                cells = line.split(self.separator)
                yield number, [cell.lstrip(" ") for cell in cells] if self.spaced else cells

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
        """Whether every quote opens a cell, closes one, or is doubled inside one."""
        data = np.frombuffer(b"".join([b"\n", block, b"\n"]), np.uint8)
        quotes = np.flatnonzero(data == ord('"'))
        edge = np.isin(np.arange(256), list(f'{self.separator}"\r\n'.encode()))
        outside = np.append(quotes[::2] - 1, quotes[1::2] + 1)
        return len(quotes) % 2 == 0 and bool(edge[data[outside]].all())


def inspect(file: File, task: ReadTask) -> Contents:
    text = Text(file, task.reading.encoding or _encoding(file))
    syntax = CsvSyntax(Grid(file.location, (), False, 1), None)
    sample = text.utf8(next(text.blocks(syntax.cut, HEAD_BYTES))[0], 1)
    declared = re.match(rb'"?sep=([ -~\t])"?\r?\n', sample)  # Excel's way to name the separator.
    separator = task.reading.separator or (declared and declared[1].decode())
    if not separator and task.segments and not task.labelled and file.suffix == ".txt":
        syntax = replace(syntax, grid=Grid(file.location, ("text",), False, 1))
    else:
        outline = _outline(sample)
        separator = separator or _separator(file, outline)
        following = set(re.findall(f"{re.escape(separator)}(.)", "\n".join(outline))) - {'"'}
        syntax = replace(syntax, separator=separator, spaced=following == {" "})
        lines = (line for line in _lines(text, syntax) if "".join(line[1]).strip())
        head = list(islice(lines, bool(declared), HEAD_ROWS))
        grid, whole = find_table(file.location, head, task), next(lines, None) is None
        syntax = replace(syntax, grid=replace(grid, start=max(grid.start, 1 + bool(declared))))
        warn_of_footer(file.location, head, head[-1][1] if head and whole else _last(text, syntax))
    spans = text.spans(syntax, task.unit_bytes)
    return Contents(syntax.grid.schema, spans, syntax.grid.headed)


def _lines(text: Text, syntax: CsvSyntax) -> Iterator[Line]:
    """The file's rows, read no further than they are used."""
    first = 1
    for block, count in text.blocks(syntax.cut, HEAD_BYTES):
        yield from syntax.lines(text.utf8(block, first), first, [])
        first += count


def _last(text: Text, syntax: CsvSyntax) -> list[str]:
    """The cells of the last line that is not empty, if it can be reached without reading all."""
    if text.wide or text.file.compression:
        return []
    with text.file.open(max(text.file.size - TAIL_BYTES, 0)) as stream:
        tail = text.utf8(stream.read(), 2).rstrip(f"{syntax.separator} \r\n".encode())
    lines = tail.splitlines()
    if len(lines) < 2 or b'"' in lines[-1]:  # It may be only the end of a row.
        return []
    return next(syntax.lines(lines[-1], 2, []), (2, []))[1]


def _encoding(file: File) -> str:
    with file.open() as stream:
        sample = stream.read(ENCODING_BYTES)
    # UTF-8 with a few damaged rows is still UTF-8.
    decoded = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    beyond_ascii = len(decoded) - len(decoded.encode("ascii", "ignore"))
    if 2 * decoded.count("\ufffd") <= beyond_ascii and 4 * sample.count(0) <= len(sample):
        return "utf-8"
    import chardet

    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample),
        prefer_superset=True,
    )["encoding"]
    if found is None:
        raise InputError(f"{file.location}: this is not text. If it is, name its --encoding.")
    log.info("%s: read as %s (if that is wrong, name its --encoding).", file.location, found)
    return codecs.lookup(found).name


def _outline(sample: bytes) -> list[str]:
    """The first rows that are not empty, with a lone quote for each quoted cell."""
    lines = sample.decode("utf-8", "replace").replace("\0", "").splitlines(keepends=True)
    unquoted = re.sub(f'"{_INSIDE}"', '"', "".join(lines[:HEAD_ROWS]))
    return [row for row in unquoted.splitlines() if row.strip()]


def _separator(file: File, rows: list[str]) -> str:
    usual = "\t" if file.suffix in (".tsv", ".tab") else ","
    found = [s for s in SEPARATORS if 2 * sum(s in row for row in rows) > len(rows)]
    if not found or (usual == "\t" and (usual in found or found[0] not in rows[0])):
        return usual
    if len(found) == 1:
        return found[0]
    import clevercsv

    sample = "\n".join(row[:2000] for row in rows).replace('"', "x")
    dialect = clevercsv.Detector().detect(sample, found)
    if dialect is None or not dialect.delimiter:
        marks = " or ".join(map(repr, found))
        raise InputError(f"{file.location}: cells may end at {marks}. Name the --separator.")
    return dialect.delimiter
