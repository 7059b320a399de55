"""One pass over labelled data that counts, hashes and samples it."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from hcrf.checking.conflicts import LabelledHashes
from hcrf.data import Plan
from hcrf.data.tables import as_table, column, locate_row, number, regroup, to_batch
from hcrf.errors import InputError
from hcrf_core.base.arrays import Ints, Keys, count_in, offsets_of, owners, ranges, sizes_of
from hcrf_core.base.strings import Strings
from hcrf_core.crf.states import UNKNOWN
from hcrf_core.text.batch import Batch, FieldBounds, RowError, locate_fields
from hcrf_core.text.characters import SPACE, decode

log = logging.getLogger("hcrf")

EXAMPLES = 10
_BATCH_TEXT = 2 << 20  # As in training, since the memory estimate scales these batches up.
_SAMPLE_BATCHES = 2


@dataclass
class Finding:
    """How often something was found, with the first few examples."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, count: int, examples: Iterable[str]) -> None:
        self.count += count
        self.examples += islice(examples, EXAMPLES - len(self.examples))


@dataclass(frozen=True)
class HashedBatch:
    """A batch with hashes of its rows and values. Empty fields and outer spaces do not count."""

    table: pa.Table
    batch: Batch
    fields: Ints  # The batch's fields that have text.
    offsets: Ints  # Where each row starts in `fields`.
    texts: Strings

    @classmethod
    def of(cls, table: pa.Table) -> "HashedBatch":
        batch = to_batch(table, labelled=True)
        characters = decode(batch.texts)
        nonspace = np.flatnonzero(characters.classes != SPACE)
        bounds = nonspace.searchsorted(characters.offsets)
        filled = sizes_of(bounds) > 0
        starts, ends = nonspace[bounds[:-1][filled]], nonspace[bounds[1:][filled] - 1] + 1
        texts = Strings.cut(
            batch.texts.data, characters.bytes_at[starts], characters.bytes_at[ends]
        )
        return cls(table, batch, np.flatnonzero(filled), offsets_of(filled)[batch.rows], texts)

    @property
    def rows(self) -> Keys:
        return Batch(self.offsets, self.texts).keys()

    @property
    def values(self) -> Keys:
        return keys_of(self.texts)

    @property
    def labellings(self) -> Keys:
        """A hash of each row's sequence of field labels."""
        gold = self.batch.gold
        assert gold is not None
        labels = gold.field_labels[self.fields] + 1
        return Batch(self.offsets, Strings.of(["", *gold.field_names]).take(labels)).keys()

    def show(self, row: int) -> str:
        texts = (self.texts[i] for i in range(self.offsets[row], self.offsets[row + 1]))
        return f"{locate_row(self.table, row)}: {' | '.join(texts)[:120]}"


def keys_of(texts: Strings) -> Keys:
    return Batch(np.arange(len(texts) + 1), texts).keys()


