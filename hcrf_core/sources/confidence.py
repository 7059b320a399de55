"""Confidences that hold both on rows like the training rows and on sources never seen.

A CRF shares all its probability among the labels that it knows, however strange the value. So a
field's confidence is a logistic function of its probability, of how much the value looks like its
label's training values, and of how novel it and its row are. A row's is one of its own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, owners, sigmoid, sizes_of
from hcrf_core.crf.prediction import Prediction

# `python -m benchmarks.confidence` fits these on development rows of several corpora.
_DEFAULTS = {  # For raw strings and for tuples: the coefficients of fields, and those of rows.
    True: ([-0.05, 0.47, 0.83, 0.27, -0.14, -0.12, -0.05], [-0.01, 0.81, -0.03, 0.47]),
    False: ([0.7, 0.74, 0.17, 0.06, -0.52, 0.35, -0.33], [0.97, 1.1, 0.45, -0.44]),
}
_PRECISION = np.array([1.0, 10.0, 3.0, 10.0, 3.0, 10.0, 10.0])  # Of the prior about those.
_RELEASED = 6  # Release 0.1.0 stored this many numbers, of which the first three still count.


class Signs(NamedTuple):
    """What confidence is a function of, by field."""

    probabilities: Floats
    similarity: Floats  # to its label's training values
    own: Floats  # the log probability of its label from its own text alone
    known: Floats  # the mean number of its tokens' features that training has seen
    rows: Ints  # offsets
    row_probabilities: Floats

    def row_means(self, by_field: Floats) -> Floats:
        sums = np.bincount(owners(self.rows), by_field, len(self.rows) - 1)
        return sums / np.maximum(sizes_of(self.rows), 1)


class Calibration(NamedTuple):
    usual: float  # The mean of `Signs.known` over held-out rows of the training sources.
    fields: Floats
    rows: Floats

    def stored(self) -> Floats:
        return np.concatenate([[self.usual], self.fields, self.rows])

    def field_inputs(self, signs: Signs) -> Floats:
        novelty = 10 * np.clip(1 - signs.known / self.usual, -0.02, 0.25)
        in_row, odds = signs.row_means(novelty)[owners(signs.rows)], _logit(signs.probabilities)
        given = (
            odds,
            signs.similarity,
            np.maximum(signs.own, -8),
            novelty,
            in_row,
            np.minimum(in_row, 1.5) * odds,
        )
        return np.column_stack([np.ones(len(odds)), *given])

    def row_inputs(self, signs: Signs, confidences: Floats) -> Floats:
        """`confidences` are the fields' calibrated ones."""
        logs = np.log(np.maximum(confidences, 1e-12))
        together = np.bincount(owners(signs.rows), logs, len(signs.rows) - 1)
        sizes = np.log(np.maximum(sizes_of(signs.rows), 1))
        given = _logit(np.exp(together)), _logit(signs.row_probabilities), sizes
        return np.column_stack([np.ones(len(sizes)), *given])


def trust_of(stored: Floats, signs: Signs) -> tuple[Floats, Floats | None]:
    """Return the factor for each field's probability and, if it has its own, each row's."""
    if len(stored) == _RELEASED:
        own = stored[0] + stored[1] * signs.similarity + stored[2] * np.maximum(signs.own, -8)
        return sigmoid(own), None
    fitted = Calibration(stored[0], *np.split(stored[1:], [len(_PRECISION)]))
    fields = sigmoid(fitted.field_inputs(signs) @ fitted.fields)
    rows = sigmoid(fitted.row_inputs(signs, fields) @ fitted.rows)
    # A row is right only if each of its fields is.
    filled = sizes_of(signs.rows) > 0
    rows[filled] = np.minimum(rows[filled], np.minimum.reduceat(fields, signs.rows[:-1][filled]))
    rows[~filled] = 1.0
    field_trust = fields / np.maximum(signs.probabilities, 1e-300)
    return field_trust, rows / np.maximum(signs.row_probabilities, 1e-300)


def discount(prediction: Prediction, trust: Floats, rows: Floats | None = None) -> Prediction:
    """Multiply each field's probability and its tokens' by its trust, and each row's by its own.

    By default a row's is the product of its fields'.
    """
    fields, before = prediction.fields, prediction.confidences
    if rows is None:
        rows = np.exp(
            np.bincount(owners(fields.offsets), np.log(np.maximum(trust, 1e-300)), len(before))
        )
    tokens = trust[owners(offsets_of(fields.stops - fields.firsts))]
    after = np.minimum(before * rows, 1.0)
    others = np.minimum(
        rows, (1 - after) / np.maximum(1 - before, 1e-12)
    )  # All add up to 1 at most.
    return replace(
        prediction,
        fields=fields._replace(confidences=np.minimum(fields.confidences * trust, 1.0)),
        confidences=after,
        token_confidences=np.minimum(prediction.token_confidences * tokens, 1.0),
        others=[(other, probabilities * others) for other, probabilities in prediction.others],
    )


class HeldOut(NamedTuple):
    """How a model did on some rows that it had not seen."""

    signs: Signs
    fields: Ints  # the fields that could be scored
    right: Bools  # by scored field
    rows: Bools  # whether each row could be scored
    rows_right: Bools
    weight: float  # of each field and row
    usual: float  # as in `Calibration`, for that model


def calibrate(held_out: list[HeldOut], raw: bool, strength: float = 1.0) -> tuple[Floats, Floats]:
    """Return the likeliest coefficients for fields and for rows, under a prior of this strength."""
    usual_fields, usual_rows = map(np.array, _DEFAULTS[raw])
    models = [Calibration(each.usual, usual_fields, usual_rows) for each in held_out]
    inputs = [model.field_inputs(each.signs) for model, each in zip(models, held_out, strict=True)]
    data = [
        (x[each.fields], each.right, each.weight) for x, each in zip(inputs, held_out, strict=True)
    ]
    fields = _logistic(data, usual_fields, strength * _PRECISION)
    data = [
        (
            model.row_inputs(each.signs, sigmoid(x @ fields))[each.rows],
            each.rows_right[each.rows],
            each.weight,
        )
        for model, x, each in zip(models, inputs, held_out, strict=True)
    ]
    return fields, _logistic(data, usual_rows, strength * np.array([1.0, 10.0, 10.0, 3.0]))


def _logistic(data: list[tuple[Floats, Bools, float]], centre: Floats, precision: Floats) -> Floats:
    """Fit a logistic regression under a Gaussian prior, by damped Newton steps."""
    inputs, right = (np.concatenate([part[i] for part in data]) for i in (0, 1))
    weights = np.concatenate([np.full(len(outcomes), weight) for _, outcomes, weight in data])
    found = centre
    for _ in range(30):
        p = sigmoid(inputs @ found)
        slope = inputs.T @ (weights * (p - right)) + precision * (found - centre)
        step = np.linalg.solve(
            (inputs.T * (weights * p * (1 - p))) @ inputs + np.diag(precision), slope
        )
        found = found - step / max(1.0, 4 * np.abs(step).max())
    return found


def _logit(probabilities: Floats) -> Floats:
    clipped = np.clip(probabilities, 1e-5, 1 - 1e-5)
    return np.log(clipped / (1 - clipped))
