"""Confidences that hold on sources that the model has never seen.

A CRF shares all its probability among the labels that it knows, however strange the value. So each
field's probability is multiplied by a *trust*: a logistic function of how much the value looks like
its label's training values and of how well the label was supported, by the field's own scores or,
where there is source evidence, by its column's.
"""

from dataclasses import replace

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, offsets_of, owners, sigmoid
from hcrf_core.crf.prediction import Prediction

DEFAULT_TRUST = np.array([4.0, 1.0, 1.0])  # For a constant, likeness and the field's own score.
_FIELDS_A_SOURCE = 30.0  # Fields of one source err together: all count as about this many.


def signs(similarity: Floats, own: Floats) -> Floats:
    """(fields, 3): what trust is a function of."""
    return np.column_stack([np.ones(len(own)), similarity, np.maximum(own, -8)])


def discount(prediction: Prediction, trust: Floats) -> Prediction:
    """Multiply each field's probabilities, its tokens' and its row's, by the field's trust."""
    fields = prediction.fields
    rows = np.exp(np.bincount(owners(fields.offsets), np.log(trust), len(prediction.confidences)))
    tokens = trust[owners(offsets_of(fields.stops - fields.firsts))]
    return replace(
        prediction,
        fields=fields._replace(confidences=fields.confidences * trust),
        confidences=prediction.confidences * rows,
        token_confidences=prediction.token_confidences * tokens,
        others=[(other, probabilities * rows) for other, probabilities in prediction.others],
    )


def fit_trust(held_out: list[tuple[Floats, Floats, Bools]]) -> Floats:
    """The likeliest coefficients, under a unit Gaussian prior about the defaults.

    `held_out` has, for each labelling of a source that the model had not seen, its fields' signs,
    their probabilities, and whether they were right.
    """
    from scipy.optimize import minimize

    inputs, probabilities, right = (np.concatenate(part) for part in zip(*held_out, strict=True))
    sizes = np.array([len(outcomes) for _, _, outcomes in held_out])
    weights = np.minimum(1, _FIELDS_A_SOURCE / np.maximum(sizes, 1)).repeat(sizes)

    def cost(coefficients: Floats) -> tuple[float, Floats]:
        trust = sigmoid(inputs @ coefficients)
        confidences = np.clip(probabilities * trust, 1e-12, 1 - 1e-12)
        losses = -np.log(np.where(right, confidences, 1 - confidences))
        slopes = (1 - trust) * np.where(right, -1.0, confidences / (1 - confidences))
        change = coefficients - DEFAULT_TRUST
        return weights @ losses + change @ change / 2, (weights * slopes) @ inputs + change

    return np.asarray(minimize(cost, DEFAULT_TRUST, jac=True, method="L-BFGS-B").x)
