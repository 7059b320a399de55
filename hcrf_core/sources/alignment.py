"""Finding a source's columns from its rows alone, though fields may be missing from any row.

Rows are aligned to the columns in order, as sequences are to a profile HMM: a field lies in its
own position or, in a short row, up to as many columns later as the row lacks fields.
"""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, Keys, offsets_of, owners, sizes_of
from hcrf_core.crf.decoding import LexedRows
from hcrf_core.lattice.chain import Chain
from hcrf_core.sources.similarity import DescriptorCounts, Similarity

_ROUNDS = 7
# Descriptors are correlated, so together they count as this many independent ones.
_SHARPNESS = 3.0
_BACKWARDS = -50.0  # The log score of a step that does not move on to a later column.


@dataclass(frozen=True)
class Positions:
    """Where the filled fields stand in their rows, counting empty ones."""

    rows: Ints  # offsets
    positions: Ints  # by field
    widths: Ints  # by row

    def take(self, chosen: Bools) -> tuple["Positions", Ints]:
        """The flagged rows, and their fields."""
        fields = np.flatnonzero(chosen[owners(self.rows)])
        return Positions(
            offsets_of(sizes_of(self.rows)[chosen]), self.positions[fields], self.widths[chosen]
        ), fields


@dataclass(frozen=True)
class ColumnAlignment:
    similarity: Similarity
    steps: Floats  # (columns + 1, columns + 1), log; the last stands for the row's start and end

    def __len__(self) -> int:
        return int(self.similarity.ratios.shape[1])

    def align(self, where: Positions, similarity: Floats) -> Floats:
        """Return each field's probability of each column, given its similarity to each.

        No row may have more fields than there are columns.
        """
        chain, scores = _lattice(self.steps, where, similarity)
        return chain.probabilities(scores, where.rows)[1][:, : len(self)]


def find_columns(
    where: Positions, described: Keys, count: int
) -> tuple[ColumnAlignment, Floats, Floats]:
    """Fit `count` columns by expectation-maximisation.

    It starts once from uniform alignments and once from the full rows alone, and keeps the better
    fit. Returns the fitted columns, each field's probability of each column, and its leave-one-out
    similarity to each column.
    """
    tally, full = DescriptorCounts(described), (where.widths == count)[owners(where.rows)]
    forward = np.triu(np.ones((count + 1, count + 1), bool), 1)
    forward[-1, :-1] = True
    starts, fits = [np.zeros((len(full), count))], []
    if not full.all():
        starts.append(tally.leave_one_out(np.eye(count)[where.positions] * full[:, None]))
    for similarity in starts:
        steps = np.where(forward, 0.0, _BACKWARDS)
        for _ in range(1 if full.all() else _ROUNDS):
            members, used = _align(steps, where, similarity)
            similarity = tally.leave_one_out(members)
            used = forward * (used + 0.1)
            steps = np.log(np.maximum(used / used.sum(axis=1, keepdims=True), np.exp(_BACKWARDS)))
        fits.append((steps, members, similarity))
    steps, members, similarity = max(fits, key=lambda fit: (fit[1] * fit[2]).sum())
    return ColumnAlignment(tally.learn(members), steps), members, similarity


def _lattice(steps: Floats, where: Positions, similarity: Floats) -> tuple[Chain, Floats]:
    count = len(steps) - 1
    chain = Chain(steps[-1, :-1], steps[:-1, -1], steps[:-1, :-1], np.array([0, count]))
    shift = np.arange(count) - where.positions[:, None]
    possible = (shift >= 0) & (shift <= (count - where.widths)[owners(where.rows), None])
    return chain, chain.pad(np.where(possible, _SHARPNESS * similarity, -np.inf))


def _align(steps: Floats, where: Positions, similarity: Floats) -> tuple[Floats, Floats]:
    (chain, scores), count = _lattice(steps, where, similarity), len(steps) - 1
    _, marginals, counts = chain.marginals(scores, where.rows)
    used = np.zeros_like(steps)
    used[:-1, :-1] = counts.step[:count, :count]
    used[-1, :-1], used[:-1, -1] = counts.start[:count], counts.end[:count]
    return marginals[:, :count], used


def positions_of(split: LexedRows) -> Positions:
    rows, batch = split.located.rows, split.batch
    return Positions(rows, split.located.origin - batch.rows[owners(rows)], sizes_of(batch.rows))
