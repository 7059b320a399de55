"""From weights to the scores of tokens, and back from marginals to the gradient."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hcrf_core.arrays import Bools, Floats, Ints, offsets_of
from hcrf_core.chain import Chain, Counts
from hcrf_core.encoding import Encoded, FeatureLists
from hcrf_core.jit import helper, kernel
from hcrf_core.layout import Layout, Parts
from hcrf_core.simd import WIDTH, add_to, aligned, load, padded, store


class Table(NamedTuple):
    """The vocabulary's weights, or their gradient."""

    dense: Floats  # (dense features, columns padded)
    offsets: Ints
    columns: NDArray[np.uint16]
    sparse: Floats


class Wiring(NamedTuple):
    """out[i] = bias[i] + the sum of the inputs `sources[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[np.uint32]
    sources: NDArray[np.uint32]
    bias: Floats


def _wire(matrix: Bools, bias: Floats) -> Wiring:
    offsets, sources = offsets_of(matrix.sum(axis=1)), np.nonzero(matrix)[1]
    return Wiring(offsets.astype(np.uint32), sources.astype(np.uint32), bias)


_UNWIRED = _wire(np.zeros((0, 0), bool), np.zeros(0))


def _table(layout: Layout, weights: Floats) -> Table:
    vocabulary, columns = layout.vocabulary, len(layout.design.columns)
    dense = aligned(vocabulary.dense, padded(columns), value=0.0)
    dense[:, :columns] = weights[: vocabulary.dense * columns].reshape(-1, columns)
    return Table(dense, vocabulary.offsets, vocabulary.columns, weights)


class Potentials:
    """A weight vector, arranged for the lattices."""

    def __init__(self, layout: Layout, weights: Floats) -> None:
        self.layout = layout
        self.parts = parts = layout.unpack(weights)
        states, wiring = layout.design.states, layout.design.wiring
        self.tokens = Chain(parts.token_start, parts.token_end, parts.token_step, states.blocks)
        self._chains: dict[float, Chain] = {}
        self.fields = self.field_chain(1.0)
        bias = np.zeros(len(wiring))
        bias[: self.tokens.width] = -np.inf
        bias[: len(states)] = parts.pair
        self._table, self._wiring = _table(layout, weights), _wire(wiring, bias)

    def field_chain(self, strength: float) -> Chain:
        """The field chain with its scores multiplied by `strength`."""
        if strength not in self._chains:
            links = self.parts.field_start, self.parts.field_end, self.parts.field_step
            start, end, step = (strength * part for part in links)
            self._chains[strength] = Chain(start, end, step, np.array([0, len(start)]))
        return self._chains[strength]

    def type_scores(self, encoded: Encoded) -> Floats:
        """(types, columns padded)."""
        types, width = encoded.types, self._table.dense.shape[1]
        out, nothing = aligned(len(types.base), width), aligned(2, width, value=0.0)
        _score(self._table, _UNWIRED, types, np.arange(len(out)), nothing, nothing[1], out)
        return out

    def scores(self, encoded: Encoded, type_scores: Floats, tokens: Ints) -> Floats:
        """(tokens, outputs)."""
        out = aligned(len(tokens), len(self._wiring.bias))
        scratch = aligned(type_scores.shape[1])
        _score(self._table, self._wiring, encoded.tokens, tokens, type_scores, scratch, out)
        return out


class Gradient:
    """Adds up gradients by scores into one by weights: the transpose of `Potentials`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._table = _table(layout, np.zeros(layout.size))
        self.parts = layout.unpack(self._table.sparse)
        wiring, width = layout.design.wiring, self._table.dense.shape[1]
        self._wiring = _wire(wiring.T, np.zeros(wiring.shape[1]))
        self._outputs, self._scratch = (aligned(size, value=0.0) for size in (len(wiring), width))

    def add_scores(
        self, encoded: Encoded, by_type: Floats, tokens: Ints, marginals: Floats
    ) -> None:
        """Leaves the share of the tokens' types in `by_type`, for `add_types`."""
        arguments = encoded.tokens, tokens, by_type, self._scratch, marginals, self._outputs
        _scatter(self._table, self._wiring, *arguments)

    def add_types(self, encoded: Encoded, by_type: Floats) -> None:
        unused = np.zeros((1, len(self._scratch)))
        arguments = (
            encoded.types,
            np.arange(len(by_type)),
            unused,
            self._scratch,
            by_type,
            unused[0],
        )
        _scatter(self._table, _UNWIRED, *arguments)

    def add_token_links(self, counts: Counts) -> None:
        _add_counts(self.parts[1:4], counts)

    def add_field_links(self, counts: Counts) -> None:
        _add_counts(self.parts[4:7], counts)

    def total(self) -> Floats:
        layout, gradient = self._layout, self._table.sparse
        dense = self._table.dense[:, : len(layout.design.columns)]
        gradient[: dense.size] = dense.ravel()
        parts = Parts(self._outputs[: len(self.parts.pair)], *self.parts[1:])
        gradient[layout.feature_weights :] = layout.pack(parts)
        return gradient


def _add_counts(targets: tuple[Floats, ...], counts: Counts) -> None:
    for target, count in zip(targets, counts, strict=True):
        target += count[tuple(map(slice, target.shape))]


@helper
def _apply(wiring: Wiring, inputs: Floats, out: Floats) -> None:
    for i in range(len(wiring.bias)):
        value = wiring.bias[i]
        for source in range(wiring.offsets[i], wiring.offsets[i + 1]):
            value += inputs[wiring.sources[source]]
        out[i] = value


@kernel
def _score(
    table: Table,
    wiring: Wiring,
    lists: FeatureLists,
    items: Ints,
    base: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    for i in range(len(items)):
        item = items[i]
        dense = lists.features[lists.bounds[2 * item] : lists.bounds[2 * item + 1]]
        sparse = lists.features[lists.bounds[2 * item + 1] : lists.bounds[2 * item + 2]]
        sums, start = scratch if len(wiring.bias) else out[i], base[lists.base[item]]
        for at in range(0, len(sums), WIDTH):
            vector = load(start, at)
            for feature in dense:
                vector = vector + load(table.dense[feature], at)
            store(sums, at, vector)
        for feature in sparse:
            for w in range(
                np.uint64(table.offsets[feature]), np.uint64(table.offsets[feature + 1])
            ):
                sums[table.columns[w]] += table.sparse[w]
        _apply(wiring, sums, out[i])


@kernel
def _scatter(
    table: Table,
    wiring: Wiring,
    lists: FeatureLists,
    items: Ints,
    base: Floats,
    scratch: Floats,
    marginals: Floats,
    totals: Floats,
) -> None:
    for i in range(len(items)):
        item = items[i]
        dense = lists.features[lists.bounds[2 * item] : lists.bounds[2 * item + 1]]
        sparse = lists.features[lists.bounds[2 * item + 1] : lists.bounds[2 * item + 2]]
        shares, start = scratch if len(wiring.bias) else marginals[i], base[lists.base[item]]
        _apply(wiring, marginals[i], shares)
        for at in range(0, len(totals), WIDTH):
            add_to(totals, at, load(marginals[i], at))
        for feature in sparse:
            for w in range(
                np.uint64(table.offsets[feature]), np.uint64(table.offsets[feature + 1])
            ):
                table.sparse[w] += shares[table.columns[w]]
        for at in range(0, len(shares), WIDTH):
            vector = load(shares, at)
            add_to(start, at, vector)
            for feature in dense:
                add_to(table.dense[feature], at, vector)
