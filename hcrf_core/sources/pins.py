"""Pins: labels that the user has fixed for some columns of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, owners, renumbering, sizes_of
from hcrf_core.base.strings import Strings
from hcrf_core.text.batch import Batch

# A column's name, or its position from 1 as text -> its label, or "" to leave the column alone.
Pins = Mapping[str, str]
FREE = -1  # A field that no pin applies to.


def find_pins(batch: Batch, keys: Sequence[str]) -> Ints:
    """Return the index of the key that pins each field of the batch, or `FREE`.

    A name wins over a position, and a number is a position only in rows where no field has it as
    its name. Positions count empty fields too.
    """
    named = np.full(len(batch.texts), FREE)
    if batch.names is not None:
        named = renumbering(batch.names.distinct, keys)[batch.names.of_field]
    found, widths = named.copy(), sizes_of(batch.rows)
    widest = int(widths.max(initial=0))
    for index, key in enumerate(keys):
        if key.isascii() and key.isdigit() and 1 <= int(key) <= widest:
            has_position = widths >= int(key)
            has_position[owners(batch.rows)[named == index]] = False
            fields = batch.rows[:-1][has_position] + int(key) - 1
            found[fields[named[fields] == FREE]] = index
    return found


def without_ignored(batch: Batch, pins: Pins | None) -> Batch:
    """Empty the fields that are pinned to "", so that they get no label and sway no other field."""
    if not pins or all(pins.values()):
        return batch
    ignored = np.array([*(not label for label in pins.values()), False])
    texts = batch.texts
    starts, ends = texts.offsets[:-1], texts.offsets[1:]
    ends = np.where(ignored[find_pins(batch, list(pins))], starts, ends)
    return replace(batch, texts=Strings.cut(texts.data, starts, ends))


def pinned_labels(batch: Batch, pins: Pins | None, labels: Sequence[str]) -> Ints:
    """Return the index among `labels` of each field's pinned label, or `FREE`.

    `labels` must hold every pinned label, as those of `CoreModel.with_labels` do.
    """
    if not pins:
        return np.full(len(batch.texts), FREE)
    numbers = np.array([*(labels.index(label) if label else FREE for label in pins.values()), FREE])
    return numbers[find_pins(batch, list(pins))]


def force(scores: Floats, pinned: Ints) -> None:
    """Change the (fields, labels) scores so that a pinned field can only get its pinned label."""
    fields = np.flatnonzero(pinned != FREE)
    scores[fields] = -np.inf
    scores[fields, pinned[fields]] = 0.0
