"""Counting what a model gets right, by source and by label."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hcrf.data.tables import column, locate_row, number
from hcrf.evaluating.mistakes import ComparedBatch, Mistakes, compare_batches
from hcrf.inference.labeller import Labeller
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.metrics import LEFT_ALONE, Outcomes

BINS = 10
_ROWS_NAMED = 5
LEVELS = ("fields", "tokens", "spans", "field_tokens")

Source = str | None
Pair = tuple[str | None, str | None]  # Gold and predicted; None where there is no such item.


@dataclass
class Tally:
    """Counts from any number of rows. Tallies add up."""

    pairs: dict[str, Counter[tuple[Source, Pair]]] = field(
        default_factory=lambda: {level: Counter() for level in LEVELS}
    )
    # Rows by source and by whether all their fields are right.
    rows: Counter[tuple[Source, bool]] = field(default_factory=Counter)
    # Fields whose gold label the model lacks: by source, label, and whether they were left alone.
    lacked: Counter[tuple[Source, str, bool]] = field(default_factory=Counter)
    # By source and tenth of confidence: fields, their summed confidence, and how many were right.
    bins: dict[Source, np.ndarray] = field(default_factory=dict)
    mistakes: Mistakes = field(default_factory=Mistakes)
    lost_spans: int = 0  # Fields with a span in which no token starts.
    lost_span_rows: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        for level, counts in other.pairs.items():
            self.pairs[level].update(counts)
        self.rows.update(other.rows)
        self.lacked.update(other.lacked)
        for source, bins in other.bins.items():
            self.bins[source] = self.bins.get(source, 0) + bins
        self.mistakes.add(other.mistakes)
        self.lost_spans += other.lost_spans
        self.lost_span_rows = (self.lost_span_rows + other.lost_span_rows)[:_ROWS_NAMED]


def tally(tables: Iterable[pa.Table], labeller: Labeller, mistakes: bool = False) -> Tally:
    """Label the rows and count the outcomes. With `mistakes`, keep whole rows for a report too."""
    total = Tally()
    for table in tables:
        for compared in compare_batches(table, labeller):
            total.add(count_outcomes(compared))
            total.mistakes.add(Mistakes.of(compared, whole_rows=mistakes))
    return total


def count_outcomes(compared: ComparedBatch) -> Tally:
    rows, batch, comparison = compared.rows, compared.batch, compared.comparison
    names, source_of = number(column(rows, "source"))
    sources, found = [*names, None], Tally()
    for level in LEVELS:
        outcomes: Outcomes = getattr(comparison, level)
        labels = [*outcomes.names, None]
        columns = source_of[outcomes.rows], outcomes.gold, outcomes.predicted
        for (source, gold, predicted), count in _combinations(*columns):
            found.pairs[level][sources[source], (labels[gold], labels[predicted])] += count
    lost = batch.rows.searchsorted(comparison.lost_spans, "right") - 1
    found.lost_spans = len(lost)
    found.lost_span_rows = [locate_row(rows, row) for row in lost[:_ROWS_NAMED].tolist()]
    scored = comparison.scored
    for (source, right), count in _combinations(source_of[scored], comparison.right[scored]):
        found.rows[sources[source], bool(right)] += count

    outcomes, confidences = comparison.fields, comparison.confidences
    alone = outcomes.predicted == outcomes.names.index(LEFT_ALONE)
    lacked = (each[comparison.lacked] for each in (source_of[outcomes.rows], outcomes.gold, alone))
    for (source, gold, left), count in _combinations(*lacked):
        found.lacked[sources[source], outcomes.names[gold], bool(left)] += count
    made = (outcomes.predicted >= 0) & ~alone
    bins = np.zeros((len(sources) * BINS, 3))
    at = source_of[outcomes.rows[made]] % len(sources) * BINS
    at += np.minimum(confidences[made] * BINS, BINS - 1).astype(int)
    for i, values in enumerate(
        [None, confidences[made], (outcomes.gold == outcomes.predicted)[made]]
    ):
        bins[:, i] = np.bincount(at, values, len(bins))
    found.bins = {s: b for s, b in zip(sources, bins.reshape(-1, BINS, 3), strict=True) if b.any()}

    return found


def _combinations(*columns: Ints) -> Iterable[tuple[list[int], int]]:
    """Count the distinct rows of some columns of integers, which must be -1 or more."""
    shape = [int(values.max(initial=0)) + 2 for values in columns]
    codes = np.ravel_multi_index(tuple(values + 1 for values in columns), shape)
    codes, counts = np.unique(codes, return_counts=True)
    return zip(
        (np.transpose(np.unravel_index(codes, shape)) - 1).tolist(), counts.tolist(), strict=True
    )
