"""Choosing the rows that between them stand for most of the doubt in a pool.

Each field has *traits*, such as its label with its format. Its worth grows with the doubt of all
fields that have it, since correcting one teaches the model about the others. Rows are chosen one
at a time by the worth of their traits, which falls each time that a chosen row has them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from hcrf.reviewing.pool import LEAST_DOUBT

_LEFT = 0.5  # Of a trait's worth, after a row with it has been chosen.
_WORDS = 20  # Of a field, that count as its traits.

Row = dict[str, Any]


def pick(rows: list[Row], count: int) -> list[Row]:
    """The most useful first."""
    ids: dict[tuple[Any, ...], int] = defaultdict(lambda: len(ids))
    entries = [
        (r, ids[row["source"], *trait], doubt)
        for r, row in enumerate(rows)
        for trait, doubt in _doubts(row).items()
    ]
    row, trait, doubt = (np.array(part) for part in zip(*entries, strict=True))
    sizes = Counter(each["source"] for each in rows)
    shares = np.array([1 / sizes[each["source"]] for each in rows])  # Sources count equally.
    # The root keeps a very common format from crowding out the others.
    worth = np.sqrt(np.bincount(trait, doubt * shares[row]))
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = np.bincount(row, worth[trait] * doubt, len(rows))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        worth[trait[row == chosen[-1]]] *= _LEFT
    return [rows[r] for r in chosen]


def _doubts(row: Row) -> dict[tuple[Any, ...], float]:
    """Each trait of the row, with the doubt of its least sure field."""
    found: dict[tuple[Any, ...], float] = {}
    for field in row["fields"]:
        if field["confidence"] is not None:
            for trait in _traits(field):
                found[trait] = max(found.get(trait, 0), 1 + LEAST_DOUBT - field["confidence"])
    return found


def _traits(field: Row) -> Iterator[tuple[Any, ...]]:
    label, text = field["label"], field["text"]
    yield (label,)
    yield (
        label,
        "format",
        re.sub(r"[^\W\d]+(\s+[^\W\d]+)*", "a", re.sub(r"\d+", "9", text[:200]))[:8],
    )
    for word in re.findall(r"[^\W\d]+", text[:200].lower())[:_WORDS]:
        yield label, "word", word
