"""Workbooks. A sheet is read whole, as one unit."""

import datetime
import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from hcrf.data.blocks import COMPRESSION_RATIO
from hcrf.data.files import File
from hcrf.data.grid import HEAD_ROWS, Grid, Line, find_table
from hcrf.data.layout import Task
from hcrf.data.rows import BATCH_ROWS, Batch, Contents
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

    def batches(self) -> Iterator[Batch]:
        with _open(self.file) as book:
            lines = _lines(_sheet(book, self.name))
            while some := list(islice(lines, BATCH_ROWS)):
                yield self.grid.from_lines(some)


@contextmanager
def _open(file: File) -> Iterator[CalamineWorkbook]:
    try:
        with file.open() as stream:
            yield CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    except CalamineError as error:
        raise InputError(f"{file.location}: cannot be read as a workbook: {error}") from None


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    """The rows that are not empty, from the first column that is not."""
    if sheet.start is not None:
        for number, values in enumerate(sheet.to_python(), sheet.start[0] + 1):
            cells = [value if type(value) is str else _text(value) for value in values]
            if "".join(cells).strip():
                yield number, cells


def _text(value: Any) -> str:
    """A typed cell as Excel's General format shows it, with dates as in ISO 8601."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    if isinstance(value, datetime.time) and not value.second:
        return value.isoformat("minutes")
    return str(value)


def inspect(file: File, task: Task) -> Contents:
    with _open(file) as book:
        sheet = _choose(file, book, task.reading.sheet)
        grid = find_table(file.location, list(islice(_lines(sheet), HEAD_ROWS)), task)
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
