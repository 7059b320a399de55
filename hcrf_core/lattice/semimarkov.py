"""Forward and backward over one row whose field boundaries are unknown.

This is the semi-Markov CRF of Satpal's section 4.4, with the token chain inside each segment and
the field chain between segments. `segment_graph.py` builds the graph and `segmenter.py` calls this.

Sizes: T tokens, S states and F field labels, both padded. A row of `scores` holds a token's S state
scores, then F for a field that begins there, then F for one that ends there.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import helper
from hcrf_core.base.simd import (
    WIDTH,
    add_to,
    extent,
    fill,
    largest,
    load,
    maximum,
    minimum,
    replace,
    smallest,
    splat,
    store,
)
from hcrf_core.lattice.recursions import Counts, Links, count_steps, propagate
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.semiring import (
    Semiring,
    from_score,
    inverse,
    is_scaled,
    plus,
    plus_scalar,
    times,
    to_probability,
    to_score,
    zero,
)

# Scaled probabilities are exact within these bounds. Where a field may begin at any token, a path
# that underflows has a rival that starts a new field at a cost of at most `MAX_BOUNDARY`, so it
# could not have mattered. Inside a field with given boundaries there is no such rival, so
# `_MAX_SPREAD` and `_TINY` rule out any underflow.
MAX_BOUNDARY = 250.0
_MAX_SPREAD = 200.0
_TINY = 1e-170
_DRIFT = 1e20


class Projection(NamedTuple):
    """A 0/1 matrix between field labels and states, in one semiring, for use by `propagate`."""

    matrix: Floats
    reach: Ints


class Lattice(NamedTuple):
    """The scores that do not depend on the token, as values of one semiring."""

    tokens: Links
    fields: Links
    closing: Floats  # (signatures, S): a signature's score with the token chain's end score
    spread: Projection  # (F, S): from a field label to each of its states
    collect: Projection  # (S, F)
    headroom: float  # what `MAX_BOUNDARY` leaves for begin and end scores


class Messages(NamedTuple):
    """One row's forward and backward messages, for each token or each node of the graph."""

    emit: Floats  # (T, S + 2F): `scores` as values of the semiring
    log_scale: Floats  # (T,): true messages are those stored times exp(log_scale)
    entering: Floats  # (T, F): into a field that begins at t, before its begin score
    closed: Floats  # (T, F): out of a field that ends at t
    leaving: Floats  # (T, S): backward, from the end of a field at t
    merged: Floats  # (nodes, S): the sum of `alpha` over the node's predecessors
    alpha: Floats  # (nodes, S)
    onward: Floats  # (nodes, S): backward, from the node to its predecessors
    states: Floats  # (2, S) scratch
    labels: Floats  # (2, F) scratch


class Expected(NamedTuple):
    """The expected counts of the transitions of both chains, and of each entry of `closing`."""

    tokens: Counts  # `end` stays zero: it is the sum of `closing`
    fields: Counts
    closing: Floats


@helper
def forward(
    semiring: Semiring,
    lattice: Lattice,
    graph: SegmentGraph,
    first: int,
    scores: Floats,
    m: Messages,
) -> float:
    """Fill the forward messages of the row that starts at token `first`. Returns its log Z.

    Returns NaN if scaled probabilities would lose precision.
    """
    tokens, fields = lattice.tokens, lattice.fields
    spread, collect = lattice.spread, lattice.collect
    T, S, F = len(scores), len(tokens.start), len(fields.start)
    base, opening, ending = graph.nodes[first], m.labels[0], m.states[0]
    log_scale = 0.0
    for t in range(T):
        emit, closed = m.emit[t], m.closed[t]
        low, high = graph.nodes[first + t] - base, graph.nodes[first + t + 1] - base
        can_begin = graph.can_begin[first + t]
        bottom, top = extent(scores[t], 0, S)
        least, most = extent(scores[t], S, S + 2 * F)
        confined = t + 1 < T and not graph.can_begin[first + t + 1]
        if is_scaled(semiring) and (
            2 * max(most, -least) > lattice.headroom or (confined and top - bottom > _MAX_SPREAD)
        ):
            return np.nan
        log_scale += top
        for at in range(0, S + 2 * F, WIDTH):
            store(emit, at, from_score(semiring, load(scores[t], at) - (top if at < S else 0.0)))

        # entering[t, f] = sum_g closed[t-1, g] * step[g, f]
        if can_begin:
            for at in range(0, F, WIDTH):
                if t == 0:
                    entering = load(fields.start, at)
                else:
                    entering = propagate(semiring, m.closed[t - 1], fields.step, fields.reach, at)
                store(m.entering[t], at, entering)
                store(opening, at, times(semiring, entering, load(emit, S + at)))
        for node in range(low + int(can_begin), high):
            fill(m.merged[node], zero(semiring))
        for node in range(graph.nodes[first + t - 1] - base if t else low, low):
            if graph.successor[base + node] >= 0:
                merged = m.merged[graph.successor[base + node] - base]
                for at in range(0, S, WIDTH):
                    store(merged, at, plus(semiring, load(merged, at), load(m.alpha[node], at)))

        # alpha[node, k] = emit[t, k] * sum_j merged[node, j] * step[j, k]
        # or, at a field's first node, emit[t, k] * opening[the field of k] * start[k]
        fill(ending, zero(semiring))
        small, large = splat(1.0), splat(0.0)
        for node in range(low, high):
            signature = graph.signature[base + node]
            for at in range(0, S, WIDTH):
                if can_begin and node == low:
                    incoming = propagate(semiring, opening, spread.matrix, spread.reach, at)
                    incoming = times(semiring, incoming, load(tokens.start, at))
                else:
                    incoming = propagate(semiring, m.merged[node], tokens.step, tokens.reach, at)
                alpha = times(semiring, incoming, load(emit, at))
                store(m.alpha[node], at, alpha)
                small, large = minimum(small, replace(alpha, 0.0, 1.0)), maximum(large, alpha)
                if signature >= 0:
                    done = times(semiring, alpha, load(lattice.closing[signature], at))
                    store(ending, at, plus(semiring, load(ending, at), done))

        # closed[t, f] = end[t, f] * the sum of `ending` over the states of f
        for at in range(0, F, WIDTH):
            inside = propagate(semiring, ending, collect.matrix, collect.reach, at)
            store(closed, at, times(semiring, inside, load(emit, S + F + at)))
        if is_scaled(semiring):
            peak = largest(large)
            if confined and smallest(small) < _TINY:
                return np.nan
            if peak > _DRIFT or 0 < peak < 1 / _DRIFT:
                log_scale += np.log(peak)
                _divide(emit[:S], peak)
                _divide(closed, peak)
                for node in range(low, high):
                    _divide(m.alpha[node], peak)
        m.log_scale[t] = log_scale
    return log_scale + to_score(semiring, _scaled_z(semiring, fields, m.closed[T - 1]))


