"""The columns that a column model learns from: one example for each, however many rows it has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, Keys, owners, renumbering
from hcrf_core.base.hashing import ABSENT, text_key
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.description import (
    SLICES,
    WIDTH,
    column_name,
    describe_columns,
    describe_table,
    unit_rows,
)
from hcrf_core.text.batch import Batch

MAX_EXAMPLES = 2000  # Kernel regression takes time that is cubic in the number of examples.
NO_TABLE = -1  # The table of an example that came from a schema.
_CONTEXT_VALUES = 8  # A column that is no example adds this many values to its table's description.

# The values of a source's columns, by label and name. An unlabelled column has the label None.
ColumnValues = Mapping[tuple[str | None, str], list[str]]


@dataclass(frozen=True, eq=False)
class Examples:
    """Descriptions are stored at one byte a number, and hold no values."""

    labels: list[str]  # by example
    names: list[str]  # by example; "" if its column had no name that means anything
    descriptions: Ints  # int8 (examples, WIDTH)
    table_of: Ints  # by example: an index into `tables`, or NO_TABLE
    tables: Ints  # int8 (tables, WIDTH): the description of each source as a whole
    sources: Keys  # by table: the `source_key` of its source
    corrected: Bools  # by table: whether it was added to an existing model, to correct it

    @classmethod
    def of_sources(
        cls, sources: Mapping[str | None, ColumnValues], vectors: WordVectors | None
    ) -> "Examples":
        """Describe the labelled columns. If there are too many, each label keeps its first ones."""
        seen: Counter[str] = Counter()
        ranked, tables = [], list(sources.items())
        for table, (_, columns) in enumerate(tables):
            for label, name in columns:
                if label is not None:
                    seen[label] += 1
                    ranked.append((seen[label], table, label, name))
        chosen = defaultdict(list)
        for _, table, label, name in sorted(ranked)[:MAX_EXAMPLES]:
            chosen[table].append((label, name))
        return cls.joined(_describe(*tables[t], chosen[t], vectors) for t in sorted(chosen))

    @classmethod
    def of_values(
        cls, values: Mapping[str, Sequence[str]], vectors: WordVectors | None
    ) -> "Examples":
        """Make an example from each label's values, as a schema lists them."""
        labels = [label for label, some in values.items() if some]
        described = _to_bytes(describe_columns([values[label] for label in labels], vectors))
        no_tables = (
            np.full(len(labels), NO_TABLE),
            described[:0],
            np.zeros(0, np.uint64),
            np.zeros(0, bool),
        )
        return cls(labels, [""] * len(labels), described, *no_tables)

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        parts, nothing = list(parts), np.zeros((0, WIDTH), np.int8)
        firsts = np.cumsum([0, *(len(part.tables) for part in parts)])
        table_of = [
            np.where(part.table_of == NO_TABLE, NO_TABLE, part.table_of + first)
            for part, first in zip(parts, firsts, strict=False)
        ]
        return cls(
            [label for part in parts for label in part.labels],
            [name for part in parts for name in part.names],
            np.concatenate([nothing, *(part.descriptions for part in parts)]),
            np.concatenate([np.zeros(0, np.int64), *table_of]),
            np.concatenate([nothing, *(part.tables for part in parts)]),
            np.concatenate([np.zeros(0, np.uint64), *(part.sources for part in parts)]),
            np.concatenate([np.zeros(0, bool), *(part.corrected for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def where(self, wanted: Bools) -> "Examples":
        """Keep the flagged examples. The tables keep their numbers."""
        at = np.flatnonzero(wanted)
        labels, names = ([texts[i] for i in at] for texts in (self.labels, self.names))
        kept = {"descriptions": self.descriptions[at], "table_of": self.table_of[at]}
        return replace(self, labels=labels, names=names, **kept)

    def from_sources(self, sources: Iterable[str | None]) -> Bools:
        """Flag the examples that came from one of these named sources."""
        keys = np.array([source_key(name) for name in sources if name], np.uint64)
        return np.append(np.isin(self.sources, keys), False)[self.table_of]

    def without_words(self) -> "Examples":
        """Drop the part of each description that came from word vectors."""
        descriptions, tables = self.descriptions.copy(), self.tables.copy()
        descriptions[:, SLICES["words"]] = tables[:, SLICES["words"]] = 0
        return replace(self, descriptions=descriptions, tables=tables)

    def targets(self, labels: Sequence[str]) -> Floats:
        """float32 (examples, labels): 1 at each example's label."""
        numbers = renumbering(self.labels, labels)[:-1]
        return (numbers[:, None] == np.arange(len(labels))).astype(np.float32)

    def contexts(self) -> Floats:
        """(tables + 1, WIDTH): the tables as unit vectors, then zeros for `NO_TABLE` to index."""
        return unit_rows(np.pad(self.tables, [(0, 1), (0, 0)]))


def source_key(source: str | None) -> np.uint64:
    return text_key(source) if source else ABSENT


def column_values(batch: Batch) -> ColumnValues:
    """Group the fields of one source's labelled rows into columns.

    A labelled field is known by its label and name. Any other is known by its name or position.
    """
    assert batch.gold is not None
    labels = [*batch.gold.field_names, None]
    names, name_of = batch.names or ([], np.full(len(batch.texts), -1))
    names = [*names, ""]
    positions = np.arange(len(batch.texts)) - batch.rows[owners(batch.rows)]
    fields = (batch.gold.field_labels.tolist(), name_of.tolist(), positions.tolist())
    columns = defaultdict(list)
    for text, label, name, position in zip(batch.texts.tolist(), *fields, strict=True):
        if text.strip():
            columns[labels[label], names[name] or ("" if labels[label] else str(position))].append(
                text
            )
    return dict(columns)


def _describe(
    source: str | None,
    columns: ColumnValues,
    chosen: list[tuple[str, str]],
    vectors: WordVectors | None,
) -> Examples:
    others = [values[:_CONTEXT_VALUES] for key, values in columns.items() if key not in chosen]
    described = describe_columns([*(columns[key] for key in chosen), *others], vectors)
    return Examples(
        [label for label, _ in chosen],
        [column_name(key[1], columns[key]) for key in chosen],
        _to_bytes(described[: len(chosen)]),
        np.zeros(len(chosen), np.int64),
        _to_bytes(describe_table(described)),
        np.array([source_key(source)]),
        np.zeros(1, bool),
    )


def _to_bytes(rows: Floats) -> Ints:
    largest = np.abs(rows).max(axis=1, keepdims=True, initial=1e-12)
    return np.rint(rows * (127 / largest)).astype(np.int8)
