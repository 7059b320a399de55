"""A source's layouts: which column each field is in, and how well it fits there.

Where fields have names, those are the columns. Otherwise rows are aligned to columns by position.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, Keys, owners, renumbering, runs, sizes_of
from hcrf_core.crf.decoding import LexedRows
from hcrf_core.sources.alignment import ColumnAlignment, Positions, find_columns, positions_of
from hcrf_core.sources.description import VALUES
from hcrf_core.sources.similarity import DescriptorCounts, describe_values

MAX_COLUMNS = 512
NO_COLUMN = -1
_MAX_CELLS = 1 << 21  # Fields times columns, in one step of the work.
_ROWS_TO_COMPARE = 5  # A column needs this many values to show that it has moved or changed.
_STABLE = 0.15  # The values of a real layout are at least this much like their columns, in nats.
_MOVED = 0.15  # A column has moved if it is this much more like another than itself, in nats.


@dataclass(frozen=True)
class RowFields:
    """The non-empty fields of some rows, with all that a layout needs to know of them."""

    where: Positions
    fields: Ints  # by field: its index among the fields of its `LexedRows`
    values: Ints  # by field: its index in `described`, and in its `LexedRows`' sequences
    described: Keys  # (descriptors, values)
    names: list[str]
    name_of: Ints  # by field: an index into `names`, or -1

    @classmethod
    def of(cls, split: LexedRows) -> "RowFields":
        where, named = positions_of(split), split.batch.names
        names = list(named.distinct) if named else []
        name_of = (
            named.of_field[split.located.origin] if named else np.full(len(where.positions), -1)
        )
        return cls(
            where,
            np.arange(len(name_of)),
            split.sequence_of,
            describe_values(split),
            names,
            name_of,
        )

    def take(self, chosen: Bools) -> tuple["RowFields", Ints]:
        """The flagged rows, and their fields."""
        where, at = self.where.take(chosen)
        return RowFields(
            where, self.fields[at], self.values[at], self.described, self.names, self.name_of[at]
        ), at

    @property
    def named(self) -> bool:
        return bool(2 * np.count_nonzero(self.name_of >= 0) > len(self.name_of))

    def keys(self) -> tuple[list[str], Ints]:
        """Key each field by its name or, if it has none, by its position."""
        positions = self.where.positions
        unnamed = [f"\0{i}" for i in range(positions[self.name_of < 0].max(initial=-1) + 1)]
        return self.names + unnamed, np.where(
            self.name_of < 0, len(self.names) + positions, self.name_of
        )

    def row_means(self, by_field: Floats) -> Floats:
        rows = self.where.rows
        return np.bincount(owners(rows), by_field, len(rows) - 1) / np.maximum(sizes_of(rows), 1)


class Placement(NamedTuple):
    """By field."""

    columns: Ints  # its likeliest column, or NO_COLUMN
    similarity: Floats  # to that column's values
    misplaced: Floats  # how much more it is like some other column; 0 where columns have names


@dataclass(frozen=True)
class SourceLayout:
    keys: list[str] | None  # Those of `RowFields.keys`, if the columns have names.
    alignment: ColumnAlignment  # Its steps are not used if the columns have names.

    def __len__(self) -> int:
        return len(self.alignment)

    @property
    def names(self) -> list[str]:
        """Each column's name, or ""."""
        return ["" if key.startswith("\0") else key for key in self.keys or ["\0"] * len(self)]

    def place(self, rows: RowFields) -> Placement:
        similarity = self.alignment.similarity
        found = similarity.rows(rows.described)
        columns = self._by_position(rows, found) if self.keys is None else _by_key(rows, self.keys)
        alike = similarity.to_one(found, np.maximum(columns, 0), rows.values)
        if self.keys is not None:
            return Placement(columns, alike, np.zeros(len(alike)))
        pieces = np.array_split(found, 1 + found.shape[1] * len(self) // _MAX_CELLS, axis=1)
        likest = np.concatenate([similarity.to_all(piece).max(axis=1) for piece in pieces])
        return Placement(columns, alike, likest[rows.values] - alike)

    def _by_position(self, rows: RowFields, found: Ints) -> Ints:
        """A full row's fields are in their own columns. Short rows are aligned, wide ones not."""
        where, count = rows.where, len(self)
        columns = np.where(where.widths[owners(where.rows)] > count, NO_COLUMN, where.positions)
        short, fields = where.take(where.widths < count)
        for low, high in runs(short.rows, _MAX_CELLS // count):
            part = slice(short.rows[low], short.rows[high])
            offsets = short.rows[low : high + 1] - part.start
            some = Positions(offsets, short.positions[part], short.widths[low:high])
            to_each = self.alignment.similarity.to_all(found.take(rows.values[fields[part]], 1))
            columns[fields[part]] = self.alignment.align(some, to_each).argmax(axis=1)
        return columns

    def compare(self, rows: RowFields) -> "Comparison":
        """Measure how far other rows have the same columns."""
        similarity, columns = self.alignment.similarity, self.place(rows).columns
        fields = np.flatnonzero(columns != NO_COLUMN)[: _MAX_CELLS // len(self)]
        members = columns[fields] == np.arange(len(self))[:, None]
        to_each = similarity.to_all(similarity.rows(rows.described)[:, rows.values[fields]])
        counts = members.sum(axis=1)
        means = members @ to_each / np.maximum(counts, 1)[:, None]
        enough = counts >= _ROWS_TO_COMPARE
        # One column may come to look like another. In a swap, that other one changes too.
        gain = (means - means.diagonal()[:, None]) * enough[:, None]
        left = (means - means.diagonal()) * enough
        moved = bool(np.minimum(gain, left).max() > _MOVED)
        return Comparison(moved, columns == NO_COLUMN, np.where(enough, means.diagonal(), np.nan))


class Comparison(NamedTuple):
    moved: bool  # Whether some column's values now stand in another's place.
    unplaced: Bools  # by field
    similarity: Floats  # by column: that of its new values to its old ones, or NaN if too few


class FoundLayout(NamedTuple):
    """A layout, with the rows that it was fitted to."""

    layout: SourceLayout
    rows: RowFields
    members: Floats  # (fields, columns): each field's probability of each column
    similarity: Floats  # (fields, columns), with each field left out of its own column

    @property
    def stability(self) -> float:
        """How much the mean value is like the rest of its column."""
        return float((self.members * self.similarity).sum()) / len(self.members)

    def values(self, lexed: LexedRows) -> list[list[str]]:
        """Return enough of each column's values to describe it."""
        origin, texts = lexed.located.origin[self.rows.fields], lexed.batch.texts
        column = np.where(self.members.any(axis=1), self.members.argmax(axis=1), NO_COLUMN)
        chosen = (origin[column == i][: 3 * VALUES] for i in range(len(self.layout)))
        return [texts.take(fields).tolist() for fields in chosen]

    def rivals(self) -> Bools:
        """Two columns are rivals if most rows that have the rarer one have the other too."""
        present = np.zeros((len(self.rows.where.widths), len(self.layout)))
        present[owners(self.rows.where.rows), self.members.argmax(axis=1)] = 1.0
        both = present.T @ present
        rivals = 2 * both > np.minimum.outer(both.diagonal(), both.diagonal())
        return rivals & ~np.eye(len(rivals), dtype=bool)


def find_layout(rows: RowFields) -> FoundLayout | None:
    """Fit one layout to some rows. Returns None if they are empty or too wide."""
    if not len(rows.values):
        return None
    rows = rows.take(sizes_of(rows.where.rows) > 0)[0]
    if rows.named:
        keys, key_of = rows.keys()
        counts = Counter(key_of.tolist())
        commonest = sorted(counts, key=lambda i: (-counts[i], keys[i]))[:MAX_COLUMNS]
        keys = sorted(keys[i] for i in commonest)
        rows = rows.take(rows.where.rows[:-1] < 4 * _MAX_CELLS // len(keys))[0]
        members = (_by_key(rows, keys)[:, None] == np.arange(len(keys))).astype(float)
        tally = DescriptorCounts(rows.described[:, rows.values])
        alignment = ColumnAlignment(tally.learn(members), np.zeros((0, 0)))
        return FoundLayout(
            SourceLayout(keys, alignment), rows, members, tally.leave_one_out(members)
        )
    count = int(np.quantile(rows.where.widths, 0.99, method="higher"))
    if count > MAX_COLUMNS:
        return None
    usable = rows.where.widths <= count
    rows = rows.take(usable & (np.cumsum(usable) <= _MAX_CELLS // count**2))[0]
    alignment, members, alike = find_columns(rows.where, rows.described[:, rows.values], count)
    return FoundLayout(SourceLayout(None, alignment), rows, members, alike)


def find_layouts(rows: RowFields, labels: Floats) -> list[FoundLayout]:
    """Fit one layout, or two if the rows fall into two groups whose columns differ in order.

    labels : (values, field labels), the CRF's probabilities
    """
    whole = find_layout(rows)
    if whole is None:
        return []
    second = _second_group(whole, labels)
    if min(second.sum(), (~second).sum()) >= _ROWS_TO_COMPARE:
        one, other = (find_layout(whole.rows.take(some)[0]) for some in (~second, second))
        if one and other and min(one.stability, other.stability) > _STABLE:
            wide, narrow = sorted((one, other), key=lambda found: -len(found.layout))
            if wide.layout.compare(narrow.rows).moved:
                return [one, other]
    return [whole]


def _second_group(found: FoundLayout, labels: Floats) -> Bools:
    """Split the rows by the first principal component of the labels that the CRF gives each column.

    Flags no row if the CRF is nearly of one mind about every column, or if rows are few.
    """
    rows, columns = found.rows, found.members.argmax(axis=1)
    count, own = len(rows.where.widths), labels[rows.values]
    means = found.members.T @ own / np.maximum(found.members.sum(axis=0), 1e-9)[:, None]
    mixed = np.argsort(means.max(axis=1), kind="stable")[:8]
    mixed = mixed[means[mixed].max(axis=1) < 0.97]
    if len(mixed) < 2 or count < 2 * _ROWS_TO_COMPARE:
        return np.zeros(count, bool)
    table = np.zeros((count, len(mixed) + 1, own.shape[1]))
    place = renumbering(range(len(found.layout)), mixed.tolist())[columns]
    table[owners(rows.where.rows), place] = own - means[columns]
    deviations = table[:, :-1].reshape(count, -1)
    component = deviations @ np.linalg.eigh(deviations.T @ deviations)[1][:, -1]
    cut = 0.0
    for _ in range(5):  # This is k-means in one dimension.
        high = component > cut
        if 0 < high.sum() < count:
            cut = (component[high].mean() + component[~high].mean()) / 2
    return high ^ high[0]


def _by_key(rows: RowFields, keys: list[str]) -> Ints:
    own, key_of = rows.keys()
    return renumbering(own, keys)[key_of]
