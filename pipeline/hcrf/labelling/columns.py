"""The columns of the output: those of the input, then the labels, then their wide form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import Rows, conform
from hcrf.data.arrays import from_numpy, lists, offsets, strings, structs, to_numpy
from hcrf.data.tables import column, number
from hcrf.data.values import key

UNLABELLED = "unlabelled"
SEPARATOR = " | "


@dataclass(frozen=True)
class OutputColumns:
    extra: pa.Schema  # These columns are carried over from the input, and have its names.
    labelled: pa.Schema  # This is `Labeller.schema`.
    wide: Sequence[str] = ()  # These labels get a column each.

    @cached_property
    def schema(self) -> pa.Schema:
        own = [pa.field("source", pa.string()), *self.labelled]
        if self.wide:
            own.append(pa.field(UNLABELLED, pa.string()))
            names = _avoid_clashes(self.wide, [field.name for field in own], "label_")
            own[-1:-1] = [pa.field(name, pa.string()) for name in names]
        names = _avoid_clashes(self.extra.names, [field.name for field in own], "input_")
        return pa.schema([*zip(names, self.extra.types, strict=True), *own])

    def join(self, rows: Rows, labelled: pa.Table) -> pa.Table:
        arrays = [*conform(rows.extra, self.extra, len(rows)), rows.source, *labelled.columns]
        if self.wide:
            arrays += _by_label(column(labelled, "fields"), self.wide)
        return pa.Table.from_arrays(arrays, schema=self.schema)

    def widen(self, table: pa.Table, extra: pa.Schema) -> pa.Table:
        """Give today's columns to output that was written when the input had only `extra`."""
        carried = pa.Table.from_arrays(table.columns[: len(extra)], extra.names)
        own = table.columns[len(extra) :][: 1 + len(self.labelled)]
        arrays = [*conform(carried, self.extra, len(table)), *own]
        if self.wide:
            arrays += _by_label(column(table, "fields"), self.wide)
        return pa.Table.from_arrays(arrays, schema=self.schema)


def with_names(table: pa.Table, header: list[str] | None) -> pa.Table:
    """Give the fields that release 0.1.0 wrote a `name`, from the header of their file if any."""
    fields = column(table, "fields")
    items, lengths = fields.flatten(), np.diff(to_numpy(fields.offsets))
    if "name" in items.type.names:
        return table
    names = pa.nulls(len(items), pa.string())
    if header and np.all(lengths == len(header)):
        positions = from_numpy(np.arange(len(items)) % len(header))
        names = strings([name.strip() or None for name in header]).take(positions)
    members = dict(zip(items.type.names, items.flatten(), strict=True))
    named = lists(lengths, structs(**members, name=names))
    return table.set_column(table.column_names.index("fields"), "fields", named)


def _avoid_clashes(names: Sequence[str], reserved: Iterable[str], prefix: str) -> list[str]:
    """Prefix the names that are reserved, in any case: SQL engines would not tell them apart."""
    clashing = set(map(key, reserved))
    taken = clashing | set(map(key, names))
    result = []
    for name in names:
        if key(name) in clashing:
            while key(name) in taken:
                name = prefix + name
            taken.add(key(name))
        result.append(name)
    return result


def _by_label(fields: pa.ListArray, labels: Sequence[str]) -> list[pa.Array]:
    """Make a column of joined texts for each label, and a last one for fields without a label."""
    items = fields.flatten()
    text = items.field("text")
    names, numbers = number(items.field("label"))
    targets = np.array([*map(labels.index, names), len(labels)])[numbers]
    targets[to_numpy(pc.binary_length(pc.utf8_trim_whitespace(text))) == 0] = -1
    owners = np.repeat(np.arange(len(fields)), np.diff(to_numpy(fields.offsets)))
    columns = []
    for target in range(len(labels) + 1):
        chosen = np.flatnonzero(targets == target)
        counts = np.bincount(owners[chosen], minlength=len(fields))
        texts = pa.ListArray.from_arrays(
            from_numpy(offsets(counts)), text.take(from_numpy(chosen)), mask=from_numpy(counts == 0)
        )
        columns.append(pc.binary_join(texts, strings([SEPARATOR])[0]))
    return columns
