"""Records what each pin finds in the rows of its source."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy
from hcrf.data.tables import column, number, to_batch
from hcrf.schemas import Schema
from hcrf_core.base.arrays import Ints, owners, sizes_of
from hcrf_core.sources.pins import find_pins
from hcrf_core.text.batch import Batch

NO_SOURCE = ""
_VALUES, _VALUE_LENGTH = 50, 80


@dataclass
class Sighting:
    """What one pin found in some rows of one source. Sightings add up in any order."""

    rows: int = 0
    present: int = 0  # This many of the rows have the column, be it empty or not.
    filled: int = 0
    # The hash of the row, the field's name and its text, for the filled fields of lowest hash.
    sample: list[tuple[int, str | None, str]] = field(default_factory=list)
    similar: list[str] = field(default_factory=list)  # Like names, if no field has the pin's own.

    def add(self, other: "Sighting") -> None:
        self.rows += other.rows
        self.present += other.present
        self.filled += other.filled
        by_hash = {key: (key, name, text) for key, name, text in [*self.sample, *other.sample]}
        self.sample = [by_hash[key] for key in sorted(by_hash)[:_VALUES]]
        self.similar = sorted({*self.similar, *other.similar})[:3]


Sightings = dict[str, dict[str, Sighting]]  # By source, and then by the pin's name or position.


def add_sightings(total: Sightings, more: Sightings) -> None:
    for source, by_pin in more.items():
        for key, sighting in by_pin.items():
            total.setdefault(source, {}).setdefault(key, Sighting()).add(sighting)


def parse_sightings(stored: dict[str, dict[str, Any]]) -> Sightings:
    return {
        source: {key: Sighting(**members) for key, members in by_pin.items()}
        for source, by_pin in stored.items()
    }


def sight_pins(table: pa.Table, schema: Schema) -> Sightings:
    """Look for the columns that the schema pins in a table of rows."""
    if not schema.sources:
        return {}
    names, sources = number(column(table, "source"))
    found, order = {}, sources.argsort(kind="stable")
    distinct, starts = np.unique(sources[order], return_index=True)
    for source, rows in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
        name = names[source] if source >= 0 else NO_SOURCE
        if keys := list(schema.for_source(name).pin):
            batch = to_batch(table if len(distinct) == 1 else table.take(from_numpy(rows)))
            found[name] = dict(zip(keys, _sight(batch, keys), strict=True))
    return found


def _sight(batch: Batch, keys: list[str]) -> Iterable[Sighting]:
    hashes, row_of, sizes = batch.keys(), owners(batch.rows), sizes_of(batch.texts.offsets)
    for key in keys:
        # Each pin is looked for by itself, since a name would hide a pin of the same position.
        fields = np.flatnonzero(find_pins(batch, [key]) == 0)
        filled = fields[sizes[fields] > 0]
        lowest, at = np.unique(hashes[row_of[filled]], return_index=True)
        values = _named_texts(batch, filled[at[:_VALUES]])
        sample = [(h, *value) for h, value in zip(lowest[:_VALUES].tolist(), values, strict=True)]
        names = batch.names.distinct if batch.names and not len(fields) else []
        by_folded = {name.casefold(): name for name in names}
        similar = [by_folded[name] for name in get_close_matches(key.casefold(), by_folded, 1)]
        yield Sighting(len(batch), len(fields), len(filled), sample, similar)


def _named_texts(batch: Batch, fields: Ints) -> list[tuple[str | None, str]]:
    texts = [text[:_VALUE_LENGTH] for text in batch.texts.take(fields).tolist()]
    if batch.names is None:
        return [(None, text) for text in texts]
    names = [*batch.names.distinct, None]
    return [(names[i], text) for i, text in zip(batch.names.of_field[fields], texts, strict=True)]
