"""One worker's share of the training data, which it reads, encodes and keeps."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import FIELDS
from hcrf.data.arrays import lists, to_numpy
from hcrf.data.sampling import by_source, sample
from hcrf.data.tables import column, from_source, keep, locate_row, number, regroup, to_batch
from hcrf.errors import InputError
from hcrf.inference.labeller import Labeller, build_profiles
from hcrf.inference.nested import to_arrow
from hcrf.training.parts import Patterns, with_parts
from hcrf.training.summary import (
    ROWS_NAMED,
    SAMPLE_ROWS,
    SAMPLE_SOURCES,
    DataSummary,
    sample_training,
)
from hcrf_core.base.arrays import Floats, count_in
from hcrf_core.base.threads import in_order
from hcrf_core.crf.design import Design
from hcrf_core.crf.labelled_fields import LabelledFields, find_labelled_fields
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.likelihood import Likelihood
from hcrf_core.crf.states import States
from hcrf_core.crf.vocabulary import FeatureCounts, count_features
from hcrf_core.learning.entropy import entropy
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch, RowError, locate_fields

Parts = Sequence[Iterable[pa.Table]]

_BATCH_TEXT = 2 << 20  # The bytes of text in a batch. Equal fields in a batch are scored once.
_BYTES_KEPT = 64 << 20  # A shard up to this size is read only once, however often it is loaded.
_PSEUDO_LABEL_CONFIDENCE = 0.9
_TARGET_SHARE = 3  # The target's entropy counts for at most this many tokens per training token.


class Shard:
    """The rows of one worker. `target` holds the unlabelled rows that the model is adapted to.

    Only `load`, `pseudo_label` and `encode` change a shard. Arguments are copied because Ray
    passes read-only arrays, for which Numba would compile its kernels a second time.
    """

    def __init__(self, parts: Parts, target: Parts = ()) -> None:
        self._parts, self._target = parts, target
        self._kept: list[pa.Table] | None = None
        self._gold_fields: list[LabelledFields] = []
        self._pseudo_labelled: list[LabelledFields] = []
        self._familiar: set[int] = set()  # These batches show no new source and no new label.
        self._held_out: str | None = None
        self._segment = self._gaps = False

    def load(
        self, segment: bool, held_out: str | None, patterns: Patterns, gaps: bool
    ) -> DataSummary:
        """Read the labelled rows, except those of one source. See `Fitter` for the rest."""
        self._gold_fields, self._pseudo_labelled = [], []
        self._segment, self._held_out, summary = segment, held_out, DataSummary()
        self._gaps, self._familiar = gaps, set()
        tables: Iterable[pa.Table] = (with_parts(table, patterns) for table in self._tables())
        if held_out is not None:
            tables = (keep(table, ~from_source(table, held_out)) for table in tables)
        read = partial(_read_batch, segment=segment, gaps=gaps)
        for gold_fields, part in in_order(read, regroup(tables, _BATCH_TEXT)):
            if gold_fields and summary.has_the_kinds_of(part):
                self._familiar.add(len(self._gold_fields))
            self._gold_fields += gold_fields
            summary.add(part)
        return summary

    def count(self, design: Design, limit: int) -> list[FeatureCounts]:
        """Count the `limit` commonest features. The list is empty if the shard has no rows."""
        design, counts = copy.deepcopy(design), []
        for found in in_order(partial(count_features, design), self._numbered(design.states)):
            counts.append(found)
            if sum(len(part.keys) for part in counts[1:]) > len(counts[0].keys):
                counts = [FeatureCounts.merge(counts).commonest(limit)]
        return [FeatureCounts.merge(counts).commonest(limit)] if counts else []

    def encode(
        self, layout: WeightLayout, unlinked: float, margin: bool, entropy_weight: float
    ) -> None:
        """Encode the rows. Each nat of entropy in a sample of the target costs `entropy_weight`."""
        self._likelihood = Likelihood(copy.deepcopy(layout), unlinked, margin)
        for index, gold_fields in enumerate(self._numbered(layout.design.states)):
            self._likelihood.add(gold_fields, in_every_sample=index not in self._familiar)
        self._entropy_weight = entropy_weight
        if entropy_weight:
            self._unlabelled = self._encode_target(self.sample_target())
            # A large target must not outweigh the labels.
            most = _TARGET_SHARE * self._likelihood.tokens
            self._entropy_weight *= min(1, most / max(self._unlabelled.tokens, 1))

    def _encode_target(self, tables: Iterable[pa.Table]) -> Likelihood:
        target = Likelihood(self._likelihood.layout)
        for table in regroup(tables, _BATCH_TEXT):
            target.add_unlabelled(to_batch(table))
        return target

    def uses(self) -> tuple[Any, ...]:
        """Return each weight's count under the gold labels, and the tokens at each of `STRIDES`."""
        return self._likelihood.uses, *(s.tokens for s in self._likelihood.samples.values())

    def evaluate(self, weights: Floats, stride: int = 1) -> tuple[float, Floats]:
        weights = np.require(weights, requirements="W")
        loss, gradient = self._likelihood.evaluate(weights, stride)
        if self._entropy_weight:
            nats, slopes = entropy(self._unlabelled.evaluate, weights)
            return loss + self._entropy_weight * nats, gradient + self._entropy_weight * slopes
        return loss, gradient

    def expect(self, weights: Floats) -> tuple[int, Floats, int, Floats]:
        """Count tokens and expected feature uses, in the training rows and then in the target."""
        weights, target = np.array(weights), self._encode_target(self._target_tables())
        ours = self._likelihood
        return ours.tokens, ours.expectations(weights), target.tokens, target.expectations(weights)

    def sample_target(self) -> list[pa.Table]:
        return sample(self._target_tables(), SAMPLE_ROWS, SAMPLE_SOURCES)

    def pseudo_label(self, model: CoreModel | None) -> int:
        """Add the confident labels of `model` on a sample of the target. None removes them."""
        self._pseudo_labelled = []
        for rows in self.sample_target() if model else ():
            assert model
            profiles = build_profiles(InProcessCluster(), model, dict(by_source(rows)))
            labelled = Labeller(model, profiles, _PSEUDO_LABEL_CONFIDENCE).label(rows)
            rows = rows.set_column(0, "fields", labelled["fields"])
            if model.graph.segment:  # Boundaries cannot be left unlabelled, so drop unsure rows.
                rows = keep(
                    rows, to_numpy(column(labelled, "confidence")) >= _PSEUDO_LABEL_CONFIDENCE
                )
            for table in regroup([_with_labels(rows)], _BATCH_TEXT):
                self._pseudo_labelled.append(_gold_fields_of(table, self._segment, self._gaps)[1])
        return sum(len(gold_fields.rows) - 1 for gold_fields in self._pseudo_labelled)

    def _target_tables(self) -> Iterator[pa.Table]:
        """Yield the target's rows. A model that segments must not see their field boundaries."""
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
        for gold_fields in self._gold_fields + self._pseudo_labelled:
            yield gold_fields.renumbered(states.field_labels, states.token_labels)


