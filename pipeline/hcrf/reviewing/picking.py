"""Chooses the rows whose corrections should teach the model most.

Each field has a few features: its label, its label with its shape, and its label with each of its
words. A feature's weight grows with the uncertainty of all the fields that have it, because
correcting one of them teaches the model about the others. Rows are chosen greedily by the weight of
their features, and a feature loses weight each time that a chosen row has it.
"""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from hcrf.data.arrays import strings
from hcrf.data.shapes import shapes
from hcrf.reviewing.pool import MIN_UNCERTAINTY

_DECAY = 0.5  # A feature keeps this share of its weight each time that a row with it is chosen.
_MAX_CHARACTERS, _MAX_WORDS, _SHAPE_LENGTH = 200, 20, 8  # Features describe a field's start.

Row = dict[str, Any]
Feature = tuple[str | None, ...]


def pick(rows: list[Row], count: int) -> list[Row]:
    """Return `count` of the rows, with the most useful one first."""
    ids: dict[Feature, int] = defaultdict(lambda: len(ids))
    entries = [
        (r, ids[row["source"], *feature], uncertainty)
        for r, row in enumerate(rows)
        for feature, uncertainty in _features(row).items()
    ]
    row, feature, uncertainty = (np.array(part) for part in zip(*entries, strict=True))
    sizes = Counter(each["source"] for each in rows)
    shares = np.array([1 / sizes[each["source"]] for each in rows])  # Sources count equally.
    # The square root keeps a very common feature from crowding out the others.
    weights = np.sqrt(np.bincount(feature, uncertainty * shares[row]))
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = np.bincount(row, weights[feature] * uncertainty, len(rows))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        weights[feature[row == chosen[-1]]] *= _DECAY
    return [rows[r] for r in chosen]


def _features(row: Row) -> dict[Feature, float]:
    """Map each feature of a row to the uncertainty of the least certain field that has it."""
    fields = [field for field in row["fields"] if field["confidence"] is not None]
    texts = [field["text"][:_MAX_CHARACTERS] for field in fields]
    found: dict[Feature, float] = {}
    for field, text, shape in zip(fields, texts, shapes(strings(texts)).to_pylist(), strict=True):
        label, uncertainty = field["label"], 1 + MIN_UNCERTAINTY - field["confidence"]
        # Phrases count as one shape, whatever their case and their number of words.
        shape = re.sub(r"[Aa~]+( [Aa~]+)*", "a", shape)[:_SHAPE_LENGTH]
        words = re.findall(r"[^\W\d]+", text.lower())[:_MAX_WORDS]
        for feature in [(label,), (label, "shape", shape), *((label, "word", w) for w in words)]:
            found[feature] = max(found.get(feature, 0), uncertainty)
    return found
