"""Bounded samples that depend on the rows alone: not on their order, files or workers."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.tables import column, number, to_batch
from hcrf_core.base.hashing import text_key

MAX_SOURCES = 10_000


def sample(tables: Iterable[pa.Table], size: int, sources: int = MAX_SOURCES) -> list[pa.Table]:
    """From each source, the `size` distinct rows with the lowest hashes; likewise for `sources`.

    Returns no table or one, grouped by source. A sample of samples is the sample of all their rows.
    Rows without a source count as one more.
    """
    kept: list[pa.Table] = []
    for table in tables:
        if "key" not in table.column_names:
            table = table.append_column("key", from_numpy(to_batch(table).keys()))
        kept += [_lowest(table, size, sources)] if len(table) else []
        if sum(map(len, kept[1:])) > len(kept[0]) if kept else False:
            kept = [_lowest(pa.concat_tables(kept), size, sources)]
    return [_lowest(pa.concat_tables(kept), size, sources)] if len(kept) > 1 else kept


def _lowest(table: pa.Table, size: int, sources: int) -> pa.Table:
    names, source = number(column(table, "source"))
    ranks = np.array([*map(text_key, names), 0], np.uint64).argsort().argsort()[source]
    keys = to_numpy(column(table, "key"))
    order = keys.argsort(kind="stable")
    order = order[ranks[order].argsort(kind="stable")]
    ranks, keys = ranks[order], keys[order]
    is_new = np.append(True, (ranks[1:] != ranks[:-1]) | (keys[1:] != keys[:-1]))
    order, ranks = order[is_new], ranks[is_new]
    chosen = (np.arange(len(order)) - ranks.searchsorted(ranks) < size) & (ranks <= sources)
    return table.take(from_numpy(order[chosen]))


def by_source(table: pa.Table) -> Iterator[tuple[str | None, pa.Table]]:
    """Each run of rows with one source."""
    names, source = number(column(table, "source"))
    cuts = [0, *(np.flatnonzero(source[1:] != source[:-1]) + 1).tolist(), len(table)]
    for low, high in pairwise(cuts):
        if low < high:
            yield names[source[low]] if source[low] >= 0 else None, table[low:high]
