"""Bounded samples that do not depend on the order of the rows or on how the work was divided.

Each row gets a pseudo-random `key`, and a sample holds the rows with the lowest keys. So a sample
of several samples equals the sample of all their rows.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.tables import column, number, to_batch
from hcrf_core.base.arrays import Ints, owners, select, sizes_of
from hcrf_core.base.hashing import text_key
from hcrf_core.text.batch import Batch

MAX_SOURCES = 10_000


class Sampler:
    """Samples a stream of tables in bounded memory. `choose` returns the rows to keep."""

    def __init__(self, choose: Callable[[pa.Table], pa.Table]) -> None:
        self._choose = choose
        self._kept: list[pa.Table] = []

    def add(self, table: pa.Table) -> None:
        if len(table):
            self._kept.append(self._choose(table))
            # Merging only when the new rows outnumber the old keeps the total cost linear.
            if sum(map(len, self._kept[1:])) > len(self._kept[0]):
                self.tables()

    def tables(self) -> list[pa.Table]:
        """Return the sample as one table, or as no table if no rows were added."""
        if len(self._kept) > 1:
            self._kept = [self._choose(pa.concat_tables(self._kept, promote_options="permissive"))]
        return list(self._kept)


def sample(tables: Iterable[pa.Table], size: int, max_sources: int = MAX_SOURCES) -> list[pa.Table]:
    """Sample up to `size` distinct rows of each source, using a hash of each row's text as its key.

    Returns no table, or one that is grouped by source.
    """
    return _sample(tables, partial(lowest_keys, size=size, max_sources=max_sources))


def sample_columns(tables: Iterable[pa.Table], size: int, values: int) -> list[pa.Table]:
    """Like `sample`, with more rows where needed to show `values` values of each name."""

    def choose(table: pa.Table) -> pa.Table:
        rows, ranks = rank_by_key(table)
        wanted, batch = ranks < size, to_batch(table)
        if batch.names and not wanted.all():
            row_of, names = _filled(batch, rows, batch.names.of_field)
            columns = _source_numbers(ranks)[row_of] * (len(batch.names.distinct) + 1) + names
            wanted[row_of[_ranks(columns) < values]] = True
        return table.take(from_numpy(rows[wanted]))

    return _sample(tables, choose)


def sample_labelled(
    tables: Iterable[pa.Table], size: int, max_sources: int, values: int, sources_a_label: int
) -> list[pa.Table]:
    """Like `sample`, with more rows and sources where needed to show each label's columns.

    Each label is shown in `sources_a_label` sources, with `values` values under each of its names.
    """

    def choose(table: pa.Table) -> pa.Table:
        rows, ranks = rank_by_key(table, len(table))
        batch, sources = to_batch(table, labelled=True), _source_numbers(ranks)
        assert batch.gold is not None
        wanted = (ranks < size) & (sources <= max_sources)
        names, name_of = batch.names or ([], np.full(len(batch.texts), -1))
        row_of, labels = _filled(batch, rows, batch.gold.field_labels)
        uses = sources[row_of] * (len(batch.gold.field_names) + 1) + labels
        shown = _ranks(uses * (len(names) + 1) + _filled(batch, rows, name_of)[1]) < values
        row_of, labels, uses = (each[shown & (labels > 0)] for each in (row_of, labels, uses))
        _, firsts, use_of = np.unique(uses, return_index=True, return_inverse=True)
        wanted[row_of[(_ranks(labels[firsts]) < sources_a_label)[use_of]]] = True
        return table.take(from_numpy(rows[wanted]))

    return _sample(tables, choose)


def _sample(tables: Iterable[pa.Table], choose: Callable[[pa.Table], pa.Table]) -> list[pa.Table]:
    sampler = Sampler(choose)
    for table in tables:
        if "key" not in table.column_names:
            table = table.append_column("key", from_numpy(to_batch(table).keys()))
        sampler.add(table)
    return sampler.tables()


def _source_numbers(ranks: Ints) -> Ints:
    return np.cumsum(ranks == 0) - 1


def _filled(batch: Batch, rows: Ints, by_field: Ints) -> tuple[Ints, Ints]:
    """Return each non-empty field's index into `rows`, and its `by_field` number plus one."""
    fields, offsets = select(batch.rows, rows)
    filled = sizes_of(batch.texts.offsets)[fields] > 0
    return owners(offsets)[filled], by_field[fields[filled]] + 1


def _ranks(groups: Ints) -> Ints:
    """Count the earlier items of each item's group."""
    order = groups.astype(np.min_scalar_type(groups.max(initial=0))).argsort(kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - starts.repeat(np.diff(starts, append=len(groups)))
    return ranks


def lowest_keys(table: pa.Table, size: int, max_sources: int = MAX_SOURCES) -> pa.Table:
    """Keep the `size` rows of each source that have the lowest keys."""
    rows, ranks = rank_by_key(table, max_sources)
    return table.take(from_numpy(rows[ranks < size]))


def rank_by_key(table: pa.Table, max_sources: int = MAX_SOURCES) -> tuple[Ints, Ints]:
    """Sort the rows by source and key. Returns their indices, and their ranks within their sources.

    Rows of a source that have the same key count once. Only the `max_sources` sources whose names
    have the lowest hashes are kept, and the rows that have no source count as one more.
    """
    names, source = number(column(table, "source"))
    sources = np.array([*map(text_key, names), 0], np.uint64).argsort().argsort()[source]
    keys = to_numpy(column(table, "key"))
    rows = keys.argsort(kind="stable")
    rows = rows[sources[rows].argsort(kind="stable")]
    sources, keys = sources[rows], keys[rows]
    is_new = np.append(True, (sources[1:] != sources[:-1]) | (keys[1:] != keys[:-1]))
    wanted = is_new & (sources <= max_sources)
    rows, sources = rows[wanted], sources[wanted]
    return rows, np.arange(len(rows)) - sources.searchsorted(sources)


def by_source(table: pa.Table) -> Iterator[tuple[str | None, pa.Table]]:
    """Yield each run of consecutive rows that have the same source."""
    names, source = number(column(table, "source"))
    cuts = [0, *(np.flatnonzero(source[1:] != source[:-1]) + 1).tolist(), len(table)]
    for low, high in pairwise(cuts):
        if low < high:
            yield names[source[low]] if source[low] >= 0 else None, table[low:high]
