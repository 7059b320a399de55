"""One worker's share of the training data, which it reads, encodes and keeps."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa

from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import FIELDS
from hcrf.data.arrays import lists, to_numpy
from hcrf.data.sampling import sample
from hcrf.data.tables import column, from_source, keep, locate_row, number, regroup, to_batch
from hcrf.errors import InputError
from hcrf.inference.labeller import Labeller, build_profiles
from hcrf.inference.output import to_arrow
from hcrf_core.base.arrays import Floats, count_in
from hcrf_core.crf.design import Design
from hcrf_core.crf.labelled_fields import LabelledFields, find_labelled_fields
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.likelihood import Likelihood
from hcrf_core.crf.states import LabelCounts, States
from hcrf_core.crf.vocabulary import FeatureCounts, count_features
from hcrf_core.learning.entropy import entropy
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch, RowError, locate_fields

Parts = Sequence[Iterable[pa.Table]]

SAMPLE_ROWS, SAMPLE_SOURCES = 1000, 32
_BATCH_TEXT = 2 << 20  # Bytes of text in a batch, inside which equal fields are run once.
_BYTES_KEPT = 64 << 20  # A shard of this size is read only once, however often it is loaded.
_PLACES_NAMED = 5
_SURE = 0.9
_TARGET_SHARE = 3


@dataclass
class Survey:
    """What loading found. Only rows with a label count."""

    rows_read: int = 0
    sources: Counter[str | None] = field(default_factory=Counter)
    labels: LabelCounts = field(default_factory=LabelCounts)
    lost_spans: int = 0
    lost_places: list[str] = field(default_factory=list)
    sample: list[pa.Table] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.sources.total()

    def add(self, other: "Survey") -> None:
        self.rows_read += other.rows_read
        self.sources.update(other.sources)
        self.labels.update(other.labels)
        self.lost_spans += other.lost_spans
        self.lost_places = (self.lost_places + other.lost_places)[:_PLACES_NAMED]
        self.sample = sample(self.sample + other.sample, SAMPLE_ROWS, SAMPLE_SOURCES)


class Shard:
    """`load`, `guess` and `encode` set it up; the other methods change nothing.

    Arguments are copied because those from Ray are read-only, which Numba would compile for anew.
    """

    def __init__(self, parts: Parts, target: Parts = ()) -> None:
        self._parts, self._target = parts, target
        self._kept: list[pa.Table] | None = None
        self._gold_fields: list[LabelledFields] = []
        self._guessed: list[LabelledFields] = []
        self._held_out: str | None = None
        self._segment = False

    def load(self, segment: bool, held_out: str | None = None) -> Survey:
        """Read the labelled rows, except those of one source."""
        self._gold_fields, self._guessed, self._held_out, survey = [], [], held_out, Survey()
        self._segment = segment
        tables: Iterable[pa.Table] = self._tables()
        if held_out is not None:
            tables = (keep(table, ~from_source(table, held_out)) for table in tables)
        for table in regroup(tables, _BATCH_TEXT):
            survey.rows_read += len(table)
            table = _with_labels(table)
            if len(table):
                survey.add(self._add(table, segment))
        return survey

    def count(self, design: Design, limit: int) -> list[FeatureCounts]:
        """The counts of the shard's features, if it has rows; of the commonest, past `limit`."""
        design, counts = copy.deepcopy(design), []
        for gold_fields in self._numbered(design.states):
            counts.append(count_features(design, gold_fields))
            if sum(len(part.keys) for part in counts[1:]) > len(counts[0].keys):
                counts = [FeatureCounts.merge(counts).commonest(limit)]
        return [FeatureCounts.merge(counts).commonest(limit)] if counts else []

    def encode(self, layout: WeightLayout, unlinked: float, margin: bool, doubt: float) -> None:
        """`doubt` is the cost of each nat of entropy in a sample of the target."""
        self._likelihood = Likelihood(copy.deepcopy(layout), unlinked, margin)
        for gold_fields in self._numbered(layout.design.states):
            self._likelihood.add(gold_fields)
        self._doubt = doubt
        if doubt:
            self._unlabelled = self._encode_target(self.sample_target())
            # A large target must not outweigh the labels.
            most = _TARGET_SHARE * self._likelihood.tokens
            self._doubt *= min(1, most / max(self._unlabelled.tokens, 1))

    def _encode_target(self, tables: Iterable[pa.Table]) -> Likelihood:
        target = Likelihood(self._likelihood.layout)
        for table in regroup(tables, _BATCH_TEXT):
            target.add_unlabelled(to_batch(table))
        return target

    def uses(self) -> tuple[Floats]:
        return (self._likelihood.uses,)

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        weights = np.require(weights, requirements="W")
        loss, gradient = self._likelihood.evaluate(weights)
        if self._doubt:
            nats, slopes = entropy(self._unlabelled.evaluate, weights)
            return loss + self._doubt * nats, gradient + self._doubt * slopes
        return loss, gradient

    def expect(self, weights: Floats) -> tuple[int, Floats, int, Floats]:
        """Tokens and each weight's expected uses: on the training rows, then on the target's."""
        weights, target = np.array(weights), self._encode_target(self._target_tables())
        ours = self._likelihood
        return ours.tokens, ours.expectations(weights), target.tokens, target.expectations(weights)

    def sample_target(self) -> list[pa.Table]:
        return sample(self._target_tables(), SAMPLE_ROWS, SAMPLE_SOURCES)

    def guess(self, model: CoreModel | None) -> int:
        """Also train on the labels that `model` is sure of in a sample of the target, or stop."""
        self._guessed = []
        for rows in self.sample_target() if model else ():
            assert model
            profiles = build_profiles(InProcessCluster(), model, [[rows]])
            labelled = Labeller(model, profiles, _SURE).label(rows)
            rows = rows.set_column(0, "fields", labelled["fields"])
            if model.graph.segment:  # Unsure boundaries cannot be left open.
                rows = keep(rows, to_numpy(column(labelled, "confidence")) >= _SURE)
            for table in regroup([_with_labels(rows)], _BATCH_TEXT):
                self._guessed.append(_gold_fields_of(table, model.graph.segment)[1])
        return sum(len(gold_fields.rows) - 1 for gold_fields in self._guessed)

    def _target_tables(self) -> Iterator[pa.Table]:
        """To a model that segments, the target's boundaries are labels, so they are hidden."""
        tables: Iterator[pa.Table] = chain.from_iterable(self._target)
        if self._held_out is not None:
            tables = (keep(table, from_source(table, self._held_out)) for table in self._tables())
        return map(_as_raw, tables) if self._segment else tables

    def _tables(self) -> Iterator[pa.Table]:
        if self._kept is not None:
            yield from self._kept
            return
        kept: list[pa.Table] = []
        size = 0
        for table in chain.from_iterable(self._parts):
            size += table.nbytes
            kept = [*kept, table] if size <= _BYTES_KEPT else []
            yield table
        self._kept = kept if size <= _BYTES_KEPT else None

    def _numbered(self, states: States) -> Iterator[LabelledFields]:
        for gold_fields in self._gold_fields + self._guessed:
            yield gold_fields.renumbered(states.field_labels, states.token_labels)

    def _add(self, table: pa.Table, segment: bool) -> Survey:
        batch, gold_fields = _gold_fields_of(table, segment)
        self._gold_fields.append(gold_fields)
        names, sources = number(column(table, "source"))
        counts = np.bincount(sources + 1).tolist()
        lost = batch.rows.searchsorted(gold_fields.lost_spans[:_PLACES_NAMED], "right") - 1
        return Survey(
            0,
            +Counter(dict(zip([None, *names], counts, strict=False))),
            gold_fields.label_counts(),
            len(gold_fields.lost_spans),
            [locate_row(table, int(row)) for row in lost],
            sample([table], SAMPLE_ROWS, SAMPLE_SOURCES),
        )


