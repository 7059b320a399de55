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
_COMMON = 3
_MAX_CELLS = 1 << 20

AHEAD = 24  # Kernels prefetch this many features ahead, to hide the latency of memory.


class SparseIndex(NamedTuple):
    """Says which outputs each weight of a sparse feature is added to.

    A tag's outputs are split into SIMD vectors, each with a 0/1 *pattern*. Feature `i` has the
    entries `offsets[i]:offsets[i + 1]`, one for each weight and each pattern of that weight's tag.
    A dense feature has none. The first `rows` features have a row in the table of expanded weights,
    and their entries point into that table instead of into a token's outputs.
    """

    offsets: NDArray[np.uint32]
    entries: NDArray[np.uint32]  # (entries, 3): the weight, the pattern, and the first output
    patterns: Floats  # (patterns, WIDTH): 1 at the tag's outputs, else 0
    rows: int


def index_sparse_weights(vocabulary: Vocabulary, output_tags: Bools) -> SparseIndex:
    """Build the index. `output_tags` is the (outputs, tags) matrix of the design."""
    vectors = output_tags.T.reshape(output_tags.shape[1], -1, WIDTH)
    tag, vector = np.nonzero(vectors.any(axis=2))
    patterns = aligned(len(tag), WIDTH)
    patterns[:] = vectors[tag, vector]
    first = vocabulary.offsets[vocabulary.dense]
    by_tag = offsets_of(np.bincount(tag, minlength=len(vectors)))
    pattern_of, by_weight = select(by_tag, vocabulary.tags[first:].astype(np.int64))
    entries = np.column_stack([first + owners(by_weight), pattern_of, WIDTH * vector[pattern_of]])
    offsets = by_weight[np.maximum(vocabulary.offsets - first, 0)]
    common = np.count_nonzero(vocabulary.counts[vocabulary.dense :] >= _COMMON)
    rows = vocabulary.dense + min(int(common), _MAX_CELLS // len(output_tags))
    entries[: offsets[rows], 2] += len(output_tags) * owners(offsets[: rows + 1])
    entries = np.vstack([entries, [0, 0, 0]])  # For `fetch` to read past the last.
    return SparseIndex(offsets.astype(np.uint32), entries.astype(np.uint32), patterns, rows)


@helper
def fetch(sparse_index: SparseIndex, weights: Floats, features: Ints, at: int) -> None:
    """Prefetch for the features after `features[at]`.

    A feature's offset leads to its entry, and that to its weight. Each is fetched nearer to its use
    than the one before, so that its address is already in the cache.
    """
    prefetch(sparse_index.offsets, np.int64(features[at + np.uint64(AHEAD)]))
    prefetch(
        sparse_index.entries,
        3 * np.int64(sparse_index.offsets[features[at + np.uint64(AHEAD * 2 // 3)]]),
    )
    prefetch(
        weights,
        np.int64(
            sparse_index.entries[sparse_index.offsets[features[at + np.uint64(AHEAD // 3)]], 0]
        ),
    )


@helper
def add_weights(
    sparse_index: SparseIndex, low: int, high: int, weights: Floats, outputs: Floats
) -> None:
    """Add the weights of features `low:high` to the outputs that they reach."""
    for e in unsigned_range(sparse_index.offsets[low], sparse_index.offsets[high]):
        pattern = load(sparse_index.patterns[sparse_index.entries[e, 1]], 0)
        add_to(outputs, sparse_index.entries[e, 2], weights[sparse_index.entries[e, 0]] * pattern)


@helper
def add_outputs(
    sparse_index: SparseIndex, low: int, high: int, weights: Floats, outputs: Floats
) -> None:
    """The transpose of `add_weights`."""
    for e in unsigned_range(sparse_index.offsets[low], sparse_index.offsets[high]):
        pattern = load(sparse_index.patterns[sparse_index.entries[e, 1]], 0)
        weights[sparse_index.entries[e, 0]] += total(
            load(outputs, sparse_index.entries[e, 2]) * pattern
        )


@kernel
def expand_weights(sparse_index: SparseIndex, weights: Floats, table: Floats) -> None:
    """Add the weights of the common sparse features to their rows of the flattened `table`."""
    add_weights(sparse_index, 0, sparse_index.rows, weights, table)


@kernel
def collect_gradient(sparse_index: SparseIndex, weights: Floats, table: Floats) -> None:
    """Add the gradient in the rows of `table` to `weights`: the transpose of `expand_weights`."""
    add_outputs(sparse_index, 0, sparse_index.rows, weights, table)
