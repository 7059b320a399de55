"""Making a source's profile: finding its columns, and labelling each from all that is known."""

from typing import Any, NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, log_softmax
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.scoring import Potentials
from hcrf_core.sources.assignment import label_columns, scores_of
from hcrf_core.sources.coefficients import (
    COLUMN_SIGNS,
    FEATURES,
    GROUPS,
    REGIMES,
    default_coefficients,
)
from hcrf_core.sources.column_model import ColumnModel, SourceColumns, stack_features
from hcrf_core.sources.layouts import FoundLayout, RowFields, find_layouts
from hcrf_core.sources.pins import FREE
from hcrf_core.sources.profile import LabelledLayout, Profile
from hcrf_core.sources.reference import Reference

ORDERS = (0.0, 0.25, 0.5, 1.0)
# To be used in full, order must explain a row better by this many nats a link, or by one in all.
_ORDER_COST = 0.15
_FLOOR = -8.0  # No one value counts against a label by more than this.
_IMPOSSIBLE = -100.0


class Observed(NamedTuple):
    """One layout of a source, before its columns are labelled."""

    found: FoundLayout
    columns: SourceColumns
    labels: Floats  # (fields, labels): the CRF's probabilities


def observe(
    potentials: Potentials, reference: Reference | None, split: SplitRows, source: str | None
) -> tuple[float, list[Observed]]:
    """Return how far a sample follows the learnt order of fields, and its layouts, if any."""
    if not len(split.sequence_of):
        return 0.0, []
    rows, own = RowFields.of(split), np.maximum(split.log_probabilities, _FLOOR)
    found = find_layouts(rows, np.exp(own))
    order = 0.0 if rows.named else _order(potentials, own[rows.values], rows.where.rows)
    known = potentials.layout.design.states.trained_labels
    likeness = np.zeros_like(own)
    if reference:
        likeness = reference.similarity.to_all(reference.similarity.rows(rows.described))
    observed = []
    for each in found:
        values = each.rows.values
        mean = (each.members / np.maximum(each.members.sum(axis=0), 1e-9)).T
        votes, shares = mean @ own[values], mean @ np.exp(own[values])
        chain = potentials.field_chain(order)
        ordered = chain.probabilities(chain.pad(votes), np.array([0, len(votes)]))[1][:, :known]
        crf = {
            "crf_score": (votes[:, :known] + np.log(known)) / -_FLOOR,
            "crf_share": shares[:, :known] - 1 / known,
            "crf_order": ordered - np.exp(log_softmax(votes))[:, :known],
            "likeness": (mean @ likeness[values])[:, :known],
        }
        # A label that the CRF was not trained on gets 0, which is neutral.
        crf = {name: np.pad(x, [(0, 0), (0, own.shape[1] - known)]) for name, x in crf.items()}
        columns = SourceColumns(each.values(split), each.layout.names, each.rivals(), crf, source)
        observed.append(Observed(each, columns, np.exp(own[values])))
    return order, observed


def build_profile(
    potentials: Potentials,
    reference: Reference | None,
    model: ColumnModel | None,
    split: SplitRows,
    pinned: Ints,
    source: str | None,
) -> Profile | None:
    """Return None if the rows are empty or too wide. `pinned` is a label or FREE, by field."""
    order, observed = observe(potentials, reference, split, source)
    count, layouts = split.log_probabilities.shape[1], []
    for each in observed:
        scores, reuse, precedent = column_scores(model, reference, each.columns, potentials)
        # Labels that were added for pins are unknown to the column model.
        extra = [scores.shape[1] - 1] * (count + 1 - scores.shape[1])
        scores = np.insert(scores, extra, _IMPOSSIBLE, axis=1)
        for column, label in enumerate(column_labels(each.found, pinned, FREE)):
            if label != FREE:
                scores[column] = np.where(np.arange(count + 1) == label, 0.0, _IMPOSSIBLE)
        labels = label_columns(scores, each.columns.rivals, np.pad(reuse, (0, len(extra))))
        labels[:, -1] *= model is not None
        layouts.append(LabelledLayout(each.found.layout, labels, _signs(each, precedent)))
    names = list(potentials.layout.design.states.field_labels)
    return Profile(order, len(split.batch), layouts, names) if layouts else None


