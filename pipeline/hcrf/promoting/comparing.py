"""Labelling the same rows with two versions of a model, to find the rows fixed and broken.

Three things are counted in a row: the gold fields missed, the predicted fields that are wrong, and
the wrong tokens. The row is broken if any count rises, and fixed if any falls; it may be both.
Field F1 and token accuracy can fall only if one of these rises, so a refusal has a broken row.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcrf.cluster import Cluster
from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.tables import UnitShare, column, locate_row, number
from hcrf.evaluating.mistakes import MistakeKind, Mistakes, compare_batches
from hcrf.evaluating.scores import NO_SOURCE
from hcrf.evaluating.tallying import Tally, count_outcomes
from hcrf.inference.labeller import Labeller
from hcrf.schemas import Schema
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.metrics import LEFT_ALONE
from hcrf_core.model import CoreModel

_EXAMPLES = 3  # Each source keeps this many examples of fixed rows, and of broken rows.


@dataclass(frozen=True)
class ChangedRow:
    """A row fixed or broken, with one mistake of the version that does worse on it."""

    place: str
    row: list[str | None]
    level: str  # "field" or "token"
    gold: str | None  # None for a field that was found where the gold row has none.
    mistaken_for: str | None  # None where the field's boundaries were missed.


@dataclass
class Changes:
    rows: int = 0
    examples: list[ChangedRow] = field(default_factory=list)

    def add(self, other: "Changes") -> None:
        self.rows += other.rows
        self.examples = (self.examples + other.examples)[:_EXAMPLES]


@dataclass
class VersionComparison:
    """The candidate's tally, then the holder's. `changes` is keyed by source and by "was fixed"."""

    tallies: list[Tally]
    changes: dict[tuple[str, bool], Changes] = field(default_factory=dict)

    def add(self, other: "VersionComparison") -> None:
        for ours, theirs in zip(self.tallies, other.tallies, strict=True):
            ours.add(theirs)
        for key, changes in other.changes.items():
            self.changes.setdefault(key, Changes()).add(changes)


def compare_versions(
    cluster: Cluster,
    models: list[CoreModel],
    parts: Sequence[UnitShare],
    independent: bool,
    schema: Schema,
) -> VersionComparison:
    labellers = [
        Labeller.for_scoring(cluster, m, parts, independent, schema=schema) for m in models
    ]
    total = VersionComparison([Tally() for _ in models])
    with closing(cluster.map(_compare_on_part, parts, labellers)) as comparisons:
        for comparison in comparisons:
            total.add(comparison)
    return total


def _compare_on_part(part: UnitShare, labellers: list[Labeller]) -> VersionComparison:
    total = VersionComparison([Tally() for _ in labellers])
    for table in part:
        table = table.append_column("position", from_numpy(np.arange(len(table))))
        graded = [_grade(table, labeller) for labeller in labellers]
        changes = _changes(table, *graded) if len(graded) > 1 else {}
        total.add(VersionComparison([each.tally for each in graded], changes))
    return total


class _GradedRows(NamedTuple):
    tally: Tally
    counts: Ints  # [row, 3]: the missed fields, the wrongly predicted fields and the wrong tokens.
    mistakes: list[tuple[MistakeKind, Ints]]  # Each kind with its rows, in rising order.

    def mistakes_in(self, row: int) -> Counter[MistakeKind]:
        found: Counter[MistakeKind] = Counter()
        for kind, rows in self.mistakes:
            found[kind] += int(rows.searchsorted(row, "right") - rows.searchsorted(row))
        return found


def _grade(table: pa.Table, labeller: Labeller) -> _GradedRows:
    graded = _GradedRows(Tally(), np.zeros((len(table), 3), np.int64), [])
    for compared in compare_batches(table, labeller):
        graded.tally.add(count_outcomes(compared))
        graded.tally.mistakes.add(Mistakes.of(compared, whole_rows=False))
        positions = to_numpy(column(compared.rows, "position"))
        for kind, _, rows in chain(compared.mistakes("fields"), compared.mistakes("tokens")):
            np.add.at(graded.counts, positions[rows], _counted_as(kind))
            graded.mistakes.append((kind, np.sort(positions[rows])))
    return graded


def _counted_as(kind: MistakeKind) -> Ints:
    level, gold, predicted = kind
    if level == "tokens":
        return np.array([0, 0, 1])
    return np.array([gold is not None, predicted not in (None, LEFT_ALONE), 0])


def _changes(
    table: pa.Table, candidate: _GradedRows, holder: _GradedRows
) -> dict[tuple[str, bool], Changes]:
    names, source_of = number(column(table, "source"))
    sources, changes = [*names, NO_SOURCE], {}
    for fixed, better, worse in [(True, candidate, holder), (False, holder, candidate)]:
        rows = np.flatnonzero((better.counts < worse.counts).any(axis=1))
        rows = rows[source_of[rows].argsort(kind="stable")]
        groups = np.unique(source_of[rows], return_index=True, return_counts=True)
        for source, start, count in zip(*groups, strict=True):
            shown = rows[start : start + min(count, _EXAMPLES)].tolist()
            examples = [_example(table, row, better, worse) for row in shown]
            changes[sources[source], fixed] = Changes(int(count), examples)
    return changes


def _example(table: pa.Table, row: int, better: _GradedRows, worse: _GradedRows) -> ChangedRow:
    """Show a mistake that only the worse version makes, of a sort that it makes more of."""
    rose = worse.counts[row] > better.counts[row]
    own = worse.mistakes_in(row) - better.mistakes_in(row)
    level, gold, predicted = min(
        (kind for kind in own if _counted_as(kind)[rose].any()),
        key=lambda kind: (kind[0], kind[1] is None, str(kind)),
    )
    texts = [each["text"] for each in table["fields"][row].as_py()]
    return ChangedRow(locate_row(table, row), texts, level.removesuffix("s"), gold, predicted)
