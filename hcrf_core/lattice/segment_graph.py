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
    slots: Ints  # (tokens + 1,) offsets
    fresh: Bools  # (tokens,): whether a field may begin here, in the token's first slot
    onward: Ints  # int32 (slots,): the next token's slot if the field goes on, or -1
    kind: Ints  # int32 (slots,): the segment's kind if the field ends here, or -1


class Segments:
    """Describes the possible fields of some lexed strings."""

    def __init__(self, analysis: Analysis, exact_lengths: int, mark_count: int) -> None:
        tokens, (starts, ends, bits) = analysis.tokens, analysis.matches
        self._rows, self._size = tokens.offsets, len(tokens.starts)
        self._lengths, self._mark_count = exact_lengths, mark_count
        # Fields often keep the punctuation that follows them, so a match may take one symbol more.
        is_symbol = np.append(tokens.characters.kinds[tokens.starts] == SYMBOL, False)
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
        room = int((stops - np.arange(self._size) + 1).sum())
        slots, onward = np.zeros(self._size + 1, np.int64), np.full(room, -1, np.int32)
        starts, ends = np.empty((2, room), np.int64)
        _lay_lanes(self._rows, stops, slots, onward, starts, ends)
        kind, design = self.kinds(starts[: slots[-1]], ends[: slots[-1]])
        return SegmentGraph(slots, np.ones(self._size, bool), onward[: slots[-1]], kind), design

    def given(self, starts: Ints, ends: Ints) -> tuple[SegmentGraph, Floats]:
        """The graph with only these fields, laid end to end, and the features of its kinds."""
        offsets = offsets_of(ends - starts)
        size, lasts = offsets[-1], offsets[1:] - 1
        fresh, kind = np.zeros(size, bool), np.full(size, -1, np.int32)
        onward = np.arange(1, size + 1, dtype=np.int32)
        fresh[offsets[:-1]], onward[lasts] = True, -1
        kind[lasts], design = self.kinds(starts, ends)
        return SegmentGraph(np.arange(size + 1), fresh, onward, kind), design

    def kinds(self, starts: Ints, ends: Ints) -> tuple[Ints, Floats]:
        """Each segment's kind, and a 0/1 matrix (kinds, exact lengths + marks).

        A start of -1 stands for the looping slot.
        """
        kind, bits = np.empty(len(starts), np.int32), np.zeros(len(starts), np.int64)
        matches = self._match_offsets, self._match_ends, self._match_bits
        _describe(starts, ends, self._lengths, *matches, kind, bits)
        assert self._lengths < 16  # A length has four bits of a kind's code.
        marked, plain = np.flatnonzero(bits), np.arange(self._lengths + 1)
        codes, which = np.unique(bits[marked] << 4 | kind[marked], return_inverse=True)
        kind[marked] = len(plain) + which
        codes = np.concatenate([plain, codes])[:, None]
        lengths, marks = codes & 15 == plain[:-1], codes >> 4 + np.arange(self._mark_count) & 1
        return kind, np.concatenate([lengths, marks], axis=1, dtype=np.float64)


@kernel
def _lay_lanes(
    rows: Ints, stops: Ints, slots: Ints, onward: Ints, starts: Ints, ends: Ints
) -> None:
    count = 0
    for row in range(len(rows) - 1):
        for t in range(rows[row], rows[row + 1]):
            starts[count], loop = t, -1
            count += 1
            for slot in range(slots[t - 1] if t > rows[row] else slots[t], slots[t]):
                if starts[slot] >= 0 and t < stops[starts[slot]]:
                    onward[slot], starts[count] = count, starts[slot]
                    count += 1
                else:
                    if loop < 0:
                        loop, starts[count] = count, -1
                        count += 1
                    onward[slot] = loop
            slots[t + 1] = count
            for slot in range(slots[t], count):
                ends[slot] = t + 1


@kernel
def _describe(
    starts: Ints,
    ends: Ints,
    lengths: int,
    offsets: Ints,
    match_ends: Ints,
    match_bits: Ints,
    kind: Ints,
    bits: Ints,
) -> None:
    for i in range(len(starts)):
        kind[i] = lengths
        if starts[i] >= 0:
            kind[i] = min(ends[i] - starts[i] - 1, lengths)
            for match in range(offsets[starts[i]], offsets[starts[i] + 1]):
                if match_ends[match] == ends[i]:
                    bits[i] |= match_bits[match]
