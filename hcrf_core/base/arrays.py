"""Array types, and ragged lists kept as one flat array plus offsets."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# These tell the reader what an array holds. NumPy's stubs lose track of it in arithmetic.
Floats = NDArray[Any]  # float64
Ints = NDArray[Any]  # int64, unless a comment says otherwise
Keys = NDArray[Any]  # uint64
Bools = NDArray[Any]
Bytes = NDArray[Any]  # uint8


def offsets_of(sizes: NDArray[Any]) -> Ints:
    """Return the index at which each list starts, followed by the end of the last list."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:], dtype=np.int64)
    return offsets


def sizes_of(offsets: Ints) -> Ints:
    return offsets[1:] - offsets[:-1]


def owners(offsets: Ints) -> Ints:
    """Return, for each item of the flat array, the index of the list that holds it."""
    return np.arange(len(offsets) - 1).repeat(sizes_of(offsets))


def ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Concatenate every `arange(start, end)`, and return the result with its offsets."""
    sizes = ends - starts
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(sizes), offsets


def select(offsets: Ints, lists: Ints) -> tuple[Ints, Ints]:
    """Return the indices of the chosen lists' items, and the offsets of those lists among them."""
    return ranges(offsets[lists], offsets[lists + 1])


def count_in(offsets: Ints, flags: NDArray[Any]) -> Ints:
    """How many of each list's items are flagged."""
    return sizes_of(offsets_of(flags)[offsets])


def runs(offsets: Ints, size: int) -> Iterator[tuple[int, int]]:
    """Yield (first, stop) ranges of consecutive lists that hold about `size` items each."""
    cuts = np.searchsorted(offsets, np.arange(offsets[0] + size, offsets[-1], size))
    return pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1}))


def log_softmax(scores: Floats) -> Floats:
    """Each row's scores as log probabilities."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def sigmoid(scores: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(scores, -700)))


def renumbering(old: Sequence[Hashable], new: Sequence[Hashable]) -> Ints:
    """Return the index of each old name among the new names, or -1 if it is not there.

    The result ends in an extra -1, so that looking up an unknown label (-1) gives -1 again.
    """
    number = {name: i for i, name in enumerate(new)}
    return np.array([*(number.get(name, -1) for name in old), -1])
