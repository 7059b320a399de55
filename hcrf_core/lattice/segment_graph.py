"""The graph on which the semi-Markov CRF runs: the segments that may be open at each token.

A segment is a candidate field. Its *signature* is what its segment features depend on: its length,
exact or just "long", and the gazetteers and patterns that match all of it.

Each token has a *node* for every open segment whose start can still affect its signature. That
holds up to a small exact length, or to the end of the longest match from that start. All older
segments share one node. So a field may have any length, and yet the size of the graph is linear in
the number of tokens.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, owners
from hcrf_core.base.jit import kernel
from hcrf_core.features.featurizer import Analysis
from hcrf_core.text.characters import SYMBOL


class SegmentGraph(NamedTuple):
    """Token `t` has the nodes `nodes[t]:nodes[t + 1]`."""

    nodes: Ints  # (tokens + 1,) offsets
    can_begin: Bools  # (tokens,): whether a field may begin here, at the token's first node
    successor: Ints  # int32 (nodes,): the next token's node if the field goes on, or -1
    signature: Ints  # int32 (nodes,): the signature if the field ends here; -1 if it cannot


class Segments:
    """Describes the possible fields of some lexed strings."""

    def __init__(self, analysis: Analysis, exact_lengths: int, matcher_count: int) -> None:
        tokens, (starts, ends, bits) = analysis.tokens, analysis.matches
        self._rows, self._size = tokens.offsets, len(tokens.starts)
        self._lengths, self._matcher_count = exact_lengths, matcher_count
        # Fields often keep the punctuation that follows them, so a match may take one symbol more.
        is_symbol = np.append(tokens.characters.classes[tokens.starts] == SYMBOL, False)
        is_symbol[tokens.offsets] = False
        more = is_symbol[ends]
        starts = np.concatenate([starts, starts[more]])
        order = starts.argsort(kind="stable")
        self._match_offsets = offsets_of(np.bincount(starts, minlength=self._size))
        self._match_ends = np.concatenate([ends, ends[more] + 1])[order]
        self._match_bits = np.concatenate([bits, bits[more]])[order]

    def free(self) -> tuple[SegmentGraph, Floats]:
        """Return the graph of all segmentations, and the features of its signatures."""
        stops = np.arange(self._size) + self._lengths
        np.maximum.at(stops, owners(self._match_offsets), self._match_ends)
        capacity = int((stops - np.arange(self._size) + 1).sum())
        nodes, successor = np.zeros(self._size + 1, np.int64), np.full(capacity, -1, np.int32)
        starts, ends = np.empty((2, capacity), np.int64)
        _build_graph(self._rows, stops, nodes, successor, starts, ends)
        signature, features = self.signatures(starts[: nodes[-1]], ends[: nodes[-1]])
        return SegmentGraph(
            nodes, np.ones(self._size, bool), successor[: nodes[-1]], signature
        ), features

    def given(self, starts: Ints, ends: Ints) -> tuple[SegmentGraph, Floats]:
        """Return the graph of only these fields, laid end to end, and its signatures' features."""
        offsets = offsets_of(ends - starts)
        size, lasts = offsets[-1], offsets[1:] - 1
        can_begin, signature = np.zeros(size, bool), np.full(size, -1, np.int32)
        successor = np.arange(1, size + 1, dtype=np.int32)
        can_begin[offsets[:-1]], successor[lasts] = True, -1
        signature[lasts], features = self.signatures(starts, ends)
        return SegmentGraph(np.arange(size + 1), can_begin, successor, signature), features

    def signatures(self, starts: Ints, ends: Ints) -> tuple[Ints, Floats]:
        """Return each segment's signature, and the 0/1 features of each signature.

        The features have shape (signatures, exact lengths + matchers). A start of -1 stands for the
        node that long segments share.
        """
        signature, bits = np.empty(len(starts), np.int32), np.zeros(len(starts), np.int64)
        matches = self._match_offsets, self._match_ends, self._match_bits
        _describe(starts, ends, self._lengths, *matches, signature, bits)
        # A signature's code has the length in four bits, below the matchers' bits.
        assert self._lengths < 16
        matched, plain = np.flatnonzero(bits), np.arange(self._lengths + 1)
        codes, which = np.unique(bits[matched] << 4 | signature[matched], return_inverse=True)
        signature[matched] = len(plain) + which
        codes = np.concatenate([plain, codes])[:, None]
        lengths = (codes & 15) == plain[:-1]
        matchers = (codes >> (4 + np.arange(self._matcher_count))) & 1
        return signature, np.concatenate([lengths, matchers], axis=1, dtype=np.float64)


@kernel
def _build_graph(
    rows: Ints, stops: Ints, nodes: Ints, successor: Ints, starts: Ints, ends: Ints
) -> None:
    """Fill `nodes` and `successor`, and the start and end of each node's segment.

    A segment that starts at token `s` has a node of its own at the tokens before `stops[s]`.
    """
    count = 0
    for row in range(len(rows) - 1):
        for t in range(rows[row], rows[row + 1]):
            starts[count], shared = t, -1
            count += 1
            for node in range(nodes[t - 1] if t > rows[row] else nodes[t], nodes[t]):
                if starts[node] >= 0 and t < stops[starts[node]]:
                    successor[node], starts[count] = count, starts[node]
                    count += 1
                else:
                    if shared < 0:
                        shared, starts[count] = count, -1
                        count += 1
                    successor[node] = shared
            nodes[t + 1] = count
            for node in range(nodes[t], count):
                ends[node] = t + 1


@kernel
def _describe(
    starts: Ints,
    ends: Ints,
    lengths: int,
    offsets: Ints,
    match_ends: Ints,
    match_bits: Ints,
    signature: Ints,
    bits: Ints,
) -> None:
    """Write each segment's length class to `signature`, and its whole matches to `bits`."""
    for i in range(len(starts)):
        signature[i] = lengths
        if starts[i] >= 0:
            signature[i] = min(ends[i] - starts[i] - 1, lengths)
            for match in range(offsets[starts[i]], offsets[starts[i] + 1]):
                if match_ends[match] == ends[i]:
                    bits[i] |= match_bits[match]
