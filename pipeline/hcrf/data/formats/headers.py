"""Tells a header from a first row of data, by how much it differs from the rows below it."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from hcrf.data.arrays import strings
from hcrf.data.shapes import shapes
from hcrf.data.values import key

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
    texts = [cell, *column]
    shaped = shapes(strings([text[:30] for text in texts])).to_pylist()
    digits = list(map(_has_digit, texts))
    if digits[0]:
        if shaped[0] in shaped[1:]:
            return -2 * CLEAR
        if not re.fullmatch(r"[^\W\d]\D*\d{1,2}\D*", cell):  # Unlike `line 2` or `PM10`.
            return -CLEAR
    elif column and all(digits[1:]):
        return CLEAR + _novelty(*digits)
    # Text is rarely as regular as its sample, so no one column of it settles the question.
    return min(0.75 * CLEAR, max(_novelty(*view) for view in (texts, shaped, digits)))


def _novelty(cell: object, *column: object) -> float:
    """How unlikely a kind not seen in the column is, by the share of kinds seen once."""
    counts = Counter(column)
    if cell in counts:
        return 0.0
    once = sum(count == 1 for count in counts.values())
    return math.log((len(column) + 1) / (once + 1))


def _has_digit(cell: str) -> bool:
    return bool(re.search(r"\d", cell))
