"""How the weights of sparse features reach a token's outputs, a vector at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hcrf_core.arrays import Bools, Floats, offsets_of, owners, select
from hcrf_core.simd import WIDTH, aligned
from hcrf_core.vocabulary import Vocabulary


class Wires(NamedTuple):
    """A *wire* is the part of one column's outputs that lies in one vector.

    Feature `i` has entries `offsets[i]:offsets[i + 1]`, each a weight and a wire; none if dense.
    """

    offsets: NDArray[np.uint32]
    entries: NDArray[np.uint32]  # (entries, 3): the weight, its wire, and where that vector starts
    patterns: Floats  # (wires, WIDTH): 1 at the column's outputs, else 0


def wire(vocabulary: Vocabulary, wiring: Bools) -> Wires:
    """`wiring` is (outputs, columns)."""
    vectors = wiring.T.reshape(wiring.shape[1], -1, WIDTH)
    column, vector = np.nonzero(vectors.any(axis=2))
    patterns = aligned(len(column), WIDTH)
    patterns[:] = vectors[column, vector]
    first = vocabulary.offsets[vocabulary.dense]
    by_column = offsets_of(np.bincount(column, minlength=len(vectors)))
    wires, by_weight = select(by_column, vocabulary.columns[first:].astype(np.int64))
    entries = np.column_stack([first + owners(by_weight), wires, WIDTH * vector[wires]])
    offsets = by_weight[np.maximum(vocabulary.offsets - first, 0)]
    return Wires(offsets.astype(np.uint32), entries.astype(np.uint32), patterns)
