"""Adding sparse features' weights to a token's outputs, one SIMD vector at a time.

A sparse feature has weights for only some tags. `Design` defines tags and outputs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, owners, select
from hcrf_core.base.jit import helper, kernel, unsigned_range
from hcrf_core.base.simd import WIDTH, add_to, aligned, load, prefetch, total
from hcrf_core.crf.vocabulary import Vocabulary

# Adding a ready-made row of outputs is much faster than adding a feature's weights one by one. So a
# feature that was seen at least `_COMMON` times has its weights expanded into such a row once an
# evaluation. `_MAX_CELLS` keeps the table of rows small enough for the processor's cache.
_COMMON = 5
_MAX_CELLS = 1 << 20

AHEAD = 24  # Kernels prefetch this many features ahead, to hide the latency of memory.


class Entries(NamedTuple):
    """Weights of sparse features, each paired with one pattern that it is added to."""

    weights: NDArray[np.uint32]
    patterns: NDArray[np.uint16]


class SparseIndex(NamedTuple):
    """Says which outputs each weight of a sparse feature is added to.

    A tag's outputs are split into SIMD vectors, each with a 0/1 *pattern*. Feature `i` has the
    entries `offsets[i]:offsets[i + 1]`, one for each weight and each pattern of that weight's tag.
    A dense feature has none. The first `rows` features have a row in the table of expanded weights.
    """

    offsets: NDArray[np.uint32]
    entries: Entries
    patterns: Floats  # (patterns, WIDTH): 1 at the tag's outputs, else 0
    starts: NDArray[np.uint32]  # by pattern: its first output
    rows: int


def index_sparse_weights(vocabulary: Vocabulary, output_tags: Bools) -> SparseIndex:
    """Build the index. `output_tags` is the (outputs, tags) matrix of the design."""
    vectors = output_tags.T.reshape(output_tags.shape[1], -1, WIDTH)
    tag, vector = np.nonzero(vectors.any(axis=2))
    assert len(tag) < 1 << 16  # More would need a transition matrix of many gigabytes.
    patterns = aligned(len(tag), WIDTH)
    patterns[:] = vectors[tag, vector]
    first = vocabulary.offsets[vocabulary.dense]
    by_tag = offsets_of(np.bincount(tag, minlength=len(vectors)))
    pattern_of, by_weight = select(by_tag, vocabulary.tags[first:].astype(np.int64))
    entries = Entries((first + owners(by_weight)).astype(np.uint32), pattern_of.astype(np.uint16))
    offsets = by_weight[np.maximum(vocabulary.offsets - first, 0)].astype(np.uint32)
    common = np.count_nonzero(vocabulary.counts[vocabulary.dense :] >= _COMMON)
    rows = vocabulary.dense + min(int(common), _MAX_CELLS // len(output_tags))
    return SparseIndex(offsets, entries, patterns, (WIDTH * vector).astype(np.uint32), rows)


def list_entries(index: SparseIndex, features: Ints, bounds: Ints) -> Entries:
    """List the entries of `features` end to end, and make `bounds` into them point at those.

    The list ends in `AHEAD` more, so that prefetching may read past the last.
    """
    ends = np.zeros((len(features) + 1, 2), np.uint32)
    size = _locate_entries(index.offsets, features, ends) + AHEAD
    listed = Entries(np.zeros(size, np.uint32), np.zeros(size, np.uint16))
    _copy_entries(index.entries, ends, listed)
    bounds[:] = ends[bounds, 1]
    return listed


@kernel
def _locate_entries(offsets: Ints, features: Ints, out: Ints) -> int:
    """Write where each feature's entries start in the index, and where they go in the list."""
    for i in range(len(features)):
        first, stop = offsets[features[i]], offsets[features[i] + 1]
        out[i, 0], out[i + 1, 1] = first, out[i, 1] + (stop - first)
    return int(out[-1, 1])


@kernel
def _copy_entries(entries: Entries, places: Ints, out: Entries) -> None:
    for i in range(len(places) - 1):
        later = np.int64(places[min(i + AHEAD, len(places) - 1), 0])
        prefetch(entries.weights, later)
        prefetch(entries.patterns, later)
        e = np.uint64(places[i, 0])
        for at in unsigned_range(places[i, 1], places[i + 1, 1]):
            out.weights[at], out.patterns[at] = entries.weights[e], entries.patterns[e]
            e += np.uint64(1)


@helper
def fetch(entries: Entries, e: int, weights: Floats) -> None:
    """Prefetch the weight of an entry that comes a little after `e`."""
    prefetch(weights, np.int64(entries.weights[e + np.uint64(AHEAD)]))


@helper
def add_weight(
    index: SparseIndex, entries: Entries, e: int, weights: Floats, outputs: Floats
) -> None:
    """Add the weight of entry `e` to the outputs of its pattern."""
    pattern = entries.patterns[e]
    scores = weights[entries.weights[e]] * load(index.patterns[pattern], 0)
    add_to(outputs, index.starts[pattern], scores)


@helper
def add_outputs(
    index: SparseIndex, entries: Entries, e: int, weights: Floats, outputs: Floats
) -> None:
    """The transpose of `add_weight`."""
    pattern = entries.patterns[e]
    reached = load(outputs, index.starts[pattern]) * load(index.patterns[pattern], 0)
    weights[entries.weights[e]] += total(reached)


@kernel
def expand_weights(index: SparseIndex, weights: Floats, table: Floats) -> None:
    """Add the weights of the common sparse features to their rows of `table`."""
    for feature in range(index.rows):
        for e in unsigned_range(index.offsets[feature], index.offsets[feature + 1]):
            add_weight(index, index.entries, e, weights, table[feature])


@kernel
def collect_gradient(index: SparseIndex, weights: Floats, table: Floats) -> None:
    """Add the gradient in the rows of `table` to `weights`: the transpose of `expand_weights`."""
    for feature in range(index.rows):
        for e in unsigned_range(index.offsets[feature], index.offsets[feature + 1]):
            add_outputs(index, index.entries, e, weights, table[feature])
