"""Labelling the same rows with two versions of a model, to find the rows fixed and broken."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcrf.cluster import Cluster
from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.tables import UnitShare, column, locate_row, number
from hcrf.evaluating.mistakes import Mistakes, compare_batches
from hcrf.evaluating.scores import NO_SOURCE
from hcrf.evaluating.tallying import Tally, count_outcomes
from hcrf.inference.labeller import Labeller
from hcrf.schema import Schema
from hcrf_core.base.arrays import Ints
from hcrf_core.model import CoreModel

_EXAMPLES = 3  # Each source keeps this many examples of fixed rows, and of broken rows.

# The grades of a row, from worst to best. A row is fixed if its grade rises and broken if it falls.
_FIELD_WRONG, _TOKEN_WRONG, _RIGHT = range(3)


@dataclass(frozen=True)
class ChangedRow:
    """A row fixed or broken, with one mistake of the version that does worse on it."""

    place: str
    row: list[str | None]
    level: str  # "field" or "token"
    gold: str | None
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
    grades: Ints
    mistakes: np.ndarray  # The gold and the predicted label of each row's first mistake.


def _grade(table: pa.Table, labeller: Labeller) -> _GradedRows:
    graded = _GradedRows(Tally(), np.full(len(table), _RIGHT), np.empty((len(table), 2), object))
    for compared in compare_batches(table, labeller):
        graded.tally.add(count_outcomes(compared))
        graded.tally.mistakes.add(Mistakes.of(compared, whole_rows=False))
        positions = to_numpy(column(compared.rows, "position"))
        for grade, level in [(_TOKEN_WRONG, "tokens"), (_FIELD_WRONG, "fields")]:
            earliest = np.full(len(positions), np.inf)
            for (_, gold, predicted), items, rows in compared.mistakes(level):
                np.minimum.at(earliest, rows, items)
                at = positions[rows[items == earliest[rows]]]
                graded.grades[at], graded.mistakes[at] = grade, (gold, predicted)
    return graded


def _changes(
    table: pa.Table, candidate: _GradedRows, holder: _GradedRows
) -> dict[tuple[str, bool], Changes]:
    names, source_of = number(column(table, "source"))
    sources, changes = [*names, NO_SOURCE], {}
    for fixed, better, worse in [(True, candidate, holder), (False, holder, candidate)]:
        rows = np.flatnonzero(better.grades > worse.grades)
        rows = rows[source_of[rows].argsort(kind="stable")]
        groups = np.unique(source_of[rows], return_index=True, return_counts=True)
        for source, start, count in zip(*groups, strict=True):
            shown = rows[start : start + min(count, _EXAMPLES)].tolist()
            examples = [_example(table, row, worse) for row in shown]
            changes[sources[source], fixed] = Changes(int(count), examples)
    return changes


def _example(table: pa.Table, row: int, graded: _GradedRows) -> ChangedRow:
    texts = [each["text"] for each in table["fields"][row].as_py()]
    level = "field" if graded.grades[row] == _FIELD_WRONG else "token"
    return ChangedRow(locate_row(table, row), texts, level, *graded.mistakes[row])
