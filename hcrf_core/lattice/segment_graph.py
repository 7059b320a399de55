"""The graph of a segmenting lattice: which fields may be open at each token.

A *lane* is a field that began at a known token. It keeps a *slot* of its own at each token for as
long as its start matters: up to a small exact length, or to the end of the longest gazetteer or
pattern match from that start. Then it merges into the one looping slot. So there is no cap on a
field's length, and the graph is linear in the tokens.

A segment's *kind* is its length, exact or "long", with the marks that match all of it.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, owners
from hcrf_core.base.jit import kernel
from hcrf_core.features.featurizer import Analysis
from hcrf_core.text.characters import SYMBOL


class SegmentGraph(NamedTuple):
    nodes: Ints  # (tokens + 1,) offsets
    can_begin: Bools  # (tokens,): whether a field may begin here, in the token's first slot
    successor: Ints  # int32 (slots,): the next token's slot if the field goes on, or -1
    signature: Ints  # int32 (slots,): the segment's kind if the field ends here, or -1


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
        """The graph of all segmentations, and the features of its kinds."""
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
        """The graph with only these fields, laid end to end, and the features of its kinds."""
        offsets = offsets_of(ends - starts)
        size, lasts = offsets[-1], offsets[1:] - 1
        can_begin, signature = np.zeros(size, bool), np.full(size, -1, np.int32)
        successor = np.arange(1, size + 1, dtype=np.int32)
        can_begin[offsets[:-1]], successor[lasts] = True, -1
        signature[lasts], features = self.signatures(starts, ends)
        return SegmentGraph(np.arange(size + 1), can_begin, successor, signature), features

    def signatures(self, starts: Ints, ends: Ints) -> tuple[Ints, Floats]:
        """Each segment's kind, and a 0/1 matrix (kinds, exact lengths + marks).

        A start of -1 stands for the looping slot.
        """
        signature, bits = np.empty(len(starts), np.int32), np.zeros(len(starts), np.int64)
        matches = self._match_offsets, self._match_ends, self._match_bits
        _describe(starts, ends, self._lengths, *matches, signature, bits)
        assert self._lengths < 16  # A length has four bits of a kind's code.
        matched, plain = np.flatnonzero(bits), np.arange(self._lengths + 1)
        codes, which = np.unique(bits[matched] << 4 | signature[matched], return_inverse=True)
        signature[matched] = len(plain) + which
        codes = np.concatenate([plain, codes])[:, None]
        lengths, matchers = (
            codes & 15 == plain[:-1],
            codes >> 4 + np.arange(self._matcher_count) & 1,
        )
        return signature, np.concatenate([lengths, matchers], axis=1, dtype=np.float64)


@kernel
def _build_graph(
    rows: Ints, stops: Ints, nodes: Ints, successor: Ints, starts: Ints, ends: Ints
) -> None:
    count = 0
    for row in range(len(rows) - 1):
        for t in range(rows[row], rows[row + 1]):
            starts[count], loop = t, -1
            count += 1
            for node in range(nodes[t - 1] if t > rows[row] else nodes[t], nodes[t]):
                if starts[node] >= 0 and t < stops[starts[node]]:
                    successor[node], starts[count] = count, starts[node]
                    count += 1
                else:
                    if loop < 0:
                        loop, starts[count] = count, -1
                        count += 1
                    successor[node] = loop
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
    for i in range(len(starts)):
        signature[i] = lengths
        if starts[i] >= 0:
            signature[i] = min(ends[i] - starts[i] - 1, lengths)
            for match in range(offsets[starts[i]], offsets[starts[i] + 1]):
                if match_ends[match] == ends[i]:
                    bits[i] |= match_bits[match]
