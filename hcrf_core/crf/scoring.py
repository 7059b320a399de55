"""From weights to the scores of tokens, and back from marginals to the gradient."""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import helper, kernel, unsigned_range
from hcrf_core.base.simd import WIDTH, Vector, aligned, load, prefetch, store
from hcrf_core.crf import real_scoring
from hcrf_core.crf.encoding import Encoded, FeatureLists
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.sparse_weights import (
    AHEAD,
    SparseIndex,
    add_outputs,
    add_weight,
    collect_gradient,
    expand_weights,
    fetch,
)
from hcrf_core.lattice.chain import Chain
from hcrf_core.lattice.recursions import Counts


class WeightTable(NamedTuple):
    """The vocabulary's weights, or their gradient."""

    dense: Floats  # (sparse_index.rows, outputs): each common feature's score for each output
    sparse: Floats  # by weight
    sparse_index: SparseIndex


class Potentials:
    """A weight vector, arranged for the lattices."""

    def __init__(self, layout: WeightLayout, weights: Floats) -> None:
        self.layout = layout
        self.parts = parts = layout.unpack(weights)
        states, output_tags = layout.design.states, layout.design.output_tags
        self.tokens = Chain(parts.token_start, parts.token_end, parts.token_step, states.blocks)
        self._chains: dict[float, Chain] = {}
        self.fields = self.field_chain(1.0)
        self._bias = np.zeros((1, len(output_tags)))
        self._bias[0, : self.tokens.width] = -np.inf
        self._bias[0, : len(states)] = parts.pair
        dense, full = (
            aligned(layout.sparse_index.rows, len(output_tags)),
            layout.dense_part(weights),
        )
        np.matmul(full, output_tags.T.astype(float), out=dense[: len(full)])
        dense[len(full) :] = 0.0
        expand_weights(layout.sparse_index, weights, dense)
        self._table = WeightTable(dense, weights, layout.sparse_index)
        self._real = parts.vector @ output_tags.T

    def field_chain(self, strength: float) -> Chain:
        """The field chain with its scores multiplied by `strength`."""
        if strength not in self._chains:
            links = self.parts.field_start, self.parts.field_end, self.parts.field_step
            start, end, step = (strength * part for part in links)
            self._chains[strength] = Chain(start, end, step, np.array([0, len(start)]))
        return self._chains[strength]

    def type_scores(self, encoded: Encoded) -> Floats:
        """Return the (token types, outputs) scores of the features that read only the token.

        Further rows hold the scores of real-valued features; see `real_scoring.py`.
        """
        types = np.arange(len(encoded.types.base))
        out = aligned(real_scoring.table_rows(encoded), self._bias.shape[1])
        _score(self._table, encoded.types, types, self._bias, out)
        real_scoring.fill_table(encoded, self._real, out)
        return out

    def scores(self, encoded: Encoded, type_scores: Floats, tokens: Ints) -> Floats:
        """Return the (tokens, outputs) scores: those of each token's type plus its context."""
        out = aligned(len(tokens), type_scores.shape[1])
        _score(self._table, encoded.tokens, tokens, type_scores, out)
        real_scoring.add_to_tokens(encoded, type_scores, tokens, out)
        return out


