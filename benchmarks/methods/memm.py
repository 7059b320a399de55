"""A maximum entropy Markov model of a row's tokens (Satpal, 4.3 and equations 4 and 5).

One logistic regression gives P(tag | the tag before, the token's features). A token's normaliser
depends only on the tag before it, so as a score on that tag it fits the engine's chain.
"""

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from benchmarks.methods.tagging import Sequences
from hcrf_core.base.arrays import Floats, Keys
from hcrf_core.crf.prediction import Prediction
from hcrf_core.features.feature_sets import PAPER
from hcrf_core.text.batch import Batch


class MEMM:
    def __init__(self, batch: Batch) -> None:
        rows = Sequences(batch)
        self.states = rows.states
        size, (tags, before, known) = 2 * len(self.states), rows.tags()
        examples = np.column_stack([_keys(rows).view(np.int64), before, tags])[known]
        examples, uses = np.unique(examples, axis=0, return_counts=True)
        self._encoder = OneHotEncoder(handle_unknown="ignore").fit(examples[:, :-2])
        previous = csr_matrix(np.eye(size + 1))[examples[:, -2]]
        inputs = hstack([self._encoder.transform(examples[:, :-2]), previous])
        self.fit = LogisticRegression(max_iter=1000, tol=1e-3).fit(inputs, examples[:, -1], uses)
        self.steps = np.zeros((size + 1, size))
        self.steps[:, self.fit.classes_] = self.fit.coef_[:, -size - 1 :].T

    def features(self, rows: Sequences) -> csr_matrix:
        return self._encoder.transform(_keys(rows).view(np.int64))

    def scores(self, rows: Sequences) -> Floats:
        """(tokens, tags). With `steps`, a path's scores add up to its log probability."""
        features, fit = self.features(rows), self.fit
        scores = np.full((features.shape[0], self.steps.shape[1]), -np.inf)
        scores[:, fit.classes_] = features @ fit.coef_[:, : features.shape[1]].T + fit.intercept_
        log_z = np.log(np.exp(scores) @ np.exp(self.steps).T)  # (tokens, the tag before)
        first = np.isin(np.arange(len(scores)), rows.rows)
        scores[first] -= log_z[first, -1:]
        scores[:-1][~first[1:]] -= log_z[~first, :-1]
        return scores

    def label(self, batch: Batch) -> Prediction:
        rows = Sequences(batch)
        return rows.decode(self.states, self.scores(rows), self.steps)


def _keys(rows: Sequences) -> Keys:
    """Hash each token's features: Goel's, and whether the token begins a field."""
    return np.column_stack([*rows.keys(PAPER), rows.begins.astype(np.uint64)])
