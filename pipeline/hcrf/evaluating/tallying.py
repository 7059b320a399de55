"""Counting what a model gets right, by source and by label."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hcrf.data.tables import column, locate_row, number
from hcrf.errors import InputError
from hcrf.evaluating.mistakes import Mistakes, find_mistakes, merge_mistakes
from hcrf.inference.labeller import Labeller
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.metrics import Comparison, Outcomes, compare
from hcrf_core.text.batch import Batch, RowError

BINS = 10
_EXAMPLES = 3
_PLACES_NAMED = 5
LEVELS = ("fields", "tokens", "spans", "field_tokens")

Source = str | None
Pair = tuple[str | None, str | None]  # Gold and predicted; None where there is no such item.


@dataclass(frozen=True)
class Example:
    """A row with a mistake. `field` is the gold field's position in it, from 0."""

    place: str
    source: Source
    text: str
    field: int
    row: list[str | None]
    raw: str | None


@dataclass
class Tally:
    """Counts from any number of rows. Tallies add up."""

    pairs: dict[str, Counter[tuple[Source, Pair]]] = field(
        default_factory=lambda: {level: Counter() for level in LEVELS}
    )
    rows: Counter[tuple[Source, bool]] = field(default_factory=Counter)  # By whether all is right.
    # By source and tenth of confidence: fields, their summed confidence, and how many were right.
    bins: dict[Source, np.ndarray] = field(default_factory=dict)
    examples: dict[Pair, list[Example]] = field(default_factory=dict)
    mistakes: Mistakes = field(default_factory=dict)  # Only if asked for.
    lost_spans: int = 0  # Fields with a span in which no token starts.
    lost_places: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        for level, counts in other.pairs.items():
            self.pairs[level].update(counts)
        self.rows.update(other.rows)
        for source, bins in other.bins.items():
            self.bins[source] = self.bins.get(source, 0) + bins
        for pair, examples in other.examples.items():
            by_text = {example.text: example for example in examples + self.examples.get(pair, [])}
            self.examples[pair] = sorted(by_text.values(), key=lambda e: e.text)[:_EXAMPLES]
        merge_mistakes(self.mistakes, other.mistakes)
        self.lost_spans += other.lost_spans
        self.lost_places = (self.lost_places + other.lost_places)[:_PLACES_NAMED]


def tally(tables: Iterable[pa.Table], labeller: Labeller, mistakes: bool = False) -> Tally:
    total = Tally()
    for table in tables:
        for rows, batch, prediction in labeller.predictions(table):
            try:
                comparison = compare(batch, prediction, labeller.model.states)
            except RowError as error:
                raise InputError(f"{locate_row(rows, error.row)}: {error}.") from None
            found = _count(rows, batch, comparison)
            if mistakes:
                found.mistakes = find_mistakes(labeller.model, rows, batch, prediction, comparison)
            total.add(found)
    return total


def _count(rows: pa.Table, batch: Batch, comparison: Comparison) -> Tally:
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
    found.lost_places = [locate_row(rows, row) for row in lost[:_PLACES_NAMED].tolist()]
    scored = comparison.scored
    for (source, right), count in _combinations(source_of[scored], comparison.right[scored]):
        found.rows[sources[source], bool(right)] += count

    outcomes, confidences = comparison.fields, comparison.confidences
    made = outcomes.predicted >= 0
    bins = np.zeros((len(sources) * BINS, 3))
    at = source_of[outcomes.rows[made]] % len(sources) * BINS
    at += np.minimum(confidences[made] * BINS, BINS - 1).astype(int)
    for i, values in enumerate(
        [None, confidences[made], (outcomes.gold == outcomes.predicted)[made]]
    ):
        bins[:, i] = np.bincount(at, values, len(bins))
    found.bins = {s: b for s, b in zip(sources, bins.reshape(-1, BINS, 3), strict=True) if b.any()}

    wrong = np.flatnonzero((outcomes.gold != outcomes.predicted) & (outcomes.gold >= 0))
    labels = [*outcomes.names, None]
    for (gold, predicted), _ in _combinations(outcomes.gold[wrong], outcomes.predicted[wrong]):
        these = wrong[(outcomes.gold[wrong] == gold) & (outcomes.predicted[wrong] == predicted)]
        found.examples[labels[gold], labels[predicted]] = [
            _example(rows, batch, int(outcomes.rows[i]), int(comparison.origins[i]))
            for i in these[:: -(-len(these) // _EXAMPLES)]
        ]
    return found


def _combinations(*columns: Ints) -> Iterable[tuple[list[int], int]]:
    """Each distinct row of some columns of numbers from -1 up, with its count."""
    shape = [int(values.max(initial=0)) + 2 for values in columns]
    codes = np.ravel_multi_index(tuple(values + 1 for values in columns), shape)
    codes, counts = np.unique(codes, return_counts=True)
    return zip(
        (np.transpose(np.unravel_index(codes, shape)) - 1).tolist(), counts.tolist(), strict=True
    )


def _example(rows: pa.Table, batch: Batch, row: int, origin: int) -> Example:
    texts: list[str | None] = [batch.texts[i] for i in range(batch.rows[row], batch.rows[row + 1])]
    source, raw = rows["source"][row].as_py(), rows["text"][row].as_py()
    return Example(
        locate_row(rows, row),
        source,
        batch.texts[origin],
        origin - int(batch.rows[row]),
        texts,
        raw,
    )
