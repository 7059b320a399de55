"""Which columns of a file are fields, and how they become tuples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy, lists, strings, structs, to_numpy
from hcrf.data.columns import as_text, is_list
from hcrf.data.rows import SPAN, RawBatch, Rows
from hcrf.data.values import key
from hcrf.errors import InputError
from hcrf.settings.reading import Reading

NOT_FIELDS = ("id", "source", "__index_level_0__")  # The last is the index that pandas saves.


@dataclass(frozen=True)
class ReadTask:
    """What the data is read for. `plan` explains the members."""

    reading: Reading
    labelled: bool
    segments: bool
    labels: tuple[str, ...]
    unit_bytes: int


@dataclass(frozen=True)
class ColumnUses:
    """Column positions by their use."""

    fields: list[int]
    text: int | None
    source: int | None
    extra: dict[str, int]


def holds_tuples(schema: pa.Schema) -> bool:
    kinds = [column.type for column in schema if column.name == "fields"]
    return any(is_list(kind) or pa.types.is_null(kind) for kind in kinds)


@dataclass(frozen=True)
class FileLayout:
    """Turns the batches of one file into rows."""

    file: str
    task: ReadTask
    flat: bool
    headed: bool
    stem: str | None = None  # The source of a flat table that names none.
    spelling: Mapping[str, str] = field(default_factory=dict)  # A header's key -> its label.

    def roles(self, names: Sequence[str]) -> ColumnUses:
        reading, keys = self.task.reading, [key(name) for name in names]

        def find(*wanted: str | None) -> int | None:
            return next((keys.index(key(w)) for w in wanted if w and key(w) in keys), None)

        source = find(reading.source_column, "source")
        text = find(reading.text_column, "text") if self.task.segments else None
        if not self.flat:
            fields = [names.index("fields")]
        elif text is not None and not self.task.labelled:
            fields = []
        else:
            other = [*NOT_FIELDS, reading.id_column, reading.text_column, *reading.exclude]
            aside = {key(name) for name in other if name}
            fields = [i for i, k in enumerate(keys) if k not in aside and i not in (source, text)]
        extra: dict[str, int] = {}
        for i in sorted(set(range(len(names))) - {source, *fields}):
            name = names[i]
            while name in extra:
                name += "_"
            extra[name] = i
        return ColumnUses(fields, text, source, extra)

    def extra_schema(self, schema: pa.Schema) -> pa.Schema:
        extra = self.roles(schema.names).extra
        return pa.schema([(name, schema.field(i).type) for name, i in extra.items()])

    def rows(self, batch: RawBatch) -> Rows:
        names, count = batch.table.column_names, len(batch.numbers)
        columns = [_plain(column.combine_chunks()) for column in batch.table.columns]
        roles, nulls, header = self.roles(names), pa.nulls(count, pa.string()), None
        if self.flat:
            header = [names[i] for i in roles.fields]
            fields = self._cells([as_text(columns[i]) for i in roles.fields], header, count)
        else:
            fields = self._tuples(columns[roles.fields[0]])
        if roles.source is not None:
            source = as_text(columns[roles.source])
            named = from_numpy(to_numpy(pc.binary_length(source)) > 0)
            source = pc.if_else(named, source, nulls)
        else:
            source = pa.repeat(strings([self.stem if self.flat else None])[0], count)
        return Rows(
            self.file,
            batch.numbers,
            fields,
            nulls if roles.text is None else as_text(columns[roles.text]),
            source,
            pa.Table.from_arrays([columns[i] for i in roles.extra.values()], list(roles.extra)),
            header if header and self.headed else None,
            batch.rejects,
        )

    def _cells(self, columns: list[pa.Array], header: list[str], count: int) -> pa.ListArray:
        """One field a cell, row by row."""
        row, column = np.divmod(np.arange(count * len(columns)), max(len(columns), 1))
        text = pa.concat_arrays(columns or [strings([])]).take(from_numpy(column * count + row))
        label = pa.nulls(len(text), pa.string())
        names = strings([name.strip() or None if self.headed else None for name in header])
        if self.task.labelled:
            labels = strings([self.spelling.get(key(name)) for name in header])
            label = labels.take(from_numpy(column, to_numpy(pc.binary_length(text)) > 0))
        return _fields(np.full(count, len(columns)), text, names.take(from_numpy(column)), label)

    def _tuples(self, column: pa.Array) -> pa.ListArray:
        lengths, values = self._flatten(column, "fields")
        if not pa.types.is_struct(values.type):
            return _fields(lengths, as_text(values))
        if values.type.num_fields and values.type.get_field_index("text") < 0:
            raise InputError(f"{self.file}: the members of `fields` have no `text`.")
        text = as_text(_member(values, "text"))
        names = _trimmed(as_text(_member(values, "name")))
        if not self.task.labelled:
            return _fields(lengths, text, names)
        counts, spans = self._flatten(_member(values, "spans"), "spans")
        start, end = (self._positions(_member(spans, name)) for name in ("start", "end"))
        spans = structs(start=start, end=end, label=as_text(_member(spans, "label")))
        labels = as_text(_member(values, "label"))
        return _fields(lengths, text, names, labels, lists(counts, spans))

    def _flatten(self, column: pa.Array, name: str) -> tuple[np.ndarray, pa.Array]:
        if column.null_count == len(column):
            return np.zeros(len(column), np.int32), pa.nulls(0)
        if not is_list(column.type):
            raise InputError(f"{self.file}: `{name}` must be a list, not {column.type}.")
        return to_numpy(pc.list_value_length(column)), pc.list_flatten(column)

    def _positions(self, array: pa.Array) -> pa.Array:
        """Span offsets as int32, with -1 for any that cannot be one."""
        try:
            values = to_numpy(array.cast(pa.float64(), safe=False), null=-1)
        except pa.ArrowException:
            raise InputError(f"{self.file}: a span's `start` and `end` must be numbers.") from None
        whole = (values == np.floor(values)) & (np.abs(values) < 2**31)
        return from_numpy(np.where(whole, values, -1).astype(np.int32))


def _plain(array: pa.Array) -> pa.Array:
    """Arrow cannot take rows from a column of string views."""
    return as_text(array) if pa.types.is_string_view(array.type) else array


def _trimmed(names: pa.Array) -> pa.Array:
    """Names without outer spaces. A blank name is no name."""
    if names.null_count == len(names):
        return names
    names = pc.ascii_trim_whitespace(names)
    blank = from_numpy(to_numpy(pc.binary_length(names)) == 0)
    return pc.if_else(blank, pa.nulls(len(names), pa.string()), names)


def _member(values: pa.Array, name: str) -> pa.Array:
    present = pa.types.is_struct(values.type) and values.type.get_field_index(name) >= 0
    return pc.struct_field(values, name) if present else pa.nulls(len(values))


def _fields(
    lengths: np.ndarray,
    text: pa.Array,
    name: pa.Array | None = None,
    label: pa.Array | None = None,
    spans: pa.Array | None = None,
) -> pa.ListArray:
    nulls = pa.nulls(len(text), pa.string())
    name, label = (nulls if array is None else array for array in (name, label))
    if spans is None:
        spans = lists(np.zeros(len(text), np.int32), pa.nulls(0, SPAN))
    return lists(lengths, structs(text=text, label=label, spans=spans, name=name))