def column_scores(
    model: ColumnModel | None,
    reference: Reference | None,
    columns: SourceColumns,
    potentials: Potentials,
) -> tuple[Floats, Floats, Floats]:
    """Return the (columns, labels + 1) scores, each label's factor for reuse, and how surely each
    column is one that the model was trained on.

    Without a column model the CRF's features decide alone, and every column gets a label.
    """
    if model:
        features = model.features(columns)
        precedent = features[:, :, np.isin(FEATURES, GROUPS["precedent"])].max(axis=(1, 2))
        return scores_of(features, model.regimes, model.coefficients.scores), model.reuse, precedent
    count = potentials.layout.design.states.trained_labels
    crf = {name: values[:, :count] for name, values in columns.crf.items()}
    regimes = np.eye(len(REGIMES))[np.zeros(count, np.int64)]
    features = stack_features(crf, len(columns.names), count)
    scores = scores_of(features, regimes, default_coefficients("crf_only").scores)
    scores[:, -1] = _IMPOSSIBLE
    # More columns than labels must share some, so reuse is never ruled out.
    reuse = np.maximum(reference.repeats[:count], 0.01) if reference else np.ones(count)
    return scores, reuse, np.zeros(len(scores))


def column_labels(found: FoundLayout, labels: Ints, missing: int) -> Ints:
    """Return the label that most of each column's fields have, from one for each field."""
    own = labels[found.rows.fields]
    distinct = np.append(missing, np.unique(own))
    return distinct[(found.members.T @ (own[:, None] == distinct)).argmax(axis=1)]


def _signs(observed: Observed, precedent: Floats) -> Floats:
    """Return what tells real columns from the positions of a list, or of shuffled rows."""
    found, _, labels = observed
    members, widths, named = found.members, found.rows.where.widths, found.layout.keys is not None
    alike = (members * found.similarity).sum(axis=0) / np.maximum(members.sum(axis=0), 1e-9)
    overall = max(found.stability, _agreement(labels, members))
    signs: dict[str, Any] = {
        "constant": 1.0,
        "named": named,
        "stable": named or np.clip(overall / 0.3, 0, 1),
        "column_stable": np.clip(alike, 0, 1),
        "aligned": named or max(10 * members.max(axis=1).mean() - 9, 0),
        "few_rows": 1 / np.sqrt(len(widths)),
        "few_short": 0 if named else np.mean(widths < len(alike)) / np.sqrt(len(widths)),
    }
    signs["aligned_stable"] = signs["aligned"] * signs["stable"]
    signs["precedent"] = precedent * signs["stable"]
    signs["shuffled"] = max(1 - 3 * signs["stable"], 0) * min(len(widths) / 20, 1)
    return np.column_stack([signs[name] + np.zeros(len(alike)) for name in COLUMN_SIGNS])


def _agreement(labels: Floats, members: Floats) -> float:
    """By how many nats a value's label is better foretold by the rest of its column than by all.

    This finds columns that differ in little but what the model weighs, such as a numeric range.
    """
    others = labels @ (labels.T @ members) - members * (labels**2).sum(axis=1, keepdims=True)
    ratios = others / (labels @ labels.mean(axis=0))[:, None]
    smoothed = (np.maximum(ratios, 0) + 2) / (members.sum(axis=0) - members + 2)
    return float((members * np.log(smoothed)).sum() / len(labels))


def _order(potentials: Potentials, scores: Floats, rows: Ints) -> float:
    """The weight of the field chain under which rows with these label scores are likeliest."""
    cost = min(1.0, _ORDER_COST * (len(scores) / (len(rows) - 1) - 1))

    def gain(order: float) -> float:
        chain = potentials.field_chain(order)
        ratios = chain.log_z(chain.pad(scores), rows) - chain.log_z(chain.pad(0 * scores), rows)
        return float(ratios.mean()) - cost * order

    return max(ORDERS, key=gain)
