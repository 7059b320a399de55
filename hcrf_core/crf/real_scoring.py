"""The scores of real-valued features, and the gradient of their weights.

Each group of features is a matrix with a row for each distinct thing that it describes, such as a
token type. One matrix product scores all its rows, and a token then adds the scores of its row.

The scores of all groups are kept in one table. Its first rows are the scores of the token types,
which also hold those of the types' other features.
"""

from collections.abc import Iterator

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.simd import add_rows
from hcrf_core.crf.encoding import Encoded
from hcrf_core.features.real_valued import RealFeatures


def table_rows(encoded: Encoded) -> int:
    """Count the rows of the table of scores."""
    others = (len(group.values) for group in encoded.real if group.row_of is not None)
    return len(encoded.types.base) + sum(others)


def _groups(encoded: Encoded) -> Iterator[tuple[RealFeatures, slice, slice]]:
    """Yield each group, with its rows of the weights and its rows of the table."""
    component, row = 0, len(encoded.types.base)
    for group in encoded.real:
        rows, components = group.values.shape
        first = 0 if group.row_of is None else row
        yield group, slice(component, component + components), slice(first, first + rows)
        component, row = component + components, max(row, first + rows)


def fill_table(encoded: Encoded, weights: Floats, table: Floats) -> None:
    """Score each group's rows. `weights` is (components, outputs)."""
    for group, components, rows in _groups(encoded):
        scores = group.values @ weights[components].astype(group.values.dtype, copy=False)
        if group.row_of is None:
            table[rows] += scores
        else:
            table[rows] = scores


def add_to_tokens(encoded: Encoded, table: Floats, tokens: Ints, scores: Floats) -> None:
    """Add to the (tokens, outputs) `scores` those of the rows that the tokens read."""
    for group, _, rows in _groups(encoded):
        if group.row_of is not None:
            add_rows(scores, np.arange(len(tokens)), table[rows], group.row_of[tokens])


def add_to_table(encoded: Encoded, table: Floats, tokens: Ints, marginals: Floats) -> None:
    """Sum the tokens' marginals by the rows that they read: the transpose of `add_to_tokens`."""
    for group, _, rows in _groups(encoded):
        if group.row_of is not None:
            add_rows(table[rows], group.row_of[tokens], marginals, np.arange(len(tokens)))


def add_to_gradient(encoded: Encoded, gradient: Floats, table: Floats) -> None:
    """Turn a table of summed marginals into a gradient: the transpose of `fill_table`."""
    for group, components, rows in _groups(encoded):
        gradient[components] += group.values.T @ table[rows]
