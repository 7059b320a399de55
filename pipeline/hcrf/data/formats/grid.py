"""Finding the table among the rows of a CSV file, a sheet or a web page, and reading its body."""

import logging
import re
from collections import Counter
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
from hcrf.data.rows import Contents, Piece, RawBatch, Reject
from hcrf.data.values import key
from hcrf.errors import InputError

log = logging.getLogger("hcrf")

Line = tuple[int, list[str]]  # A row's number and its cells.

HEAD_ROWS = 200
MAX_TITLE_ROWS = 10

EMPTY = "empty"
_SKIPPED = ("", "title", "header", "repeated header", EMPTY)
_TOTAL = re.compile(r"\W*((grand |sub)?totals?|sum|average)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    file: str
    names: tuple[str, ...]
    headed: bool
    start: int  # The first row below the title and the header.
    index: str | None = None  # The name to give a first column that only numbers the rows.

    @property
    def columns(self) -> list[str]:
        return [self.index, *self.names[1:]] if self.index else list(self.names)

    def contents(self, pieces: Sequence[Piece]) -> Contents:
        schema = pa.schema([(name, pa.string()) for name in self.columns])
        return Contents(schema, pieces, self.headed, index=[self.index] if self.index else ())

    def from_lines(self, lines: Iterable[Line]) -> RawBatch:
        """Short rows are filled up. Long ones are kept whole, unless they contradict a header."""
        numbers, rows, rejects = [], [], []
        most = len(self.names) if self.headed else limits.MAX_ROW_FIELDS
        for number, cells in lines:
            if number < self.start:
                cells = ["".join(cells)]  # It is only counted.
            if len(cells) > max(most, 1) and _width(cells) > most:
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
        """Leave out and count the title, the header wherever it is repeated, and empty rows."""
        more = [str(j) for j in range(len(self.names) + 1, len(columns) + 1)]
        empty = np.arange(len(numbers))
        repeated = np.flatnonzero((numbers >= self.start) & self.headed)
        for column, name in zip(columns, [*self.names, *more], strict=True):
            empty, repeated = _equal(column, empty, ""), _equal(column, repeated, name)
        reasons = np.zeros(len(numbers), np.int8)
        reasons[numbers < self.start], reasons[repeated] = 1, 3
        reasons[(numbers == self.start - 1) & self.headed], reasons[empty] = 2, 4
        skipped = Counter(_SKIPPED[reason] for reason in reasons[reasons > 0].tolist())
        table = pa.Table.from_arrays(columns, [*self.columns, *more])
        if columns and skipped:
            table = table.filter(from_numpy(reasons == 0))
        return RawBatch(table, numbers[reasons == 0], rejects, skipped)


def _equal(column: pa.Array, among: np.ndarray, text: str) -> np.ndarray:
    """Keep the rows whose cell is `text`. Joined exports leave a byte-order mark before one."""
    if not len(among):
        return among
    cells = pc.ascii_trim_whitespace(column.take(from_numpy(among)))
    return among[to_numpy(pc.is_in(cells, strings([text, f"\ufeff{text}", f'\ufeff"{text}"'])))]


def _width(cells: Sequence[str]) -> int:
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)


def _filled(cells: Sequence[str]) -> int:
    """Count the cells that are not blank. A title that is merged across columns counts once."""
    texts = [cell for cell in cells if cell.strip()]
    return 1 if len(texts) > 2 and len(set(texts)) == 1 else len(texts)


def known_names(task: ReadTask) -> set[str]:
    """Return the keys of the words that are known to name columns."""
    known = ["id", "source", "text", "field_text", *task.labels, *task.headers]
    return {key(name) for name in [*known, *task.reading.columns] if not name.isdigit()}


def find_table(file: str, head: Sequence[Line], task: ReadTask, marked: int | None = None) -> Grid:
    """Decide from the first rows that are not empty where the header is, if there is one.

    marked: the number of the row that the file itself marks as its header.
    """
    reading = task.reading
    if not head:
        return Grid(file, (), False, 1)
    row_names = all(cells[0] == str(n - head[0][0]) for n, cells in head[1:])
    if row_names and {len(cells) for _, cells in head[1:]} == {len(head[0][1]) + 1}:
        head = [(head[0][0], ["", *head[0][1]]), *head[1:]]  # R gives its row names no header.
    width = min(max(_width(cells) for _, cells in head), limits.MAX_ROW_FIELDS)
    headless = Grid(file, tuple(str(j + 1) for j in range(width)), False, 1)
    if reading.header is False:
        return headless

    top = next((i for i, (number, _) in enumerate(head) if number == marked), None)
    top, score = _best_header(head, known_names(task)) if top is None else (top, headers.CLEAR)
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
    index = "index" if names[0] in ("", "Unnamed: 0") and _are_numbered(head[top + 1 :]) else None
    return Grid(file, tuple(names), True, number + 1, index)


def _are_numbered(rows: Sequence[Line]) -> bool:
    """Whether each row starts with a whole number, as an index of pandas or R does."""
    return bool(rows) and all(cells[0].strip().isdecimal() for _, cells in rows)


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


def _best_header(head: Sequence[Line], names: set[str]) -> tuple[int, int]:
    """The row most likely to be a header, and the votes that it is one."""

    def evidence(top: int) -> int:
        # A whole row that recurs is a repeated header. In one column, it is a value that recurs.
        first = head[top][1]
        alone = _filled(first) == 1 and key(first[0]) not in names
        below = [cells for _, cells in head[top + 1 :] if alone or not _repeats(cells, first)]
        return headers.votes(first, below, names)

    top = _title_rows(head)
    sparser = top + 2 < len(head) and _filled(head[top][1]) < _filled(head[top + 1][1])
    if sparser and evidence(top + 1) >= 2 * headers.CLEAR:  # Headings over groups of columns.
        top += 1
    return top, evidence(top)


def _repeats(cells: list[str], header: list[str]) -> bool:
    return cells[1:] == header[1:] and cells[0].strip('\ufeff"') == header[0]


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
