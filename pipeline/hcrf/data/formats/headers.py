"""Tells a header from a first row of data, by comparing each of its cells with the column below."""

import re
from collections.abc import Sequence

from hcrf.data.arrays import strings
from hcrf.data.shapes import shapes
from hcrf.data.values import key

CLEAR = 2  # This many votes settle that a row is a header.

_MAX_NAME_LENGTH = 50
_MISSING = re.compile(r"\W*(n/a.*|na|nan|none|null|unknown)?\W*", re.IGNORECASE)
_NUMBERED_NAME = re.compile(r"[^\W\d]\D*\d{1,2}\D*")  # Such as `line 2` or `PM10`.


def votes(first: Sequence[str], below: Sequence[Sequence[str]], names: set[str]) -> int:
    """CLEAR or more for a header, negative for data. `names` holds keys known to name columns."""
    total = 0
    for j, cell in enumerate(map(str.strip, first)):
        column = [row[j].strip() for row in below if j < len(row)]
        if key(cell) in names and cell not in column:
            total += 2 * CLEAR
        elif not _MISSING.fullmatch(cell[:20]):
            total += _vote(cell, [text for text in column if not _MISSING.fullmatch(text[:20])])
    return total


def _vote(cell: str, column: list[str]) -> int:
    own, *others = shapes(strings([text[:30] for text in [cell, *column]])).to_pylist()
    has_digit = bool(re.search(r"\d", cell))
    if cell in column or (has_digit and own in others):
        return -2 * CLEAR
    if has_digit and not _NUMBERED_NAME.fullmatch(cell):
        return -CLEAR
    if len(cell) > _MAX_NAME_LENGTH and not cell.endswith("?"):  # A form's questions head columns.
        return -CLEAR
    if column and not has_digit and all(re.search(r"\d", text) for text in column):
        return CLEAR
    # Text is rarely as regular as its sample, so no one column of it settles the question.
    regular = min(len(set(column)), len(column) if own in others else len(set(others)))
    return int(3 * regular <= len(column) > 0)
