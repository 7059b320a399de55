"""Finding equal items under different labels, from their hashes alone."""

import numpy as np

from hcrf_core.base.arrays import Ints, Keys

_BUCKETS = 16  # Each is sorted by itself, which keeps the peak near the size of the hashes.


class LabelledHashes:
    """Counts of (item, label) hashes, at 20 bytes for each pair that is distinct in its batch."""

    def __init__(self) -> None:
        self._buckets: list[list[tuple[Keys, Keys, Ints]]] = [[] for _ in range(_BUCKETS)]

    def add(self, items: Keys, labels: Keys) -> None:
        found = _totals(items, labels, np.ones(len(items), np.int32))
        bucket = found[0] % _BUCKETS
        for b, parts in enumerate(self._buckets):
            parts.append((found[0][bucket == b], found[1][bucket == b], found[2][bucket == b]))

    def conflicts(self, top: int) -> tuple[int, dict[int, dict[int, int]]]:
        """Count the items with several labels, and give the label counts of the `top` commonest."""
        found = [(np.empty(0, np.uint64), np.empty(0, np.uint64), np.empty(0, np.int32))]
        for parts in filter(None, self._buckets):
            items, labels, counts = _totals(*map(np.concatenate, zip(*parts, strict=True)))
            _, item, sizes = np.unique(items, return_inverse=True, return_counts=True)
            several = sizes[item] > 1
            found.append((items[several], labels[several], counts[several]))
        items, labels, counts = map(np.concatenate, zip(*found, strict=True))
        keys, item = np.unique(items, return_inverse=True)
        commonest = keys[np.argsort(-np.bincount(item, counts), kind="stable")[:top]]
        return len(keys), {
            int(key): dict(
                np.column_stack([labels, counts.astype(np.uint64)])[items == key].tolist()
            )
            for key in commonest
        }


def _totals(items: Keys, labels: Keys, counts: Ints) -> tuple[Keys, Keys, Ints]:
    _, firsts, pair = np.unique(items ^ (labels >> 1), return_index=True, return_inverse=True)
    return items[firsts], labels[firsts], np.bincount(pair, counts).astype(np.int32)
