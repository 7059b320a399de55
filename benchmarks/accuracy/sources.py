"""Labelling tuples from a source that was held out of training."""

import random
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import hcrf
from benchmarks import crfsuite
from benchmarks.corpora import Row, by_source, print_table, read

CORPORA = ["weather", "museum"]
HERE = {"track": False, "workers": 1}
_PEER_ITERATIONS = 100


def _changed(rows: list[Row], shuffle: bool, kept: float) -> list[Row]:
    rng = random.Random(0)
    fields = [[field for field in row["fields"] if rng.random() < kept] for row in rows]
    return [
        {**row, "fields": rng.sample(own, len(own)) if shuffle else own}
        for row, own in zip(rows, fields, strict=True)
    ]


def ours(corpora: Path) -> None:
    changes = {
        "as they are": (False, 1.0),
        "shuffled": (True, 1.0),
        "a fifth removed": (False, 0.8),
    }
    table = []
    for corpus in CORPORA:
        splits = by_source(read(corpora, corpus))
        folds = [(hcrf.train(train, **HERE).model, test) for train, test in splits]
        for name, change in changes.items():
            row = [corpus, name]
            for alone in (False, True):
                found = [
                    hcrf.evaluate(_changed(test, *change), model, independent=alone, **HERE)
                    for model, test in folds
                ]
                fields, sure, right = sum(np.array(each.calibration) for each in found).T
                row.append(np.mean([each.overall.field_accuracy for each in found]))
                row.append(np.abs(sure - right).sum() / fields.sum())
                row.append(np.mean([each.overall.calibration_error for each in found]))
            table.append(row)
    measures = ["accuracy", "ECE pooled", "ECE by source"]
    header = ["corpus", "fields", *measures, *(f"{name}, independent" for name in measures)]
    print_table("hcrf, one source held out", header, table)


def by_column(train: list[Row], test: list[Row]) -> float:
    """Character n-grams and logistic regression, the probabilities summed down each column."""
    known = [field for row in train for field in row["fields"]]
    columns, fields = zip(*(pair for row in test for pair in enumerate(row["fields"])), strict=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True, min_df=2)
    inputs = grams.fit_transform(field["text"] for field in known)
    model = LogisticRegression(C=10, max_iter=_PEER_ITERATIONS, tol=1e-3)
    model.fit(inputs, [field["label"] for field in known])
    sums = np.zeros((max(columns) + 1, len(model.classes_)))
    np.add.at(sums, list(columns), model.predict_proba(grams.transform(f["text"] for f in fields)))
    predicted = model.classes_[sums.argmax(axis=1)][list(columns)]
    return float(np.mean(predicted == [field["label"] for field in fields]))


def peers(corpora: Path) -> None:
    def chain(train: list[Row], test: list[Row]) -> float:
        describe = crfsuite.usual_features(crfsuite.PIECES)
        options = {"max_iterations": _PEER_ITERATIONS}
        return crfsuite.train_and_score(train, test, describe, False, **options)[0]

    table = (
        [
            c,
            *(
                np.mean([peer(*s) for s in by_source(read(corpora, c))])
                for peer in (chain, by_column)
            ),
        ]
        for c in CORPORA
    )
    print_table("Peers, one source held out", ["corpus", "CRFsuite", "n-grams by column"], table)


def abstention(corpora: Path) -> None:
    table = []
    for train, test in by_source(read(corpora, "flights")):
        rows = hcrf.label(test, hcrf.train(train, **HERE).model, **HERE).table["fields"].to_pylist()
        found = [field for row in rows for field in row]
        gold = [field["label"] for row in test for field in row["fields"]]
        right = [field["label"] == label for field, label in zip(found, gold, strict=True)]
        area = roc_auc_score(right, [field["confidence"] for field in found])
        table.append([train[0]["source"], test[0]["source"], np.mean(right), area])
    print_table("Confidence on flights", ["trained on", "tested on", "accuracy", "AUROC"], table)
