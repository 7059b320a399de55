"""Gold labels, carried over from characters to tokens."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hcrf_core.base.arrays import (
    Ints,
    count_in,
    offsets_of,
    owners,
    ranges,
    renumbering,
    select,
    sizes_of,
)
from hcrf_core.base.hashing import distinct
from hcrf_core.base.strings import Strings
from hcrf_core.crf.states import GAP, OUTSIDE, UNKNOWN, LabelCounts
from hcrf_core.text.batch import BETWEEN, Batch, FieldBounds, nonspace_before
from hcrf_core.text.characters import decode


@dataclass(frozen=True)
class LabelledFields:
    """What training keeps of a batch: its distinct labelled fields, and the rows that use them.

    Fields with the same tokens and labels are stored once. `string_of`, `firsts`, `stops` and
    `labels` have one entry for each distinct field.
    """

    strings: Strings  # what was lexed
    rows: Ints  # offsets into `distinct_of`
    distinct_of: Ints  # int32: which distinct field each non-empty field of the rows is
    string_of: Ints  # the index in `strings` of the string that holds the field
    firsts: Ints
    stops: Ints
    labels: Ints
    token_labels: Ints  # for the tokens of each distinct field in turn
    field_names: Sequence[str]
    token_names: Sequence[str]
    lost_spans: Ints  # fields of the batch with a span in which no token starts

    @property
    def offsets(self) -> Ints:
        """Where each distinct field's tokens start in `token_labels`."""
        return offsets_of(self.stops - self.firsts)

    def renumbered(
        self, field_names: Sequence[str], token_names: Sequence[str]
    ) -> "LabelledFields":
        """The same labels as indices of other lists; one that they lack becomes `UNKNOWN`."""
        return replace(
            self,
            field_names=field_names,
            labels=renumbering(self.field_names, field_names)[self.labels],
            token_names=token_names,
            token_labels=renumbering(self.token_names, token_names)[self.token_labels],
        )

    def with_gaps(self) -> "LabelledFields":
        """Label each `OUTSIDE` token that follows a span in its field as a `GAP` after it."""
        labels, at = self.token_labels, np.arange(len(self.token_labels))
        outside = labels == self.token_names.index(OUTSIDE)
        last = np.maximum.accumulate(np.where(outside, -1, at))
        follows = outside & (last >= self.offsets[owners(self.offsets)]) & (labels[last] != UNKNOWN)
        return replace(
            self,
            token_labels=np.where(follows, len(self.token_names) + labels[last], labels),
            token_names=[*self.token_names, *(GAP + name for name in self.token_names)],
        )

    def label_counts(self) -> LabelCounts:
        uses, field_of = (
            np.bincount(self.distinct_of, minlength=len(self.labels)),
            owners(self.offsets),
        )
        shape = len(self.field_names) + 1, len(self.token_names) + 1
        fields, pairs = np.zeros(shape[0], np.int64), np.zeros(shape, np.int64)
        np.add.at(fields, self.labels, uses * (sizes_of(self.offsets) > 0))
        np.add.at(pairs, (self.labels[field_of], self.token_labels), uses[field_of])
        orphans: dict[int, set[str]] = {}
        for t in np.flatnonzero(
            (self.labels[field_of] == UNKNOWN) & (self.token_labels != UNKNOWN)
        ):
            orphans.setdefault(field_of[t], set()).add(self.token_names[self.token_labels[t]])
        return LabelCounts(
            Counter(
                {self.field_names[f]: int(fields[f]) for f in np.flatnonzero(fields[:-1]).tolist()}
            ),
            Counter(
                {
                    (self.field_names[f], self.token_names[k]): int(pairs[f, k])
                    for f, k in np.argwhere(pairs[:-1, :-1]).tolist()
                }
            ),
            set(map(frozenset, orphans.values())),
        )


def find_labelled_fields(batch: Batch, strings: Strings, located: FieldBounds) -> LabelledFields:
    """A token takes the label of the span that holds its first character."""
    gold = batch.gold
    assert gold is not None
    field_names = list(dict.fromkeys([*gold.field_names, BETWEEN]))
    token_names = list(dict.fromkeys([*gold.span_names, OUTSIDE]))
    labels = np.append(gold.field_labels, field_names.index(BETWEEN))[located.origin]
    span_offsets = np.append(gold.span_offsets, gold.span_offsets[-1])
    origin = located.origin % (len(batch.texts) + 1)

    # Describe each field as a list of integers: its start, end and label, and then the start, end
    # and label of each span. Fields with equal descriptions are stored once.
    spans, offsets = select(span_offsets, origin)
    heads = 3 * (offsets + np.arange(len(offsets)))
    description = np.empty(heads[-1], np.int32)
    at = heads[:-1]
    description[at], description[at + 1], description[at + 2] = (
        located.nonspace_starts,
        located.nonspace_ends,
        labels,
    )
    at = 3 * (np.arange(len(spans)) + owners(offsets) + 1)
    description[at], description[at + 1] = gold.span_starts[spans], gold.span_ends[spans]
    description[at + 2] = gold.span_labels[spans]
    distinct_of, fields = distinct(description, heads[:-1], heads[1:])

    # Find the span in which each token starts. Both are measured in non-space characters, along the
    # concatenated text of the distinct fields that have spans.
    tokens, offsets = ranges(located.firsts[fields], located.stops[fields])
    spans, spans_by_field = select(span_offsets, origin[fields])
    field_of, field_of_span = owners(offsets), owners(spans_by_field)
    spanned = np.flatnonzero(sizes_of(spans_by_field))
    characters = decode(batch.texts.take(origin[fields[spanned]]))
    nonspace, text_start = nonspace_before(characters), np.zeros(len(fields), np.int64)
    text_start[spanned] = characters.offsets[:-1]
    starts = nonspace[text_start[field_of_span] + gold.span_starts[spans]]
    ends = nonspace[text_start[field_of_span] + gold.span_ends[spans]]
    token_at = (
        located.token_nonspace[tokens]
        + (nonspace[text_start] - located.nonspace_starts[fields])[field_of]
    )
    span = starts.searchsorted(token_at, "right") - 1
    has_spans = sizes_of(spans_by_field)[field_of] > 0
    inside = has_spans & (token_at < np.append(ends, 0)[span])
    token_labels = np.where(has_spans, token_names.index(OUTSIDE), UNKNOWN)
    token_labels[inside] = gold.span_labels[spans[span[inside]]]

    # A span in which no token starts cannot be learnt, so its field is reported.
    tokens_in_span = np.bincount(span[inside], minlength=len(spans))
    losing = count_in(spans_by_field, tokens_in_span == 0) > 0
    lost = located.origin[losing[distinct_of]]
    kept = located.string_of[fields], located.firsts[fields], located.stops[fields], labels[fields]
    labelled = token_labels, field_names, token_names, lost
    return LabelledFields(strings, located.rows, distinct_of.astype(np.int32), *kept, *labelled)
