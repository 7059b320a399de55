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
from hcrf_core.base.arrays import Ints
from hcrf_core.base.hashing import text_key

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
    sampler = Sampler(partial(lowest_keys, size=size, max_sources=max_sources))
    for table in tables:
        if "key" not in table.column_names:
            table = table.append_column("key", from_numpy(to_batch(table).keys()))
        sampler.add(table)
    return sampler.tables()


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
