"""A bounded random sample of each source's labelled rows. Repeated rows count every time."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hcrf.data import Rows
from hcrf.data.arrays import from_numpy, lists, strings, structs, to_numpy
from hcrf.data.sampling import sample
from hcrf.data.tables import column, keep, number
from hcrf_core.base.arrays import Floats, Ints

MAX_SOURCES = 2_000
MAX_POSITIONS = 200
TEXT_LENGTH = 200
EXAMPLE_LENGTH = 60

_ROWS = 500  # Of one source. Many sources share _TOTAL_ROWS, down to _FEWEST_ROWS each.
_TOTAL_ROWS = 40_000
_FEWEST_ROWS = 20

_FIELD = pa.struct({"text": pa.string(), "label": pa.string(), "confidence": pa.float64()})
_SCHEMA = pa.schema(
    {"source": pa.string(), "key": pa.uint64(), "file": pa.uint64(), "fields": pa.list_(_FIELD)}
)


class Sampler:
    """Takes the rows of one unit."""

    def __init__(self) -> None:
        self._sample = merge([])

    def add(self, rows: Rows, labelled: pa.Table) -> None:
        file = np.full(len(rows), file_key(rows.file), np.uint64)
        keys = _scramble(file + rows.numbers.astype(np.uint64))
        known = len(self._sample)
        new = [rows.source, from_numpy(keys), from_numpy(np.arange(known, known + len(rows)))]
        old = [self._sample["source"], self._sample["key"], from_numpy(np.arange(known))]
        drawn = _draw([pa.Table.from_arrays(t, ["source", "key", "at"]) for t in (old, new)])
        at = to_numpy(column(drawn, "at"))
        chosen = from_numpy(at[at >= known] - known)  # Only these rows' fields are copied.
        columns = [array.take(chosen) for array in (rows.source, new[1], from_numpy(file))]
        fields = _shortened(labelled["fields"].take(chosen).combine_chunks())
        added = pa.Table.from_arrays([*columns, fields], schema=_SCHEMA)
        self._sample = pa.concat_tables([self._sample.take(from_numpy(at[at < known])), added])

    def sample(self) -> pa.Table:
        return self._sample


def merge(samples: Iterable[pa.Table]) -> pa.Table:
    """One sample of all their rows, grouped by source."""
    tables = [table for table in samples if len(table)]
    return _draw(tables) if tables else pa.Table.from_batches([], _SCHEMA)


def _draw(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    share = _TOTAL_ROWS // len(pc.unique(table["source"]))
    return sample([table], min(max(share, _FEWEST_ROWS), _ROWS), MAX_SOURCES)[0]


def file_key(file: str) -> int:
    return xxhash.xxh3_64_intdigest(file.encode(errors="surrogateescape"))


def from_files(table: pa.Table, files: Collection[str]) -> pa.Table:
    if not len(table):
        return table
    wanted = np.array(list(map(file_key, files)), np.uint64)
    return keep(table, np.isin(to_numpy(column(table, "file")), wanted))


def _scramble(keys: np.ndarray) -> np.ndarray:
    for _ in range(2):
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _shortened(fields: pa.ListArray) -> pa.ListArray:
    bounds = to_numpy(fields.offsets)
    lengths = np.minimum(np.diff(bounds), MAX_POSITIONS)
    at = from_numpy(np.repeat(bounds[:-1], lengths) + _positions(lengths))
    text, label, confidence = (fields.values.field(member.name).take(at) for member in _FIELD)
    text = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(text), 0, TEXT_LENGTH)
    text = pc.coalesce(text, strings([""])[0])
    return lists(lengths, structs(text=text, label=label, confidence=confidence.cast(pa.float64())))


def _positions(lengths: Ints) -> Ints:
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class SampledFields(NamedTuple):
    """The fields of a sample that are not empty."""

    rows: Ints
    positions: Ints  # From 0.
    texts: pa.StringArray
    names: list[str]
    labels: Ints  # Indices into `names`; `UNKNOWN` for none.
    confidences: Floats


def cells(table: pa.Table) -> SampledFields:
    fields = column(table, "fields")
    lengths, items = np.diff(to_numpy(fields.offsets)), fields.flatten()
    at = np.flatnonzero(to_numpy(pc.binary_length(items.field("text"))))
    items = items.take(from_numpy(at))
    return SampledFields(
        np.repeat(np.arange(len(table)), lengths)[at],
        _positions(lengths)[at],
        items.field("text"),
        *number(items.field("label")),
        to_numpy(items.field("confidence")),
    )


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, and where it occurs."""
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def examples(texts: pa.StringArray, at: Ints) -> list[str]:
    """Up to three distinct texts, cut short."""
    first = texts.take(from_numpy(at[:8])).to_pylist()
    return list(dict.fromkeys(text[:EXAMPLE_LENGTH] for text in first))[:3]
