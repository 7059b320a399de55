"""Rows as Arrow tables with the columns fields, text, source, file and row; and as core batches."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import Plan, Rows, Unit, plan
from hcrf.data.arrays import from_numpy, strings, to_numpy
from hcrf.errors import InputError
from hcrf_core.base.arrays import Bools, Ints, offsets_of, runs
from hcrf_core.base.strings import Strings
from hcrf_core.crf.states import UNKNOWN
from hcrf_core.text.batch import Batch, FieldNames, Gold

_SHOWN = 5


def as_table(rows: Rows) -> pa.Table:
    file = pa.DictionaryArray.from_arrays(
        from_numpy(np.zeros(len(rows), np.int32)), strings([rows.file])
    )
    columns = [rows.fields, rows.text, rows.source, file, from_numpy(rows.numbers)]
    return pa.Table.from_arrays(columns, ["fields", "text", "source", "file", "row"])


def locate_row(table: pa.Table, row: int) -> str:
    """A row as its user would look it up."""
    return f"{table['file'][row].as_py()}, row {table['row'][row].as_py()}"


def listing(items: list[str]) -> str:
    more = f"\n... and {len(items) - _SHOWN:,} more." if len(items) > _SHOWN else ""
    return "\n".join(items[:_SHOWN]) + more


def require_readable(plan: Plan) -> None:
    if plan.unreadable:
        raise InputError(listing([f"{file}: {reason}" for file, reason in plan.unreadable]))


@dataclass(frozen=True)
class UnitShare:
    """A share of each batch of a unit's rows, to iterate over as tables. Bad rows are an error."""

    unit: Unit
    start: float = 0.0
    stop: float = 1.0

    def __iter__(self) -> Iterator[pa.Table]:
        for rows in self.unit.read():
            if rows.rejects:
                raise InputError(listing([str(reject) for reject in rows.rejects]))
            yield as_table(rows)[round(self.start * len(rows)) : round(self.stop * len(rows))]


@dataclass(frozen=True)
class GoodRows:
    """The rows of a unit that can be read, as tables. It is for others to report the rest."""

    unit: Unit

    def __iter__(self) -> Iterator[pa.Table]:
        with suppress(InputError):
            yield from (as_table(rows) for rows in self.unit.read() if len(rows))


def python_rows(table: Any, segments: bool) -> list[Any]:
    """Read a table in memory as each row's fields or, if it has none, its raw string."""
    units = plan(table, labelled=False, segments=segments).units
    return [
        row["fields"] or row["text"] or []
        for rows in chain.from_iterable(map(UnitShare, units))
        for row in rows.select(["fields", "text"]).to_pylist()
    ]


def share_out(units: list[Unit], count: int) -> list[list[UnitShare]]:
    """Cut the units, in order, into `count` lists of equal size."""
    edges = np.cumsum([0, *(max(unit.size, 1) * count for unit in units)]).tolist()
    total = edges[-1] // count
    return [
        [
            UnitShare(
                unit,
                max(0, (i * total - low) / (high - low)),
                min(1, ((i + 1) * total - low) / (high - low)),
            )
            for unit, (low, high) in zip(units, pairwise(edges), strict=True)
            if low < (i + 1) * total and high > i * total
        ]
        for i in range(count)
    ]


def column(table: pa.Table, name: str) -> pa.Array:
    chunks = table[name]
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def keep(table: pa.Table, mask: Bools) -> pa.Table:
    return table if mask.all() else table.filter(from_numpy(mask))


def number(names: pa.Array) -> tuple[list[str], Ints]:
    """The distinct names, and each one's index among them; `UNKNOWN` for null."""
    encoded = pc.dictionary_encode(names)
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices, UNKNOWN).astype(np.int64)


def from_source(table: pa.Table, source: str) -> Bools:
    names, sources = number(column(table, "source"))
    return np.array([name == source for name in [*names, None]])[sources]


def regroup(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows in tables of about `size` bytes of text."""
    waiting: list[pa.Table] = []
    held = 0
    for table in tables:
        before = _text_before(table)
        for low, high in runs(before, size):
            if waiting and held + before[high] - before[low] > 1.25 * size:
                yield pa.concat_tables(waiting)
                waiting, held = [], 0
            waiting.append(table[low:high])
            held += before[high] - before[low]
    if waiting:
        yield pa.concat_tables(waiting)


def _text_before(table: pa.Table) -> Ints:
    """Offsets by row into its text, where a row and a field each count as a byte more."""
    rows, fields = _items(column(table, "fields"))
    in_fields = offsets_of(to_numpy(pc.binary_length(fields.field("text"))) + 1)[rows]
    return np.maximum(in_fields, offsets_of(to_numpy(pc.binary_length(column(table, "text"))) + 1))


def to_batch(table: pa.Table, *, labelled: bool = False) -> Batch:
    rows, fields = _items(column(table, "fields"))
    text, gold = column(table, "text"), None
    if labelled:
        offsets, spans = _items(fields.field("spans"))
        starts, ends = (to_numpy(spans.field(name)) for name in ("start", "end"))
        span_names, span_labels = number(spans.field("label"))
        gold = Gold(*number(fields.field("label")), span_names, offsets, starts, ends, span_labels)
    raw = as_strings(text) if text.null_count < len(text) else None
    return Batch(rows, as_strings(fields.field("text")), raw, gold, _names(fields))


def _names(fields: pa.StructArray) -> FieldNames | None:
    """Tables that release 0.1.0 stored have no member `name`."""
    if "name" not in fields.type.names or fields.field("name").null_count == len(fields):
        return None
    return FieldNames(*number(fields.field("name")))


def _items(lists: pa.ListArray) -> tuple[Ints, pa.Array]:
    offsets = to_numpy(lists.offsets).astype(np.int64) if len(lists) else np.zeros(1, np.int64)
    return offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]


def as_strings(array: pa.StringArray) -> Strings:
    if not len(array):
        return Strings.of([])
    if array.null_count:
        array = pc.coalesce(array, strings([""])[0])
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset).astype(np.int64)
    # A copy, since to Numba a read-only array is another type, which it would compile for again.
    data = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]].copy()
    return Strings(offsets - offsets[0], data)