class Gradient:
    """Accumulates the gradient of the weights from marginals: the transpose of `Potentials`."""

    def __init__(self, layout: WeightLayout) -> None:
        self._layout, outputs = layout, len(layout.design.output_tags)
        dense = aligned(layout.sparse_index.rows, outputs, value=0.0)
        self._table = WeightTable(dense, np.zeros(layout.size), layout.sparse_index)
        self.parts = layout.unpack(self._table.sparse)
        self._bias = aligned(1, outputs, value=0.0)
        self._real = np.zeros((len(self.parts.vector), outputs))

    def add_scores(
        self, encoded: Encoded, by_type: Floats, tokens: Ints, marginals: Floats
    ) -> None:
        """Add the marginals to the gradient of the tokens' context features.

        They are also summed by token type in `by_type`, which goes to `add_types` at the end.
        """
        _scatter(self._table, encoded.tokens, tokens, by_type, marginals)
        real_scoring.add_to_table(encoded, by_type, tokens, marginals)

    def add_types(self, encoded: Encoded, by_type: Floats) -> None:
        types = np.arange(len(encoded.types.base))
        _scatter(self._table, encoded.types, types, self._bias, by_type)
        real_scoring.add_to_gradient(encoded, self._real, by_type)

    def add_token_links(self, counts: Counts) -> None:
        parts = self.parts
        _add_counts((parts.token_start, parts.token_end, parts.token_step), counts)

    def add_field_links(self, counts: Counts) -> None:
        parts = self.parts
        _add_counts((parts.field_start, parts.field_end, parts.field_step), counts)

    def total(self) -> Floats:
        layout, gradient = self._layout, self._table.sparse
        dense, full = self._table.dense, layout.dense_part(gradient)
        np.matmul(dense[: len(full)], layout.design.output_tags.astype(float), out=full)
        collect_gradient(layout.sparse_index, gradient, dense)
        parts = self.parts._replace(
            pair=self._bias[0, : len(self.parts.pair)],
            vector=self._real @ layout.design.output_tags,
        )
        gradient[layout.feature_weights :] = layout.pack(parts)
        return gradient


def _add_counts(targets: tuple[Floats, ...], counts: Counts) -> None:
    for target, count in zip(targets, counts, strict=True):
        target += count[tuple(map(slice, target.shape))]


@helper
def _next_base(lists: FeatureLists, item: int) -> int:
    """Return the base row of an item a little further on, for prefetching."""
    return lists.base[min(item + 4, len(lists.base) - 1)]


@helper
def _fetch_pair(row: Floats, a: int, b: int) -> None:
    prefetch(row, a)
    prefetch(row, b)


@helper
def _row(table: WeightTable, lists: FeatureLists, f: int, a: int, b: int) -> int:
    """Return the row of common feature `f` of the list, and prefetch that of a later one."""
    _fetch_pair(table.dense[lists.common[f + np.uint64(AHEAD)]], a, b)
    return lists.common[f]


# `_score` and `_scatter` work on two vectors of outputs at a time, at offsets `a` and `b`. If the
# number of vectors is odd, the last step has `a == b`.
@kernel
def _score(table: WeightTable, lists: FeatureLists, items: Ints, base: Floats, out: Floats) -> None:
    for i in range(len(items)):
        here, after = lists.bounds[items[i]], lists.bounds[items[i] + 1]
        own, later = base[lists.base[items[i]]], base[_next_base(lists, items[i])]
        for a in range(0, len(own), 2 * WIDTH):
            b = min(a + WIDTH, len(own) - WIDTH)
            _fetch_pair(later, a, b)
            x, y = load(own, a), load(own, b)
            for f in unsigned_range(here[0], after[0]):
                row = table.dense[_row(table, lists, f, a, b)]
                x, y = x + load(row, a), y + load(row, b)
            store(out[i], a, x)
            store(out[i], b, y)
        for e in unsigned_range(here[1], after[1]):
            fetch(lists.rare, e, table.sparse)
            add_weight(table.sparse_index, lists.rare, e, table.sparse, out[i])


@helper
def _add_pair(row: Floats, a: int, b: int, x: Vector, y: Vector) -> None:
    x, y = x + load(row, a), y + load(row, b)
    store(row, a, x)
    store(row, b, y)


@kernel
def _scatter(
    table: WeightTable, lists: FeatureLists, items: Ints, base: Floats, marginals: Floats
) -> None:
    for i in range(len(items)):
        here, after = lists.bounds[items[i]], lists.bounds[items[i] + 1]
        own, later = base[lists.base[items[i]]], base[_next_base(lists, items[i])]
        for a in range(0, len(own), 2 * WIDTH):
            b = min(a + WIDTH, len(own) - WIDTH)
            _fetch_pair(later, a, b)
            x, y = load(marginals[i], a), load(marginals[i], b)
            _add_pair(own, a, b, x, y)
            for f in unsigned_range(here[0], after[0]):
                _add_pair(table.dense[_row(table, lists, f, a, b)], a, b, x, y)
        for e in unsigned_range(here[1], after[1]):
            fetch(lists.rare, e, table.sparse)
            add_outputs(table.sparse_index, lists.rare, e, table.sparse, marginals[i])
