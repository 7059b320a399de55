"""Evidence from the rest of a source: the second paper's locale-aware second stage (section 5.4).

A field's probabilities are a mixture of its column's, from the source's profile, and its own, from
the CRF. The column's share is a logistic function, the *gate*, of how stable the columns are and
of how much the field and its row look like them. So a field in a list, in a shuffled row or in a
column of mixed kinds keeps its own label.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, count_in, owners, sigmoid
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.scoring import Potentials
from hcrf_core.sources.coefficients import COLUMN_SIGNS, FIELD_SIGNS
from hcrf_core.sources.layouts import NO_COLUMN, RowFields
from hcrf_core.sources.profile import LabelledLayout, Profile, choose_layouts
from hcrf_core.sources.reference import Reference

_SURE_POWER = 20  # A probability to this power is small unless it is all but 1.
_SETTLED = 0.98  # If columns have this share of every field of a row, its order is not looked at.


class Evidence(NamedTuple):
    """By field."""

    scores: Floats  # (fields, field labels): log probabilities, given that it has one of the labels
    share: Floats  # its column's share in those
    unknown: Floats  # its column's probability of none of the labels
    known: Floats  # and that of any of them


class ColumnsOfFields(NamedTuple):
    labels: Floats  # (columns, field labels + 1), for the columns of every layout in turn
    column_signs: Floats  # (columns, COLUMN_SIGNS)
    columns: Floats  # by field: its row of those, or NO_COLUMN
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
    mixed = own_probabilities(potentials, profile, split, rows, share)
    mixed *= (1 - share)[:, None]
    known = labels[:, :-1].sum(axis=1)
    given_known = (labels[:, :-1] / np.maximum(known, 1e-300)[:, None]).take(columns, axis=0)
    given_known *= share[:, None]
    mixed[:, : given_known.shape[1]] += given_known[:, : mixed.shape[1]]
    with np.errstate(divide="ignore"):
        return Evidence(np.log(mixed, out=mixed), share, labels[columns, -1], known[columns])


def own_probabilities(
    potentials: Potentials, profile: Profile, split: SplitRows, rows: RowFields, share: Floats
) -> Floats:
    """(fields, field labels): the CRF's marginals, with the order of fields where it matters."""
    own = np.exp(split.log_probabilities).take(rows.values, axis=0)
    unsettled = count_in(rows.where.rows, share < _SETTLED) > 0
    if profile.order and unsettled.any():
        (some, fields), chain = rows.take(unsettled), potentials.field_chain(profile.order)
        scores = chain.pad(split.log_probabilities[some.values])
        own[fields] = chain.marginals(scores, some.where.rows)[1][:, : own.shape[1]]
    return own


def find_columns_of(
    profile: Profile, reference: Reference | None, split: SplitRows, rows: RowFields
) -> ColumnsOfFields:
    """Find each field's column, and the signs by which the gate judges whether it belongs there."""
    layouts = profile.layouts
    if len(layouts) == 1:
        columns, signs = _place(layouts[0], reference, split, rows)
        return ColumnsOfFields(layouts[0].labels, layouts[0].signs, columns, signs)
    columns = np.empty(len(rows.values), np.int64)
    signs, choice, first = (
        np.empty((len(FIELD_SIGNS), len(columns))),
        choose_layouts(layouts, rows),
        0,
    )
    for i, known in enumerate(layouts):
        some, fields = rows.take(choice == i)
        own, signs[:, fields] = _place(known, reference, split, some)
        columns[fields] = np.where(own == NO_COLUMN, NO_COLUMN, own + first)
        first += len(known.layout)
    labels, column_signs = (
        np.vstack(x) for x in zip(*((k.labels, k.signs) for k in layouts), strict=True)
    )
    return ColumnsOfFields(labels, column_signs, columns, signs)


def _place(
    known: LabelledLayout, reference: Reference | None, split: SplitRows, rows: RowFields
) -> tuple[Floats, Floats]:
    columns, similarity, misplaced = known.layout.place(rows)
    # A value is foreign if it looks more like its own best label than like its column's.
    foreign, sure = np.zeros((2, len(columns)))
    if reference:
        own = split.log_probabilities.argmax(axis=1)[rows.values]
        theirs = known.labels[:, :-1].argmax(axis=1).clip(max=split.log_probabilities.shape[1] - 1)
        odd = np.flatnonzero(own != theirs[columns])
        found = reference.similarity.rows(rows.described[:, rows.values[odd]])
        gain = reference.similarity.to_one(found, own[odd])
        gain -= reference.similarity.to_one(found, theirs[columns[odd]])
        foreign[odd] = np.clip(gain, 0, 2) * known.labels[columns[odd], theirs[columns[odd]]]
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
    return columns, np.stack([signs[name] for name in FIELD_SIGNS])
