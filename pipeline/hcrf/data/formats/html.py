"""The tables of web pages, streamed. A cell that spans rows or columns stands in each of them."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from lxml import etree

from hcrf.data import limits
from hcrf.data.files import File
from hcrf.data.formats.blocks import Text, unpacked_size
from hcrf.data.formats.grid import HEAD_ROWS, Grid, Line, find_table
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch
from hcrf.errors import InputError

log = logging.getLogger("hcrf")

_ROWS_A_BATCH = 4096
_BREAKS = ("br", "p", "div", "li", "td", "th", "dt", "dd", "h1", "h2", "h3", "h4")


@dataclass(frozen=True)
class PageTable:
    text: Text
    number: int  # Tables count from 1, in the order in which they start.
    grid: Grid

    @property
    def size(self) -> int:
        return unpacked_size(self.text.file)

    def batches(self) -> Iterator[RawBatch]:
        lines = (line for line, _ in _lines(self.text, self.number))
        while some := list(islice(lines, _ROWS_A_BATCH)):
            yield self.grid.from_lines(some)


def inspect(file: File, task: ReadTask) -> Contents:
    text, wanted, sizes = Text(file, task.reading.encoding), task.reading.sheet, Counter[int]()
    for number, row in _rows(text):
        sizes[number] += len(row)
    if not sizes:
        raise InputError(f"{file.location}: this is a web page without a table.")
    number = sizes.most_common(1)[0][0]
    if wanted is not None:
        if wanted not in map(str, sizes):
            raise InputError(
                f"{file.location}: --sheet must be a table's number, from 1 to {max(sizes)}."
            )
        number = int(wanted)
    elif len(sizes) > 1:
        log.warning(
            "%s: read only table %d, the largest of %d. Choose another with --sheet NUMBER.",
            *(file.location, number, len(sizes)),
        )
    filled = (each for each in _lines(text, number) if "".join(each[0][1]))
    head = list(islice(filled, HEAD_ROWS))
    body = next((i for i, (_, is_header) in enumerate(head) if not is_header), 0)
    marked = head[body - 1][0][0] if body and len(set(head[body - 1][0][1])) > 1 else None
    grid = find_table(file.location, [line for line, _ in head], task, marked)
    return grid.contents([PageTable(text, number, grid)])


def _rows(text: Text) -> Iterator[tuple[int, Any]]:
    """Yield each row at its end, with its table's number. Rows that are done with are freed."""
    parser = etree.HTMLPullParser(("start", "end"), tag=("table", "tr"), remove_comments=True)
    numbers, open_tables = count(1), list[int]()

    def events() -> Iterator[tuple[str, Any]]:
        for chunk in text.chunks():
            parser.feed(chunk or " ")
            yield from parser.read_events()
        parser.close()
        yield from parser.read_events()

    for event, element in events():
        if element.tag == "table":
            open_tables = [*open_tables, next(numbers)] if event == "start" else open_tables[:-1]
        elif event == "end" and open_tables:
            yield open_tables[-1], element
            while len(open_tables) == 1 and element.getprevious() is not None:
                del element.getparent()[0]


def _lines(text: Text, table: int) -> Iterator[tuple[Line, bool]]:
    """Yield each row of a table, and whether it is marked as a header."""
    above: dict[int, tuple[int, str]] = {}  # By column: a cell that spans down to a row.
    size = 0
    for number, row in enumerate((row for n, row in _rows(text) if n == table), 1):
        placed = {j: cell for j, (last, cell) in above.items() if last >= number}
        own, j = [cell for cell in row if cell.tag in ("td", "th")], 0
        for cell in own:
            content, down = _text_of(cell), _span(cell, "rowspan")
            for _ in range(min(_span(cell, "colspan") or 1, 1000, limits.MAX_ROW_FIELDS + 1 - j)):
                while j in placed:
                    j += 1
                placed[j] = content
                if down != 1:
                    above[j] = number + (down or 1 << 30) - 1, content
        cells = [placed.get(j, "") for j in range(max(placed, default=-1) + 1)]
        text.file.check_expansion(size := size + sum(map(len, cells)) + 8 * len(cells))
        yield (number, cells), row.getparent().tag == "thead" or all(c.tag == "th" for c in own)


def _span(cell: Any, name: str) -> int:
    given = cell.get(name, "1").strip()
    return int(given) if given.isdecimal() and len(given) < 9 else 1


def _text_of(cell: Any) -> str:
    """Return what a browser shows, on one line."""
    if not len(cell):
        return " ".join((cell.text or "").split())
    etree.strip_elements(cell, "script", "style", with_tail=False)
    for inner in cell.iterdescendants(*_BREAKS):
        inner.text, inner.tail = f" {inner.text or ''}", f" {inner.tail or ''}"
    return " ".join("".join(cell.itertext()).split())