def _read_batch(
    table: pa.Table, segment: bool, gaps: bool
) -> tuple[list[LabelledFields], DataSummary]:
    """Return the table's labelled fields, if it has any, and its summary."""
    rows_read, table = len(table), _with_labels(table)
    if not len(table):
        return [], DataSummary(rows_read)
    batch, gold_fields = _gold_fields_of(table, segment, gaps)
    names, sources = number(column(table, "source"))
    counts = np.bincount(sources + 1).tolist()
    lost = batch.rows.searchsorted(gold_fields.lost_spans[:ROWS_NAMED], "right") - 1
    return [gold_fields], DataSummary(
        rows_read,
        +Counter(dict(zip([None, *names], counts, strict=False))),
        gold_fields.label_counts(),
        len(gold_fields.lost_spans),
        [locate_row(table, int(row)) for row in lost],
        sample_training([table]),
    )


def _gold_fields_of(table: pa.Table, segment: bool, gaps: bool) -> tuple[Batch, LabelledFields]:
    batch = to_batch(table, labelled=True)
    try:
        tokens, located = locate_fields(batch, segment=segment)
    except RowError as error:
        raise InputError(f"{locate_row(table, error.row)}: {error}.") from None
    found = find_labelled_fields(batch, tokens.strings, located)
    return batch, found.with_gaps() if gaps else found


def _as_raw(table: pa.Table) -> pa.Table:
    nothing = lists(np.zeros(len(table), np.int32), pa.nulls(0, FIELDS.value_type))
    text = to_arrow(to_batch(table).whole())
    return table.set_column(0, "fields", nothing).set_column(1, "text", text)


def _with_labels(table: pa.Table) -> pa.Table:
    """Keep the rows that have a label on a field or a span."""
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