@helper
def _divide(values: Floats, divisor: float) -> None:
    for at in range(0, len(values), WIDTH):
        store(values, at, load(values, at) * (1 / divisor))


@helper
def _scaled_z(semiring: Semiring, fields: Links, closed: Floats) -> float:
    z = zero(semiring)
    for f in range(len(closed)):
        z = plus_scalar(semiring, z, times(semiring, closed[f], fields.end[f]))
    return z


@helper
def backward(
    semiring: Semiring,
    lattice: Lattice,
    graph: SegmentGraph,
    first: int,
    m: Messages,
    marginals: Floats,
    expected: Expected,
) -> None:
    """Fill the backward messages and the row's `marginals`, laid out as its scores are."""
    tokens, fields = lattice.tokens, lattice.fields
    spread, collect = lattice.spread, lattice.collect
    T, S, F = len(marginals), len(tokens.start), len(fields.start)
    base, ahead, one = graph.nodes[first], m.states[0], splat(1.0)
    after, opened = m.labels[0], m.labels[1]  # Backward: to `closed`, and to `entering`.
    share = inverse(semiring, _scaled_z(semiring, fields, m.closed[T - 1]))
    for t in range(T - 1, -1, -1):
        emit, leaving, out = m.emit[t], m.leaving[t], marginals[t]
        low, high = graph.nodes[first + t] - base, graph.nodes[first + t + 1] - base
        fill(out, 0.0)
        # after[g] = sum_f step[g, f] * opened[f], where `opened` is still that of t + 1
        if t == T - 1 or graph.can_begin[first + t + 1]:
            for at in range(0, F, WIDTH):
                if t == T - 1:
                    beta = times(semiring, load(fields.end, at), share)
                else:
                    beta = propagate(semiring, opened, fields.back, fields.reach, at)
                    count_steps(
                        semiring,
                        fields,
                        m.closed[t],
                        load(opened, at),
                        one,
                        at,
                        expected.fields.step,
                    )
                ends_here = to_probability(semiring, times(semiring, load(m.closed[t], at), beta))
                store(out, S + F + at, ends_here)
                store(after, at, times(semiring, beta, load(emit, S + F + at)))
                if t == T - 1:
                    add_to(expected.fields.end, at, ends_here)
            for at in range(0, S, WIDTH):
                store(leaving, at, propagate(semiring, after, spread.matrix, spread.reach, at))
        else:
            fill(leaving, zero(semiring))

        # beta[node] = closing[signature] * leaving + onward[successor]
        for node in range(low, high):
            signature, following = graph.signature[base + node], graph.successor[base + node]
            can_begin = node == low and graph.can_begin[first + t]
            for at in range(0, S, WIDTH):
                alpha, beta = load(m.alpha[node], at), splat(zero(semiring))
                if signature >= 0:
                    beta = times(semiring, load(lattice.closing[signature], at), load(leaving, at))
                    add_to(
                        expected.closing[signature],
                        at,
                        to_probability(semiring, times(semiring, alpha, beta)),
                    )
                if following >= 0:
                    beta = plus(semiring, beta, load(m.onward[following - base], at))
                through = to_probability(semiring, times(semiring, alpha, beta))
                add_to(out, at, through)
                beta = times(semiring, beta, load(emit, at))
                if can_begin:
                    add_to(expected.tokens.start, at, through)
                    store(ahead, at, times(semiring, beta, load(tokens.start, at)))
                else:
                    store(ahead, at, beta)
                    count_steps(
                        semiring, tokens, m.merged[node], beta, one, at, expected.tokens.step
                    )
            if can_begin:
                for at in range(0, F, WIDTH):
                    beta = propagate(semiring, ahead, collect.matrix, collect.reach, at)
                    beta = times(semiring, beta, load(emit, S + at))
                    store(opened, at, beta)
                    begins = to_probability(
                        semiring, times(semiring, load(m.entering[t], at), beta)
                    )
                    store(out, S + at, begins)
                    if t == 0:
                        add_to(expected.fields.start, at, begins)
            else:
                for at in range(0, S, WIDTH):
                    store(
                        m.onward[node],
                        at,
                        propagate(semiring, ahead, tokens.back, tokens.reach, at),
                    )