def _gold_fields_of(table: pa.Table, segment: bool) -> tuple[Batch, LabelledFields]:
    batch = to_batch(table, labelled=True)
    try:
        tokens, located = locate_fields(batch, segment=segment)
    except RowError as error:
        raise InputError(f"{locate_row(table, error.row)}: {error}.") from None
    return batch, find_labelled_fields(batch, tokens.strings, located)


def _as_raw(table: pa.Table) -> pa.Table:
    nothing = lists(np.zeros(len(table), np.int32), pa.nulls(0, FIELDS.value_type))
    text = to_arrow(to_batch(table).whole())
    return table.set_column(0, "fields", nothing).set_column(1, "text", text)


def _with_labels(table: pa.Table) -> pa.Table:
    """The rows that have a label on a field or a span."""
    rows = column(table, "fields")
    fields = rows.flatten()
    spans = fields.field("spans")
    labelled = to_numpy(fields.field("label").is_valid())
    if not labelled.all():
        labelled = labelled | (
            _count(spans, to_numpy(spans.flatten().field("label").is_valid())) > 0
        )
    return keep(table, _count(rows, labelled) > 0)


def _count(nested: pa.ListArray, flags: np.ndarray) -> np.ndarray:
    offsets = to_numpy(nested.offsets)
    return count_in(offsets - offsets[0], flags)
