"""CRFsuite's training, from file to file: the first argument names a function."""

import sys

import pyarrow.parquet as pq
import pycrfsuite

from benchmarks import crfsuite

DESCRIBE = crfsuite.usual_features(crfsuite.PIECES)


def train(file: str, model: str, iterations: str) -> None:
    """Train with hcrf's own features for tuples, and without stopping early."""
    from hcrf_core.features.feature_sets import FIELDS

    rows, describe = pq.read_table(file).to_pylist(), crfsuite.our_features(FIELDS)
    params = {"max_iterations": int(iterations), "epsilon": 0.0, "delta": 0.0}
    crfsuite.new_trainer(rows, describe, False, **params).train(model)


def fit(file: str, model: str, kind: str) -> None:
    """Train with the usual features, until CRFsuite stops by itself."""
    crfsuite.new_trainer(pq.read_table(file).to_pylist(), DESCRIBE, kind == "raw").train(model)


def open_tagger(model: object) -> pycrfsuite.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))
    return tagger


if __name__ == "__main__":
    {"train": train, "fit": fit}[sys.argv[1]](*sys.argv[2:])
