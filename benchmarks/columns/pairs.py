"""Fitting the coefficients that say whether two unlabelled columns mean the same."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.columns.fitting import batch_of
from benchmarks.columns.trials import development_sources, with_headers
from benchmarks.corpora import Row, wording
from hcrf_core.base.arrays import Floats
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.grouping import UnlabelledColumns, pair_signs

_CORPORA = ["swde/auto", "swde/book", "museum", "weather", "cameras", "sotab"]


def labelled_columns(rows: list[Row]) -> tuple[UnlabelledColumns, list[str | None]]:
    """Find a source's columns, and the label that most of each one's values have."""
    columns, fields = UnlabelledColumns.of(batch_of(rows)), [f for r in rows for f in r["fields"]]
    labels = []
    for name, values in zip(columns.names, map(set, columns.values), strict=True):
        own = [f for f in fields if f["text"] in values and (f.get("name") or "") == name]
        labels.append(next(iter(Counter(f.get("label") for f in own).most_common(1)), [None])[0])
    return columns, labels


def fit_pairs(corpora: Path, vectors: WordVectors | None) -> Floats:
    rng, inputs, same, weights = random.Random(0), [], [], []
    for corpus in _CORPORA:
        sources = development_sources(corpora, corpus)[:40]
        named = [with_headers(rows, corpus, rng, "similar") for rows in sources if wording(corpus)]
        for some in filter(None, [sources, named]):
            columns, labels = zip(*map(labelled_columns, some), strict=True)
            gold = np.array([label or "" for each in labels for label in each])
            pairs = np.nonzero(np.triu(np.outer(gold != "", gold != ""), 1))
            inputs.append(pair_signs(columns, vectors)[:, *pairs].T)
            same.append(gold[pairs[0]] == gold[pairs[1]])
            weights.append(np.full(len(same[-1]), 1000 / same[-1].sum()))
    model = LogisticRegression(fit_intercept=False, max_iter=1000)
    return model.fit(*map(np.concatenate, (inputs, same, weights))).coef_[0]
