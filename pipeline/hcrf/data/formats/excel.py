"""Workbooks. A sheet is read whole, as one unit."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetVisibleEnum,
)

from hcrf.data.files import File
from hcrf.data.formats.blocks import COMPRESSION_RATIO
from hcrf.data.formats.format_codes import shown
from hcrf.data.formats.grid import HEAD_ROWS, Grid, Line, find_table, warn_of_footer
from hcrf.data.formats.xlsx import Xlsx
from hcrf.data.layout import ReadTask
from hcrf.data.rows import BATCH_ROWS, Contents, RawBatch
from hcrf.errors import InputError

log = logging.getLogger("hcrf")


class _Book(NamedTuple):
    cells: CalamineWorkbook
    xlsx: Xlsx | None
    has_merges: bool  # Calamine cannot tell the merged cells of an .ods file.

    def sheet(self, name: str) -> CalamineSheet:
        if self.xlsx:
            self.xlsx.check_extent(name)
        return self.cells.get_sheet_by_name(name, load_merged_cells=self.has_merges)


@dataclass(frozen=True)
class Sheet:
    file: File
    name: str
    grid: Grid

    @property
    def size(self) -> int:
        return self.file.size * COMPRESSION_RATIO

    def batches(self) -> Iterator[RawBatch]:
        with _open(self.file) as book:
            lines = _lines(book.sheet(self.name), book)
            while some := list(islice(lines, BATCH_ROWS)):
                yield self.grid.from_lines(some)


@contextmanager
def _open(file: File) -> Iterator[_Book]:
    content = file.read()
    parts = Xlsx(file, content) if content.startswith(b"PK") else None
    try:
        try:
            cells = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except CalamineError:
            if not parts:
                raise
            cells = CalamineWorkbook.from_filelike(io.BytesIO(parts.repacked()))
        yield _Book(
            cells, parts if parts and parts.is_xml else None, not (parts and parts.is_open_document)
        )
    except CalamineError as error:
        raise InputError(f"{file.location}: cannot be read as a workbook: {error}") from None


def _lines(sheet: CalamineSheet, book: _Book) -> Iterator[Line]:
    """The rows from the first cell that is not empty. A merged cell stands in each of its rows."""
    if sheet.start is None:
        return
    (top, left), formats = sheet.start, book.xlsx.formats(sheet.name) if book.xlsx else iter(())
    ranges = sheet.merged_cell_ranges if book.has_merges else None
    merged = {first: last for first, last in ranges or () if last[0] > first[0]}
    below: dict[int, tuple[int, str]] = {}  # By column: a merged cell's last row, and its text.
    formatted, codes = 0, dict[int, str | None]()
    for row, cells in enumerate(sheet.to_python(), top):
        if set(map(type, cells)) != {str}:
            while formatted <= row:
                formatted, codes = next(formats, (1 << 30, {}))
            own = codes if formatted == row + 1 else {}
            cells = [
                v if type(v) is str else shown(v, own.get(j)) for j, v in enumerate(cells, left)
            ]
        for j in range(len(cells)) if merged else ():
            if (row, j + left) in merged:
                below[j] = merged[row, j + left][0], str(cells[j])
            elif j in below and row <= below[j][0]:
                cells[j] = below[j][1]
        yield row + 1, cells  # type: ignore[misc]


def inspect(file: File, task: ReadTask) -> Contents:
    with _open(file) as book:
        sheet = _choose(file, book, task.reading.sheet)
        if book.xlsx:
            book.xlsx.check_formulas(sheet.name)
        filled = (line for line in _lines(sheet, book) if "".join(line[1]).strip())
        head, rows = list(islice(filled, HEAD_ROWS)), sheet.to_python()
        grid = find_table(file.location, head, task)
        if head:
            warn_of_footer(file.location, head, [shown(value, None) for value in rows[-1]])
    if not book.xlsx and any(type(value) is not str for row in rows for value in row):
        log.warning(
            "%s: its number formats cannot be read, so a cell that shows 50%% is read as 0.5. To "
            "keep what the sheet shows, save it as .xlsx or CSV.",
            file.location,
        )
    return grid.contents([Sheet(file, sheet.name, grid)])


def _choose(file: File, book: _Book, wanted: str | None) -> CalamineSheet:
    names = book.cells.sheet_names
    if wanted is not None:
        if wanted not in names:
            raise InputError(
                f"{file.location}: --sheet {wanted} is not one of: {', '.join(names)}."
            )
        return book.sheet(wanted)
    visible = [s.name for s in book.cells.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [book.sheet(name) for name in visible or names]
    if not sheets:
        raise InputError(f"{file.location}: the workbook has no sheets.")
    chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := [sheet.name for sheet in sheets if sheet.height and sheet is not chosen]:
        log.warning(
            "%s: read only the largest sheet, %s, and not %s. Choose another with --sheet.",
            *(file.location, chosen.name, ", ".join(others)),
        )
    return chosen