class DataScan:
    """Reads a plan through. What cannot be read is noted, and the rest is counted."""

    def __init__(self, plan: Plan, segment: bool) -> None:
        self._plan, self._segment = plan, segment
        self.unreadable = {file: f"{file}: {reason}" for file, reason in plan.unreadable}
        self.bad_rows, self.cuts = Finding(), Finding()
        self.counts: Counter[str] = Counter()
        self.sources: Counter[str | None] = Counter()
        self.field_labels: Counter[str] = Counter()
        self.token_labels: Counter[str] = Counter()
        self.values, self.labellings = LabelledHashes(), LabelledHashes()
        self._keys = [np.empty(0, np.uint64)]
        self._sample: list[tuple[int, int, pa.Table]] = []
        for table in regroup(self._tables(self.bad_rows), _BATCH_TEXT):
            self._add(self._without_misplaced_rows(table) if segment else table)
        self.keys = np.concatenate(self._keys)  # The hashes of the rows that have text.
        if skipped := self.counts["uncompared"]:
            log.warning("So many fields are not in `text` that %d rows were not compared.", skipped)

    @property
    def sample(self) -> list[pa.Table]:
        return [table for _, _, table in self._sample]

    def again(self) -> Iterator[HashedBatch]:
        return map(HashedBatch.of, regroup(self._tables(Finding()), _BATCH_TEXT))

    def _tables(self, bad_rows: Finding) -> Iterator[pa.Table]:
        for unit in self._plan.units:
            try:
                for rows in unit.read():
                    bad_rows.add(len(rows.rejects), map(str, rows.rejects))
                    yield as_table(rows)
            except InputError as error:
                self.unreadable.setdefault(unit.file, str(error))

    def _without_misplaced_rows(self, table: pa.Table) -> pa.Table:
        """Report and drop the rows whose fields are not in their raw string."""
        while True:
            try:
                locate_fields(to_batch(table), segment=True)
                return table
            except RowError as error:
                self.counts["misplaced"] += 1
                self.bad_rows.add(1, [f"{locate_row(table, error.row)}: {error}."])
                rest = table[error.row + 1 :]
                if self.counts["misplaced"] >= EXAMPLES:  # Each costs a pass over its batch.
                    self.counts["uncompared"] += len(rest)
                    rest = rest.set_column(1, "text", pa.nulls(len(rest), pa.string()))
                table = pa.concat_tables([table[: error.row], rest])

    def _add(self, table: pa.Table) -> None:
        if not len(table):
            return
        hashed = HashedBatch.of(table)
        batch, gold = hashed.batch, hashed.batch.gold
        assert gold is not None
        labels, sizes = gold.field_labels[hashed.fields], sizes_of(hashed.offsets)
        known, rows = labels != UNKNOWN, hashed.rows
        labelled = count_in(hashed.offsets, known)
        located = locate_fields(batch, segment=self._segment)[1]
        self.counts.update(
            rows=len(table),
            labelled_rows=int(np.count_nonzero(labelled)),
            fields=len(labels),
            unlabelled_fields=int(np.count_nonzero(~known)),
            tokens=int((located.stops - located.firsts).sum()),
            spans=len(gold.span_labels),
        )
        self.sources.update(_tally(*number(column(table, "source")), unknown=True))
        self.field_labels.update(_tally(list(gold.field_names), labels))
        self.token_labels.update(_tally(list(gold.span_names), gold.span_labels))

        names = Strings.of(gold.field_names)
        self.values.add(hashed.values[known], keys_of(names)[labels[known]])
        whole = (labelled == sizes) & (sizes > 0)
        self.labellings.add(rows[whole], hashed.labellings[whole])
        self._keys.append(rows[sizes > 0])

        cut = _cut_fields(batch, located)
        row_of = owners(batch.rows)
        self.cuts.add(
            len(cut), (f"{locate_row(table, row_of[i])}: {batch.texts[i][:80]!r}" for i in cut)
        )
        if known.any():  # Keeping the batches with the lowest hashes gives a uniform sample.
            self._sample.append((int(rows.sum()), self.counts["rows"], table))
            self._sample = heapq.nsmallest(_SAMPLE_BATCHES, self._sample)


def _tally(names: list[str], numbers: Ints, unknown: bool = False) -> dict:
    counts = zip([None, *names], np.bincount(numbers + 1).tolist(), strict=False)
    return {name: count for name, count in counts if count and (unknown or name is not None)}


def _cut_fields(batch: Batch, located: FieldBounds) -> Ints:
    """Find the fields that start or end inside a token, or have a span that does."""
    gold, characters = batch.gold, decode(batch.texts)
    assert gold is not None
    is_edge = np.zeros(located.token_nonspace[-1] + 1, bool)
    is_edge[located.token_nonspace] = True
    real = located.origin >= 0
    origin, starts = located.origin[real], located.nonspace_starts[real]
    cut = ~(is_edge[starts] & is_edge[located.nonspace_ends[real]])
    spans, offsets = ranges(gold.span_offsets[origin], gold.span_offsets[origin + 1])
    nonspace, owner = offsets_of(characters.classes != SPACE), owners(offsets)
    base = characters.offsets[origin][owner]
    for edges in (gold.span_starts, gold.span_ends):
        cut |= (
            count_in(
                offsets, ~is_edge[starts[owner] + nonspace[base + edges[spans]] - nonspace[base]]
            )
            > 0
        )
    return origin[cut]
