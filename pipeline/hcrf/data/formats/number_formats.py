"""The format codes of a workbook's cells, without which `50%` would be read as 0.5."""

import io
import warnings
from collections.abc import Iterator

# No format, text, and openpyxl's names for the dates that Excel shows by its user's locale.
_PLAIN = {"General", "@", "mm-dd-yy", "m/d/yy h:mm"}


class NumberFormats:
    """The formats of one sheet, which Calamine does not give. They are read only when asked for."""

    def __init__(self, content: bytes, sheet: str) -> None:
        self.unreadable = False
        self._rows, self._number = _rows(content, sheet), 0
        self._row: list[str | None] = []

    def at(self, row: int, column: int) -> str | None:
        """Rows count from 1 and are asked for in order. Columns count from 0."""
        while self._number < row:
            self._number += 1
            try:
                with warnings.catch_warnings(action="ignore"):  # Of parts that openpyxl skips.
                    self._row = next(self._rows, [])
            except Exception:  # It reads only .xlsx, and has no error type of its own.
                self.unreadable, self._row = True, []
        return self._row[column] if column < len(self._row) else None


def _rows(content: bytes, name: str) -> Iterator[list[str | None]]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    sheet = book[name]
    sheet.reset_dimensions()  # Some programs record them wrongly.
    for row in sheet.iter_rows():
        yield [None if cell.number_format in _PLAIN else cell.number_format for cell in row]
