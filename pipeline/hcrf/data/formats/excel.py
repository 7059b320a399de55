"""Workbooks. A sheet is read whole, as one unit."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from hcrf.data.files import File
from hcrf.data.formats.blocks import COMPRESSION_RATIO
from hcrf.data.formats.format_codes import shown
from hcrf.data.formats.grid import HEAD_ROWS, Grid, Line, find_table, warn_of_footer
from hcrf.data.formats.number_formats import NumberFormats
from hcrf.data.layout import ReadTask
from hcrf.data.rows import BATCH_ROWS, Contents, RawBatch
from hcrf.errors import InputError

log = logging.getLogger("hcrf")


@dataclass(frozen=True)
class Sheet:
    file: File
    name: str
    grid: Grid

    @property
    def size(self) -> int:
        return self.file.size * COMPRESSION_RATIO

    def batches(self) -> Iterator[RawBatch]:
        with _open(self.file) as (book, content):
            lines = _lines(_sheet(book, self.name), NumberFormats(content, self.name))
            while some := list(islice(lines, BATCH_ROWS)):
                yield self.grid.from_lines(some)


@contextmanager
def _open(file: File) -> Iterator[tuple[CalamineWorkbook, bytes]]:
    try:
        with file.open() as stream:
            content = stream.read()
        yield CalamineWorkbook.from_filelike(io.BytesIO(content)), content
    except CalamineError as error:
        raise InputError(f"{file.location}: cannot be read as a workbook: {error}") from None


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _lines(sheet: CalamineSheet, formats: NumberFormats) -> Iterator[Line]:
    """The rows that are not empty, from the first column that is not."""
    if sheet.start is not None:
        for number, values in enumerate(sheet.to_python(), sheet.start[0] + 1):
            cells = [
                value if type(value) is str else shown(value, formats.at(number, column))
                for column, value in enumerate(values, sheet.start[1])
            ]
            if "".join(cells).strip():
                yield number, cells


def inspect(file: File, task: ReadTask) -> Contents:
    with _open(file) as (book, content):
        sheet = _choose(file, book, task.reading.sheet)
        formats = NumberFormats(content, sheet.name)
        head = list(islice(_lines(sheet, formats), HEAD_ROWS))
        grid = find_table(file.location, head, task)
        if head:
            last = [shown(value, None) for value in sheet.to_python()[-1]]
            warn_of_footer(file.location, head, last)
    if formats.unreadable:
        log.warning(
            "%s: its number formats cannot be read, so a cell that shows 50%% is read as 0.5. To "
            "keep what the sheet shows, save it as .xlsx or CSV.",
            file.location,
        )
    return Contents(grid.schema, [Sheet(file, sheet.name, grid)], grid.headed)


def _choose(file: File, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        if wanted not in book.sheet_names:
            names = ", ".join(book.sheet_names)
            raise InputError(f"{file.location}: --sheet {wanted} is not one of: {names}.")
        return _sheet(book, wanted)
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [_sheet(book, name) for name in visible or book.sheet_names]
    if not sheets:
        raise InputError(f"{file.location}: the workbook has no sheets.")
    chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := [sheet.name for sheet in sheets if sheet.height and sheet is not chosen]:
        log.warning(
            "%s: read only the largest sheet, %s, and not %s. Choose another with --sheet.",
            *(file.location, chosen.name, ", ".join(others)),
        )
    return chosen
