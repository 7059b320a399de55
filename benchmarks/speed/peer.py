"""CRFsuite doing hcrf's jobs from file to file: the first argument names a function."""

import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pycrfsuite

from benchmarks import crfsuite
from benchmarks.corpora import Row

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


def label_rows(tagger: pycrfsuite.Tagger, rows: Sequence[Row]) -> list[dict[str, Any]]:
    labelled = []
    for text, bounds, items in crfsuite.sequences(rows, DESCRIBE, "text" in rows[0]):
        labels, fields = tagger.tag(items), []
        for name, tokens in crfsuite.cut(labels):
            first, last = bounds[tokens[0]][0], bounds[tokens[-1]][1]
            spans = [
                {
                    "text": text[bounds[t][0] : bounds[t][1]],
                    "start": bounds[t][0] - first,
                    "end": bounds[t][1] - first,
                    "label": labels[t].rpartition("|")[2],
                    "confidence": tagger.marginal(labels[t], t),
                }
                for t in tokens
            ]
            sure = min(span["confidence"] for span in spans)
            spans = spans if spans[0]["label"] else None
            fields.append(
                {"text": text[first:last], "label": name, "confidence": sure, "spans": spans}
            )
        labelled.append({"confidence": tagger.probability(labels), "fields": fields})
    return labelled


def label(file: str, model: str, out: str) -> None:
    tagger, writer = open_tagger(model), None
    for batch in pq.ParquetFile(file).iter_batches(2000):
        table = pa.Table.from_pylist(label_rows(tagger, batch.to_pylist()))
        table = table.append_column("source", batch["source"])
        writer = writer or pq.ParquetWriter(out, table.schema)
        writer.write_table(table)
    writer.close()


if __name__ == "__main__":
    {"train": train, "fit": fit, "label": label}[sys.argv[1]](*sys.argv[2:])
