"""Cutting and labelling raw strings."""

import random
from pathlib import Path
from typing import Any

import numpy as np

import hcrf
from benchmarks import crfsuite
from benchmarks.confidence import calibration_error
from benchmarks.corpora import Row, by_source, print_table, read, recased, test_splits
from hcrf_core.features.feature_sets import SEGMENTS

CORPORA = ["cora", "umass", "usaddress", "grobid-affiliations", "names", "ingredients"]
PEERS = {
    "words": crfsuite.usual_features(crfsuite.WORDS),
    "finer tokens": crfsuite.usual_features(crfsuite.PIECES),
    "our tokens and features": crfsuite.our_features(SEGMENTS),
}
_MIN_WEIGHTS = (0.0, 0.15, 0.18)  # Chosen on umass dev.


def _train(rows: list[Row], **options: Any) -> hcrf.Model:
    return hcrf.train(rows, segment=True, track=False, workers=1, **options).model


def _score(train: list[Row], test: list[Row], **options: Any) -> tuple[hcrf.Model, hcrf.Scores]:
    model = _train(train, **options)
    return model, _scores_of(model, test)


def _scores_of(model: hcrf.Model, test: list[Row]) -> hcrf.Scores:
    return hcrf.evaluate(test, model, track=False, workers=1).overall


def _adapted_f1(train: list[Row], test: list[Row], **options: Any) -> float:
    target = [{"text": row["text"]} for row in test]
    return _score(train, test, adapt_to=target, **options)[1].field_f1


def _mean(results: list[tuple[float | None, ...]]) -> list[float | None]:
    return [None if None in column else np.mean(column) for column in zip(*results, strict=True)]


def _few(rows: list[Row]) -> list[Row]:
    return random.Random(0).sample(rows, 100)


def _row_outcomes(model: hcrf.Model, test: list[Row]) -> list[tuple[float, bool]]:
    """Return each row's confidence, and whether all its fields are right."""
    found = model.label([row["text"] for row in test])
    return [(a["confidence"], _fields(a) == _fields(b)) for a, b in zip(found, test, strict=True)]


def _fields(row: Row) -> list[tuple[str, str | None]]:
    return [("".join(field["text"].split()), field["label"]) for field in row["fields"]]


def ours(corpora: Path) -> None:
    def line(corpus: str) -> list[Any]:
        results, rows, bins = [], [], 0
        for train, test in test_splits(corpora, corpus):
            model = _train(train)
            found = hcrf.evaluate(test, model, track=False, workers=1)
            few = _score(_few(train), test)[1]
            results.append(
                (found.overall.field_f1, found.overall.span_token_accuracy, few.field_f1)
            )
            rows += _row_outcomes(model, test)
            bins = bins + np.array(found.calibration)
        fields, confidences, right = bins.T
        of_fields = np.abs(confidences - right).sum() / fields.sum()
        sure, outcomes = np.array(rows).T
        # Few rows show some error even if each is right exactly as often as its confidence says.
        draws = np.random.default_rng(0).random((1000, len(sure))) < sure
        chance = np.mean([calibration_error(sure, draw) for draw in draws])
        return [corpus, *_mean(results), of_fields, calibration_error(sure, outcomes), chance]

    header = ["corpus", "field F1", "tokens in spans", "F1 from 100 rows", "ECE, fields", "rows"]
    header.append("rows, if calibrated perfectly")
    print_table("hcrf on raw strings", header, map(line, CORPORA))


def peers(corpora: Path) -> None:
    def results(corpus: str, describe: crfsuite.Describer) -> list[float | None]:
        splits = test_splits(corpora, corpus)
        return _mean([crfsuite.train_and_score(*split, describe, True) for split in splits])

    table = ([c, name, *results(c, describe)] for c in CORPORA for name, describe in PEERS.items())
    print_table("CRFsuite on raw strings", ["corpus", "with", "field F1", "tokens in spans"], table)


def pruning(corpora: Path) -> None:
    table = []
    for least in _MIN_WEIGHTS:
        model, scores = _score(*test_splits(corpora, "umass")[0], min_weight=least)
        size = len(model.engine.to_bytes()) // 1000
        table.append([str(least), model.engine.layout.size, size, f"{scores.field_f1:.4f}"])
    print_table("Pruning on umass", ["--min-weight", "weights", "file, kB", "field F1"], table)


def capitals(corpora: Path) -> None:
    train, test = read(corpora, "cora", "train")[:39], read(corpora, "cora", "test")
    table = []
    for features in ("paper", "default"):
        for name, ours, theirs in [("to", str, str.upper), ("from", str.upper, str)]:
            known, same, shifted = recased(train, ours), recased(test, ours), recased(test, theirs)
            model, unshifted = _score(known, same, features=features)
            plain = unshifted.field_f1, _scores_of(model, shifted).field_f1
            adapted = _adapted_f1(known, shifted, features=features)
            table.append([features, f"{name} capitals", *plain, adapted])
    header = ["features", "shift", "no shift", "shifted", "adapted"]
    print_table("Field F1 from 39 citations", header, table)


def adaptation(corpora: Path) -> None:
    table = [
        [test[0]["source"], _score(train, test)[1].field_f1, _adapted_f1(train, test)]
        for train, test in by_source(read(corpora, "grobid-affiliations"))
    ]
    table.append(["mean", *_mean([row[1:] for row in table])])
    print_table("Field F1 on grobid-affiliations", ["held out", "plain", "adapted"], table)
