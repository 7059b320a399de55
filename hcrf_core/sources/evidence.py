"""Evidence from the rest of a source: the second paper's locale-aware second stage (section 5.4).

A field's probabilities are a mixture of its column's, from the source's profile, and its own, from
the CRF. The column's share is a logistic function, the *gate*, of how stable the columns are and
of how much the field and its row look like them. So a field in a list, in a shuffled row or in a
column of mixed kinds keeps its own label.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, count_in, owners, sigmoid
from hcrf_core.base.jit import kernel
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.scoring import Potentials
from hcrf_core.sources.coefficients import COLUMN_SIGNS, FIELD_SIGNS
from hcrf_core.sources.layouts import NO_COLUMN, Placement, RowFields
from hcrf_core.sources.profile import Profile, choose_layouts
from hcrf_core.sources.reference import Reference

_SURE_POWER = 20  # A probability to this power is small unless it is all but 1.
# The order of a row's fields is looked at only if one of them disagrees with its column this much.
_UNSETTLED = 0.02


class Mixture(NamedTuple):
    """Each field's probabilities: its `share` of a row of `by_column`, and the rest from `own`."""

    own: Floats
    own_of: Ints
    by_column: Floats
    columns: Ints
    share: Floats

    def scores(self) -> Floats:
        """(fields, field labels): the log probabilities."""
        share = self.share[:, None]
        with np.errstate(divide="ignore"):
            return np.log(
                (1 - share) * self.own[self.own_of] + share * self.by_column[self.columns]
            )

    def best(self) -> tuple[Ints, Floats]:
        """Return each field's likeliest label and its probability, without the whole table."""
        labels, probabilities = np.empty(len(self.share), np.int64), np.empty(len(self.share))
        _best(*self, labels, probabilities)
        return labels, probabilities


@kernel
def _best(
    own: Floats,
    own_of: Ints,
    by_column: Floats,
    columns: Ints,
    shares: Floats,
    labels: Ints,
    out: Floats,
) -> None:
    for i in range(len(out)):
        ours, theirs, share = own[own_of[i]], by_column[columns[i]], shares[i]
        best, label = -1.0, 0
        for f in range(len(ours)):
            probability = (1 - share) * ours[f] + share * theirs[f]
            if probability > best:
                best, label = probability, f
        labels[i], out[i] = label, min(best, 1.0)


class Evidence(NamedTuple):
    """By field."""

    mixture: Mixture  # its probabilities, given that it has one of the labels
    share: Floats  # its column's share in those
    unknown: Floats  # its column's probability of none of the labels
    known: Floats  # and that of any of them


class ColumnsOfFields(NamedTuple):
    labels: Floats  # (columns, field labels + 1), for the columns of every layout in turn
    column_signs: Floats  # (columns, COLUMN_SIGNS)
    columns: Ints  # by field: its row of those, or NO_COLUMN
    signs: Floats  # (FIELD_SIGNS, fields)


def weigh(
    potentials: Potentials,
    reference: Reference | None,
    gate: Floats,
    profile: Profile,
    split: SplitRows,
    rows: RowFields,
) -> Evidence:
    """Mix a profile's evidence with the scores of rows from its source."""
    labels, column_signs, columns, signs = find_columns_of(profile, reference, split, rows)
    by_column, by_field = np.split(gate, [len(COLUMN_SIGNS)])
    share = sigmoid((column_signs @ by_column)[columns] + by_field @ signs) * (columns != NO_COLUMN)
    known = labels[:, :-1].sum(axis=1)
    own, own_of = np.exp(split.log_probabilities), rows.values
    given_known = np.zeros((len(labels), own.shape[1]))
    given_known[:, : labels.shape[1] - 1] = labels[:, :-1] / np.maximum(known, 1e-300)[:, None]
    agreeing = own[own_of, given_known.argmax(axis=1)[columns]]
    unsettled = count_in(rows.where.rows, (1 - share) * (1 - agreeing) > _UNSETTLED) > 0
    if profile.order and unsettled.any():
        some, fields = rows.take(unsettled)
        own_of = own_of.copy()
        own_of[fields] = len(own) + np.arange(len(fields))
        own = np.vstack([own, own_probabilities(potentials, profile, split, some)])
    mixture = Mixture(own, own_of, given_known, columns, share)
    return Evidence(mixture, share, labels[columns, -1], known[columns])


def own_probabilities(
    potentials: Potentials, profile: Profile, split: SplitRows, rows: RowFields
) -> Floats:
    """(fields, field labels): the CRF's marginals, with as much order as the source shows."""
    chain, scores = potentials.field_chain(profile.order), split.log_probabilities[rows.values]
    return chain.probabilities(chain.pad(scores), rows.where.rows)[1][:, : scores.shape[1]]


def find_columns_of(
    profile: Profile, reference: Reference | None, split: SplitRows, rows: RowFields
) -> ColumnsOfFields:
    """Find each field's column, and the signs by which the gate judges whether it belongs there."""
    layouts = profile.layouts
    placed = [known.layout.place(rows) for known in layouts]
    placement, choice = placed[0], choose_layouts(placed, rows)[owners(rows.where.rows)]
    for i, own in enumerate(placed[1:], 1):
        first = sum(len(known.layout) for known in layouts[:i])
        own = own._replace(
            columns=np.where(own.columns == NO_COLUMN, NO_COLUMN, own.columns + first)
        )
        placement = Placement(
            *(np.where(choice == i, *pair) for pair in zip(own, placement, strict=True))
        )
    labels, signs = (
        np.vstack([known.labels for known in layouts]),
        np.vstack([known.signs for known in layouts]),
    )
    return ColumnsOfFields(
        labels, signs, placement.columns, _signs(placement, labels, reference, split, rows)
    )


def _signs(
    placement: Placement,
    labels: Floats,
    reference: Reference | None,
    split: SplitRows,
    rows: RowFields,
) -> Floats:
    columns, similarity, misplaced = placement
    # A value is foreign if it looks more like its own best label than like its column's.
    foreign, sure = np.zeros((2, len(columns)))
    if reference:
        own = split.log_probabilities.argmax(axis=1)[rows.values]
        theirs = labels[:, :-1].argmax(axis=1).clip(max=split.log_probabilities.shape[1] - 1)
        odd = np.flatnonzero(own != theirs[columns])
        found = reference.similarity.rows(rows.described)
        gain = reference.similarity.to_one(found, own[odd], rows.values[odd])
        gain -= reference.similarity.to_one(found, theirs[columns[odd]], rows.values[odd])
        foreign[odd] = np.clip(gain, 0, 2) * labels[columns[odd], theirs[columns[odd]]]
        sure[odd] = np.exp(_SURE_POWER * split.log_probabilities[rows.values[odd], own[odd]])
    row_of = owners(rows.where.rows)
    signs = {
        "like_column": np.minimum(similarity, 0),
        "row_like_columns": np.minimum(rows.row_means(similarity), 0.3)[row_of],
        "misplaced": misplaced,
        "row_misplaced": rows.row_means(misplaced)[row_of],
        "foreign": foreign,
        "foreign_sure": foreign * sure,
    }
    return np.stack([signs[name] for name in FIELD_SIGNS])
