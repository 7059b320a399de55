"""Held-out columns with their features, and the coefficients under which they are likeliest."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_diag

from hcrf_core.base.arrays import Floats, Ints, log_softmax, renumbering
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.model import CoreModel
from hcrf_core.sources.assignment import messages, scores_of
from hcrf_core.sources.profiling import column_labels, observe
from hcrf_core.text.batch import Batch

_UNLABELLED = -1
_PURE = 0.7  # A column is learnt from if at least this share of its values have the same label.
_UNKNOWN_WEIGHT = 0.45  # The trials have more columns of unknown kinds than a crawl is taken to.


class Episode(NamedTuple):
    """Columns with known labels, as seen by a model that was not trained on their sources."""

    features: Floats  # (columns, labels, features)
    regimes: Floats  # (labels, regimes)
    reuse: Floats
    rivals: Any  # (columns, columns), sparse
    gold: Ints  # by column; the number of labels stands for none of them, and -1 for not known
    weights: Floats  # by column

    @classmethod
    def joined(cls, parts: Sequence["Episode"]) -> "Episode":
        """Join the episodes of several sources that one model has seen."""
        features, regimes, reuse, rivals, gold, weights = zip(*parts, strict=True)
        rivalry = block_diag([each.astype(float) for each in rivals], "csr")
        by_column = [np.concatenate(some) for some in (features, gold, weights)]
        return cls(by_column[0], regimes[0], reuse[0], rivalry, *by_column[1:])


def observe_episode(model: CoreModel, sources: Iterable[tuple[str, Batch]]) -> Episode:
    known, parts = model.columns, []
    for source, batch in sources:
        split = SplitRows(model.potentials, batch)
        numbers = renumbering(batch.gold.field_names, known.labels)
        numbers[:-1][numbers[:-1] < 0] = len(known.labels)
        labels = numbers[batch.gold.field_labels[split.located.origin]]
        for found, columns, _ in observe(model.potentials, model.reference, split, source)[1]:
            gold = column_labels(found, labels, _UNLABELLED)
            agreeing = (found.members * (labels[found.rows.fields, None] == gold)).sum(axis=0)
            gold[agreeing < _PURE * found.members.sum(axis=0)] = _UNLABELLED
            # A column that most rows lack matters less, though not in proportion.
            weights = np.sqrt(agreeing / len(found.rows.where.widths))
            weights[gold == len(known.labels)] *= _UNKNOWN_WEIGHT
            given = known.features(columns), known.regimes, known.reuse, columns.rivals
            parts.append(Episode(*given, gold, weights))
    return Episode.joined(parts)


def fit_scores(
    episodes: Sequence[Episode], centre: Floats, precision: Floats, rounds: int
) -> Floats:
    """Return the likeliest (features, regimes) coefficients, under a Gaussian prior.

    Each round passes messages, and then takes a damped Newton step with those messages fixed.
    """
    coefficients, prior = centre, np.broadcast_to(precision, centre.shape).ravel()
    passed: list[Any] = [None] * len(episodes)

    def cost(trial: Floats) -> float:
        total = prior @ (trial - centre).ravel() ** 2 / 2
        for each, offsets in zip(episodes, passed, strict=True):
            logs = log_softmax(scores_of(each.features, each.regimes, trial) + offsets)
            total -= (each.weights * (each.gold >= 0)) @ logs[np.arange(len(logs)), each.gold]
        return float(total)

    for _ in range(rounds):
        gradient, hessian = prior * (coefficients - centre).ravel(), np.diag(prior)
        for i, each in enumerate(episodes):
            scores = scores_of(each.features, each.regimes, coefficients)
            passed[i] = messages(scores, each.rivals, each.reuse, passed[i])
            slope, curvature = _derivatives(each, np.exp(log_softmax(scores + passed[i])))
            gradient, hessian = gradient + slope, hessian + curvature
        step, before = np.linalg.solve(hessian, gradient).reshape(centre.shape), cost(coefficients)
        size = next(
            (s for s in 0.5 ** np.arange(1, 9) if cost(coefficients - s * step) < before), 0
        )
        coefficients = coefficients - size * step
    return coefficients


def _derivatives(episode: Episode, beliefs: Floats) -> tuple[Floats, Floats]:
    """Return the gradient and the Hessian of an episode's weighted log loss."""
    features, regimes = episode.features, episode.regimes
    weights = (episode.weights * (episode.gold >= 0))[:, None]
    errors = (beliefs - (episode.gold[:, None] == np.arange(beliefs.shape[1])))[:, :-1]
    gradient = np.einsum("clf,cl->fl", features, errors * weights) @ regimes
    weighted = features * beliefs[:, :-1, None].astype(np.float32)
    means = (weighted.transpose(0, 2, 1) @ regimes).reshape(len(features), -1)
    moments = (weighted * weights[:, :, None]).transpose(1, 2, 0) @ features.transpose(1, 0, 2)
    pairs = regimes[:, :, None] * regimes[:, None]
    squares = np.tensordot(moments, pairs, (0, 0)).transpose(0, 2, 1, 3)
    return gradient.ravel(), squares.reshape(gradient.size, -1) - (means * weights).T @ means
