"""One gradient evaluation against one CRFsuite iteration, with the same features."""

import tempfile
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import crfsuite
from benchmarks.corpora import Row, print_table, read
from benchmarks.speed.timing import per_call
from hcrf import Reading, Settings
from hcrf.data import plan
from hcrf.data.tables import UnitShare
from hcrf.training.feature_file import choose_features
from hcrf.training.fitting import fitter_of

_TUPLES = ["weather", "museum", "umass", "grobid-affiliations", "usaddress"]
_STRINGS = ["cora", "umass", "grobid-affiliations", "usaddress"]


def training_rows(corpora: Path, corpus: str) -> list[Row]:
    return read(corpora, corpus, "train" if (corpora / corpus / "train.jsonl").exists() else "*")


def ours(rows: list[Row], settings: Settings) -> float:
    units = plan(rows, Reading(), labelled=True, segments=settings.segment).units
    with fitter_of([table for unit in units for table in UnitShare(unit)], settings) as fitter:
        layout = fitter.choose_layout(choose_features(settings))
        fit = fitter.fit(layout, np.zeros(layout.size), fitter.penalty(layout), iterations=10)
        with threadpool_limits(1):
            return per_call(lambda: fitter.shards.sum("evaluate", fit.model.weights), 101)


def theirs(rows: list[Row], settings: Settings) -> float:
    describe, moments = crfsuite.our_features(choose_features(settings)), []
    trainer = crfsuite.new_trainer(rows, describe, settings.segment, max_iterations=8)
    trainer.message = lambda line: moments.extend([perf_counter()] * line.startswith("***** It"))
    with tempfile.NamedTemporaryFile() as model:
        trainer.train(model.name)
    return float(median(np.diff(moments)))


def gradient(corpora: Path, work: Path) -> None:
    for title, names, segment in [("given", _TUPLES, False), ("unknown", _STRINGS, True)]:
        table = []
        for corpus in names:
            rows, settings = training_rows(corpora, corpus), Settings(segment=segment)
            a, b = ours(rows, settings), theirs(rows, settings)
            table.append([corpus, f"{1e3 * a:.1f}", f"{1e3 * b:.0f}", round(b / a, 1)])
        table.append(["geometric mean", "", "", geometric_mean(row[3] for row in table)])
        header = ["corpus", "hcrf, ms", "CRFsuite, ms", "times faster"]
        print_table(
            f"Gradient, boundaries {title}", header, [[*r[:3], f"{r[3]:.1f}"] for r in table]
        )
