"""What CSV and Excel share: finding the table among rows of cells, and reading its body."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import limits
from hcrf.data.arrays import from_numpy, strings, to_numpy
from hcrf.data.formats import headers
from hcrf.data.layout import ReadTask
from hcrf.data.rows import RawBatch, Reject
from hcrf.data.values import key
from hcrf.errors import InputError

log = logging.getLogger("hcrf")

Line = tuple[int, list[str]]  # A row's number and its cells.

HEAD_ROWS = 60
MAX_TITLE_ROWS = 10

_TOTAL = re.compile(r"\W*((grand |sub)?totals?|sum|average)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    file: str
    names: tuple[str, ...]
    headed: bool
    start: int  # The first row below the title and the header.

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, pa.string()) for name in self.names])

    def from_lines(self, lines: Iterable[Line]) -> RawBatch:
        """Short rows are filled up. Long ones are kept whole, unless they contradict a header."""
        numbers, rows, rejects = [], [], []
        most = len(self.names) if self.headed else limits.MAX_ROW_FIELDS
        for number, cells in lines:
            if number < self.start:
                continue
            if len(cells) > most and _width(cells) > most:
                fault = f"the header has {most}. Quote cells that hold the separator"
                fault = fault if self.headed else f"the limit is {most:,}"
                reason = f"the row has {_width(cells)} cells, but {fault}."
                rejects.append(Reject(self.file, number, reason, " | ".join(cells)))
            else:
                numbers.append(number)
                rows.append(cells[: max(_width(cells), len(self.names))])
        columns = [strings(c[1:]) for c in zip_longest(self.names, *rows, fillvalue="")]
        return self.from_columns(columns, np.array(numbers, np.int64), rejects)

    def from_columns(
        self, columns: list[pa.Array], numbers: np.ndarray, rejects: list[Reject]
    ) -> RawBatch:
        """Leave out the title, the header wherever it is repeated, and empty rows."""
        names = [*self.names, *map(str, range(len(self.names) + 1, len(columns) + 1))]
        empty = np.arange(len(numbers))
        repeated = empty if self.headed else empty[:0]
        for column, name in zip(columns, names, strict=True):
            empty, repeated = _equal(column, empty, ""), _equal(column, repeated, name)
        keep = numbers >= self.start
        keep[empty] = keep[repeated] = False
        table = pa.Table.from_arrays(columns, names)
        if columns and not keep.all():
            table = table.filter(from_numpy(keep))
        return RawBatch(table, numbers[keep], rejects)


def _equal(column: pa.Array, among: np.ndarray, text: str) -> np.ndarray:
    if not len(among):
        return among
    cells = pc.ascii_trim_whitespace(column.take(from_numpy(among)))
    return among[to_numpy(pc.equal(cells, strings([text])[0]))]


def _width(cells: Sequence[str]) -> int:
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_table(file: str, head: Sequence[Line], task: ReadTask) -> Grid:
    """Decide from the first rows that are not empty where the header is, if there is one."""
    reading = task.reading
    if not head:
        return Grid(file, (), False, 1)
    width = min(max(_width(cells) for _, cells in head), limits.MAX_ROW_FIELDS)
    headless = Grid(file, tuple(str(j + 1) for j in range(width)), False, 1)
    if reading.header is False:
        return headless

    known = ["id", "source", "text", "field_text", *task.labels, *reading.columns]
    top, score = _best_header(head, {key(name) for name in known if not name.isdigit()})
    number, first = head[top]
    shown = _excerpt(first)
    if reading.header is None and score < headers.CLEAR:
        if not task.labelled:
            if score >= 0:
                log.warning(
                    "%s: row %d (%s) is read as data. If it is a header, add --header.",
                    *(file, number, shown),
                )
            return headless
        # One column whose cells hold commas looks like a title right above a table.
        doubt = top == 1 and number == 2 and len(head[0][1]) == 1
        if score < 0 or doubt:
            raise InputError(
                f"{file}: row {number} ({shown}) does not look like a header, which must give the "
                "labels. If it is one, add --header. If not, add a header, check --separator, or "
                "use --no-header with --rename 1=LABEL."
            )
    if top:
        log.info("%s: skipped a title above row %d: %s", file, number, _excerpt(head[0][1]))
    if top + 1 < len(head) and _is_odd(head[top + 1][1], head[top + 2 :]):
        log.warning(
            "%s: row %d (%s) is read as data. If it holds units or a note, delete it.",
            *(file, head[top + 1][0], _excerpt(head[top + 1][1])),
        )
    if not task.labelled or score < headers.CLEAR:
        log.info("%s: row %d is a header (if not, add --no-header): %s", file, number, shown)
    names = [cell.strip() for cell in first[: max(_width(first), min(len(first), width))]]
    try:
        "".join(names).encode()
    except UnicodeError:
        raise InputError(f"{file}: the header cannot be decoded. Name its --encoding.") from None
    return Grid(file, tuple(names), True, number + 1)


def warn_of_footer(file: str, head: Sequence[Line], last: Sequence[str]) -> None:
    total = _TOTAL.fullmatch(next((cell for cell in last if cell.strip()), ""))
    if total or _is_odd(last, [line for line in head if line[1] != last]):
        log.warning(
            "%s: the last row (%s) is read as data. If it holds totals or a note, delete it.",
            *(file, _excerpt(last)),
        )


def _is_odd(cells: Sequence[str], others: Sequence[Line]) -> bool:
    """Whether a row is far emptier than the others, or the only one with no digit."""
    if len(others) < 3 or not _filled(cells):
        return False
    digits = [bool(re.search(r"\d", "".join(row))) for row in (cells, *(c for _, c in others))]
    sparse = 2 * _filled(cells) < median_high(_filled(row) for _, row in others)
    return sparse or (all(digits[1:]) and not digits[0])


def _excerpt(cells: Sequence[str]) -> str:
    text = ", ".join(cell for cell in cells if cell.strip())[:200]
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _best_header(head: Sequence[Line], names: set[str]) -> tuple[int, float]:
    """The row most likely to be a header, and the evidence that it is one."""

    def evidence(top: int) -> float:
        below = [cells for _, cells in head[top + 1 :] if cells != head[top][1]]
        return headers.evidence(head[top][1], below, names)

    top = _title_rows(head)
    sparser = top + 2 < len(head) and _filled(head[top][1]) < _filled(head[top + 1][1])
    if sparser and evidence(top + 1) >= 2 * headers.CLEAR:  # Headings over groups of columns.
        top += 1
    return top, evidence(top)


def _title_rows(head: Sequence[Line]) -> int:
    """The number of first rows that are too sparse to belong to the table."""
    filled = [_filled(cells) for _, cells in head]
    usual = median_high(filled)
    top = 0
    for i, count in enumerate(filled[: min(MAX_TITLE_ROWS, len(head) - 1)]):
        if count >= usual or (count > 1 and 2 * _width(head[i][1]) > usual):
            break
        if count > 1 or _width(head[i][1]) == 1 or usual > 2:  # Not a header with a blank cell.
            top = i + 1
    return top
