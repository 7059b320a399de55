"""Which columns of a file are fields, and how they become tuples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import limits, nesting
from hcrf.data.arrays import from_numpy, lists, strings, structs, to_numpy
from hcrf.data.casting import as_text, is_list, without_views
from hcrf.data.rows import SPAN, Contents, Piece, RawBatch, Record, Rows
from hcrf.data.values import METADATA, key, single, text_of, value_at
from hcrf.errors import InputError
from hcrf.settings.reading import Reading


@dataclass(frozen=True)
class ReadTask:
    """What the data is read for. `plan` explains the members."""

    reading: Reading
    labelled: bool
    segments: bool
    labels: tuple[str, ...]
    unit_bytes: int
    headers: Mapping[str, str] = field(default_factory=dict)  # A schema's, each with its label.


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


def table_contents(file: str, schema: pa.Schema, pieces: Sequence[Piece]) -> Contents:
    """Describe a table whose columns have types, and may be nested or hold pandas' index."""
    try:
        paths = [path for column in schema for path in nesting.paths_in(column.type, column.name)]
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    saved = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in schema.names if name in saved or name.startswith("__index_level_")]
    plain = pa.schema([(column.name, without_views(column.type)) for column in schema])
    return Contents(plain, pieces, paths=() if holds_tuples(schema) else paths, index=index)


@dataclass(frozen=True)
class FileLayout:
    """Turns the batches of one file into rows."""

    file: str
    task: ReadTask
    flat: bool
    headed: bool
    stem: str | None = None  # The source of a flat table that names none.
    spelling: Mapping[str, str] = field(default_factory=dict)  # A header's key -> its label.
    index: Sequence[str] = ()
    partitions: Mapping[str, str | None] = field(default_factory=dict)  # From its folders' names.
    raw: bool = False  # Whether its rows are raw strings, and its other columns only carried.

    @cached_property
    def aside(self) -> set[str]:
        """The keys of the columns and paths that are not fields."""
        reading = self.task.reading
        roles = reading.id_column, reading.source_column, reading.text_column
        names = [*METADATA, *roles, *reading.exclude, *self.index, *["text"] * self.task.segments]
        return {key(name) for name in names if name}

    def roles(self, names: Sequence[str], own: int) -> ColumnUses:
        """Sort the columns by use. Only the first `own` of them can be fields."""
        reading, keys = self.task.reading, [key(name) for name in names]

        def find(*wanted: str | None) -> int | None:
            return next((keys.index(key(w)) for w in wanted if w and key(w) in keys), None)

        source = find(reading.source_column, "source")
        text = find(reading.text_column, "text") if self.task.segments else None
        if self.flat:
            fields = [] if self.raw else [i for i in range(own) if keys[i] not in self.aside]
        else:
            fields = [names.index("fields")]
        extra: dict[str, int] = {}
        for i in sorted(set(range(len(names))) - {source, *fields}):
            name = names[i]
            while name in extra:
                name += "_"
            extra[name] = i
        return ColumnUses(fields, text, source, extra)

    def extra_schema(self, batch: RawBatch) -> pa.Schema:
        _, columns, roles = self._columns(batch)
        return pa.schema([(name, columns[i].type) for name, i in roles.extra.items()])

    def rows(self, batch: RawBatch) -> Rows:
        (names, columns, roles), count = self._columns(batch), len(batch.numbers)
        nulls, header = pa.nulls(count, pa.string()), None
        if not self.flat:
            fields = self._tuples(columns[roles.fields[0]])
        elif batch.records is not None and not self.raw:
            fields = self._named(nesting.from_records(batch.records, self.aside))
        else:
            header = [names[i] for i in roles.fields]
            chosen = [(names[i], columns[i]) for i in roles.fields]
            fields = self._named(nesting.from_columns(chosen, count, self.aside))
        if roles.source is not None:
            source = _single_text(columns[roles.source])
            named = from_numpy(to_numpy(pc.binary_length(source)) > 0)
            source = pc.if_else(named, source, nulls)
        else:
            source = pa.repeat(strings([self.stem if self.flat else None])[0], count)
        return Rows(
            self.file,
            batch.numbers,
            fields,
            nulls if roles.text is None else _single_text(columns[roles.text]),
            source,
            pa.Table.from_arrays([columns[i] for i in roles.extra.values()], list(roles.extra)),
            header if header and self.headed else None,
            batch.rejects,
            batch.skipped,
        )

    def _columns(self, batch: RawBatch) -> tuple[list[str], list[pa.Array], ColumnUses]:
        """Return the batch's columns, then the paths that options name, then the partition keys.

        Of records, only the keys that are not fields become columns.
        """
        names = batch.table.column_names
        columns = [c.cast(without_views(c.type)).combine_chunks() for c in batch.table.columns]
        if batch.records is not None:
            keys = (
                dict.fromkeys(chain.from_iterable(batch.records))
                if self.raw
                else set().union(*batch.records)
            )
            names = list(keys) if self.raw else sorted(k for k in keys if key(k) in self.aside)
            if len(names) > limits.MAX_CARRIED:
                raise InputError(f"{self.file}: {limits.TOO_MANY_KEYS}")
            columns = [_texts([record.get(name) for record in batch.records]) for name in names]
        own, present = len(names), set(map(key, names))
        for path in self.task.reading.not_fields:
            if "." in path and key(path) not in present:
                found = _at_path(key(path), names[:own], columns[:own], batch.records)
                names, columns = names + [path] * len(found), columns + found
        for name, value in self.partitions.items():
            if key(name) not in present:
                names.append(name)
                columns.append(pa.repeat(strings([value])[0], len(batch.numbers)))
        return names, columns, self.roles(names, own)

    def _named(self, values: nesting.NamedValues) -> pa.ListArray:
        """Make a field of each value. In labelled data, its name gives its label."""
        names = [name.strip() or None if self.headed else None for name in values.names]
        label = None
        if self.task.labelled:
            pairs = zip(values.names, names, strict=True)
            labels = strings([self.spelling.get(key(given), name) for given, name in pairs])
            filled = to_numpy(pc.binary_length(values.text)) > 0
            label = labels.take(from_numpy(values.codes, filled))
        return _fields(
            values.lengths, values.text, strings(names).take(from_numpy(values.codes)), label
        )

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


def _texts(values: list[object]) -> pa.Array:
    return strings([v if type(v) is str else text_of(single(v)) for v in values])


def _at_path(
    wanted: str, names: list[str], columns: list[pa.Array], records: list[Record] | None
) -> list[pa.Array]:
    """Return the column of the values at a path, in a list that is empty if there is none."""
    if records is not None:
        found = _texts([value_at(record, wanted) for record in records])
        return [found] * (found.null_count < len(found))
    inner = (
        nesting.column_at(column, name, wanted) for name, column in zip(names, columns, strict=True)
    )
    return [column for column in inner if column is not None][:1]


def _single_text(column: pa.Array) -> pa.Array:
    return _texts(column.to_pylist()) if is_list(column.type) else as_text(column)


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
