"""Tells a header from a first row of data, by how much it differs from the rows below it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from hcrf.data.columns import key

CLEAR = math.log(20)  # Surprise that settles the question, in nats.

MAX_NAME_LENGTH = 50

_MISSING = re.compile(r"\W*(n/a.*|na|nan|none|null|unknown)?\W*", re.IGNORECASE)


def evidence(first: Sequence[str], below: Sequence[Sequence[str]], names: set[str]) -> float:
    """CLEAR or more for a header, negative for data. `names` holds keys known to name columns."""
    total = 0.0
    for j, cell in enumerate(first):
        column = [
            row[j].strip() for row in below if j < len(row) and not _MISSING.fullmatch(row[j][:20])
        ]
        if key(cell) in names and cell.strip() not in column:
            total += 2 * CLEAR
        elif not _MISSING.fullmatch(cell[:20]):
            total += _surprise(cell.strip(), column)
    return total


def _surprise(cell: str, column: list[str]) -> float:
    if cell in column:
        return -2 * CLEAR
    if len(cell) > MAX_NAME_LENGTH and not cell.endswith("?"):  # A form's questions head columns.
        return -CLEAR
    if _has_digit(cell):
        if _shape(cell) in map(_shape, column):
            return -2 * CLEAR
        if not re.fullmatch(r"[^\W\d]\D*\d{1,2}\D*", cell):  # Unlike `line 2` or `PM10`.
            return -CLEAR
    elif column and all(map(_has_digit, column)):
        return CLEAR + _novelty(cell, column, _has_digit)
    # Text is rarely as regular as its sample, so no one column of it settles the question.
    return min(
        0.75 * CLEAR, max(_novelty(cell, column, view) for view in (str, _shape, _has_digit))
    )


def _novelty(cell: str, column: list[str], view: Callable[[str], object]) -> float:
    """How unlikely a kind not seen in the column is, by the share of kinds seen once."""
    counts = Counter(map(view, column))
    if view(cell) in counts:
        return 0.0
    once = sum(count == 1 for count in counts.values())
    return math.log((len(column) + 1) / (once + 1))


def _has_digit(cell: str) -> bool:
    return bool(re.search(r"\d", cell))


def _shape(cell: str) -> str:
    """`Gate 12` has the shape `Aa 9`."""
    classes = (
        "9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cell[:30]
    )
    return re.sub(r"(.)\1+", r"\1", "".join(classes))
