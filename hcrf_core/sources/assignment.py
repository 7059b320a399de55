"""Labelling a source's columns jointly, so that rival columns seldom share a label.

The probability of a labelling is the product of its columns' exponentiated scores, times a label's
`reuse` for each column that takes a label which a rival has too.
"""

from typing import Any

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, log_softmax

MIN_REUSE = 1e-3  # For a label that never repeated in training.
_ROUNDS = 20


def messages(scores: Floats, rivals: Any, reuse: Floats, start: Floats | None = None) -> Floats:
    """Return what its rivals add to each column's scores, by loopy belief propagation.

    scores : (columns, labels + 1), log; the last is for none of the labels, which any column may be
    rivals : (columns, columns) of 0 and 1, dense or sparse, with zeros on the diagonal
    reuse  : (labels,)
    start  : an earlier result, from which fewer rounds are needed
    """
    reuse = np.append(np.maximum(reuse, MIN_REUSE), 1.0)
    found = np.zeros_like(scores) if start is None else start
    for _ in range(_ROUNDS if start is None else _ROUNDS // 4):
        beliefs = np.clip(np.exp(log_softmax(scores + found)), 0, 1 - 1e-12)
        # A column's claim is its odds of a label if no other column wanted that label.
        claims = rivals @ (beliefs / (1 - beliefs) * np.exp(-found))
        found = (found + np.log((1 + reuse * claims) / (1 + claims))) / 2
    return found


def label_columns(scores: Floats, rivals: Bools, reuse: Floats) -> Floats:
    """Return each column's probabilities. Its largest one is for the label that it should get.

    Marginals alone would give two equal columns the same label, or leave both alone. So the columns
    choose in turn, the surest first, and a near tie is tipped toward that choice.
    """
    beliefs = np.exp(log_softmax(scores + messages(scores, rivals.astype(float), reuse)))
    claimed = beliefs[:, :-1] + rivals @ beliefs[:, :-1]
    once, taken = reuse <= MIN_REUSE, np.zeros(claimed.shape, bool)
    for column in np.argsort(-beliefs[:, :-1].max(axis=1), kind="stable"):
        own = beliefs[column]
        best, label = own[:-1].argmax(), np.where(taken[column], -1, own[:-1]).argmax()
        # A label that goes to one column only is owed to this one if its rivals' claims add up.
        owed = once[label] and 3 * own[label] > claimed[column, label] > 0.5
        if not taken[column, label] and (own[label] > own[-1] or owed):
            own[[best, label]] = own[[label, best]]
            own[-1] = min(own[-1], 0.999 * own[label])
            taken[rivals[column], label] = once[label]
        else:
            own[-1] = max(own[-1], 1.001 * own[best])
    return beliefs


def scores_of(features: Floats, regimes: Floats, coefficients: Floats) -> Floats:
    """(columns, labels + 1): the score of each label, and 0 for none of them."""
    scores = np.zeros((len(features), len(regimes) + 1))
    scores[:, :-1] = np.einsum(
        "clf,lf->cl", features, (regimes @ coefficients.T).astype(np.float32)
    )
    return scores
