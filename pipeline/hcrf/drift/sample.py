"""A bounded random sample of each source's labelled rows.

A row's key comes from its file and row number, so repeated rows are sampled like any others.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hcrf.data.arrays import from_numpy, lists, strings, structs, take, to_numpy
from hcrf.data.sampling import Sampler, lowest_keys
from hcrf.data.tables import column, keep, number
from hcrf_core.base.arrays import Floats, Ints

MAX_SOURCES = 2_000
MAX_POSITIONS = 200
TEXT_LENGTH = 200
EXAMPLE_LENGTH = 60

# Each source gets an equal share of _TOTAL_ROWS, within these bounds.
_TOTAL_ROWS, _MIN_ROWS, _MAX_ROWS = 40_000, 20, 500

_FIELD = pa.struct(
    {"text": pa.string(), "label": pa.string(), "confidence": pa.float64(), "name": pa.string()}
)
_SCHEMA = pa.schema(
    {"source": pa.string(), "key": pa.uint64(), "file": pa.uint64(), "fields": pa.list_(_FIELD)}
)


class DriftSampler(Sampler):
    """Samples labelled rows, and merges such samples."""

    def __init__(self) -> None:
        super().__init__(_choose)

    def add_rows(self, file: str, numbers: Ints, sources: pa.Array, labelled: pa.Table) -> None:
        """Add labelled rows, given their numbers in the file and their sources."""
        files = np.full(len(numbers), file_key(file), np.uint64)
        keys = _scramble(files + numbers.astype(np.uint64))
        columns = [sources, *map(from_numpy, (keys, files, np.arange(len(numbers))))]
        # The rows are chosen first, so that only their fields have to be copied.
        *columns, at = _choose(pa.Table.from_arrays(columns, [*_SCHEMA.names[:-1], "at"])).columns
        fields = _shortened(take(labelled["fields"], to_numpy(at.combine_chunks())))
        self.add(pa.Table.from_arrays([*columns, fields], schema=_SCHEMA))

    def sample(self) -> pa.Table:
        """Return the sample, grouped by source."""
        return next(iter(self.tables()), pa.Table.from_batches([], _SCHEMA))


def merge(samples: Iterable[pa.Table]) -> pa.Table:
    """Return one sample of the rows of all the samples."""
    sampler = DriftSampler()
    for sample in samples:
        if sample.schema != _SCHEMA:
            sample = sample.set_column(3, "fields", _shortened(column(sample, "fields")))
        sampler.add(sample)
    return sampler.sample()


def _choose(table: pa.Table) -> pa.Table:
    share = _TOTAL_ROWS // len(pc.unique(table["source"]))
    return lowest_keys(table, min(max(share, _MIN_ROWS), _MAX_ROWS), MAX_SOURCES)


def file_key(file: str) -> int:
    return xxhash.xxh3_64_intdigest(file.encode(errors="surrogateescape"))


def from_files(table: pa.Table, files: Collection[str]) -> pa.Table:
    """Keep the sampled rows that came from one of `files`."""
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
    text, label, confidence, name = (_member(fields.values, m.name).take(at) for m in _FIELD)
    text = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(text), 0, TEXT_LENGTH)
    text = pc.coalesce(text, strings([""])[0])
    members = structs(text=text, label=label, confidence=confidence.cast(pa.float64()), name=name)
    return lists(lengths, members)


def _member(fields: pa.StructArray, name: str) -> pa.Array:
    """The fields that release 0.1.0 stored have no `name`."""
    return fields.field(name) if name in fields.type.names else pa.nulls(len(fields), pa.string())


def _positions(lengths: Ints) -> Ints:
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class SampledFields(NamedTuple):
    """The fields of a sample that are not empty."""

    rows: Ints
    positions: Ints  # Positions count from 0.
    texts: pa.StringArray
    label_names: list[str]
    labels: Ints  # These index `label_names`, and are negative for a field without a label.
    confidences: Floats
    names: list[str]
    name_of: Ints


def sampled_fields(table: pa.Table) -> SampledFields:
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
        *number(items.field("name")),
    )


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each distinct key with the indices at which it occurs."""
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def examples(texts: pa.StringArray, at: Ints) -> list[str]:
    """Return the starts of up to three distinct texts among those at the indices `at`."""
    first = texts.take(from_numpy(at[:8])).to_pylist()
    return list(dict.fromkeys(text[:EXAMPLE_LENGTH] for text in first))[:3]
