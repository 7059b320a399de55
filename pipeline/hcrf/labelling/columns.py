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
from hcrf.wide.failures import ValueCounts
from hcrf.wide.formats import Formats
from hcrf.wide.table import SEPARATOR, UNLABELLED_TYPE, WideTable

UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class OutputColumns:
    extra: pa.Schema  # These columns are carried over from the input, and have its names.
    labelled: pa.Schema  # This is `Labeller.schema`, or nothing for the wide table alone.
    wide: Sequence[str] = ()  # These labels get a column each.
    typed: WideTable | None = None  # With a schema, this makes those columns.

    @cached_property
    def schema(self) -> pa.Schema:
        own = [pa.field("source", pa.string()), *self.labelled]
        if self.wide:
            own.append(pa.field(UNLABELLED, UNLABELLED_TYPE if self.typed else pa.string()))
            wide = pa.schema(
                self.typed.columns if self.typed else [(x, pa.string()) for x in self.wide]
            )
            names = _avoid_clashes(wide.names, [field.name for field in own], "label_")
            own[-1:-1] = map(pa.field, names, wide.types)
        names = _avoid_clashes(self.extra.names, [field.name for field in own], "input_")
        return pa.schema([*zip(names, self.extra.types, strict=True), *own])

    def join(
        self, rows: Rows, labelled: pa.Table, formats: Formats
    ) -> tuple[pa.Table, list[ValueCounts]]:
        carried = conform(rows.extra, self.extra, len(rows))
        return self._table(carried, rows.source, labelled, formats)

    def widen(self, table: pa.Table, extra: pa.Schema, formats: Formats) -> pa.Table:
        """Give today's columns to output that was written when the input had only `extra`."""
        carried = conform(
            pa.Table.from_arrays(table.columns[: len(extra)], extra.names), self.extra, len(table)
        )
        own = table.select(range(len(extra), table.num_columns))
        if self.labelled:
            return self._table(carried, column(own, "source"), own, formats)[0]
        wanted = pa.schema(list(self.schema)[len(self.extra) :])
        return pa.Table.from_arrays(
            [*carried, *conform(own, wanted, len(table))], schema=self.schema
        )

    def _table(
        self, carried: list[pa.Array], source: pa.Array, labelled: pa.Table, formats: Formats
    ) -> tuple[pa.Table, list[ValueCounts]]:
        arrays, counts = [*carried, source, *labelled.select(self.labelled.names).columns], []
        if self.typed:
            wide = self.typed.build(column(labelled, "fields"), source, formats)
            arrays, counts = arrays + wide.arrays, wide.counts
        elif self.wide:
            arrays += _by_label(column(labelled, "fields"), self.wide)
        return pa.Table.from_arrays(arrays, schema=self.schema), counts


def with_names(table: pa.Table, header: list[str] | None) -> pa.Table:
    """Give the fields that release 0.1.0 wrote a `name`, from the header of their file if any."""
    if "fields" not in table.column_names:
        return table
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
