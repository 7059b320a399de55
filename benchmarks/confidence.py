"""Calibration on familiar rows and on new sources. `--only fit` prints the default coefficients."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hcrf
from benchmarks.columns.fitting import batch_of
from benchmarks.columns.trials import development_sources
from benchmarks.corpora import Row, arguments, joined, print_table, read, sources_of
from hcrf.training.calibration import score_held_out
from hcrf_core.crf.metrics import compare
from hcrf_core.predicting import predict
from hcrf_core.sources.confidence import calibrate

HERE = {"track": False, "workers": 1}
STRINGS = ["cora", "umass", "usaddress", "names", "ingredients"]

Case = tuple[str, bool, list[Row], list[Row], list[Row]]  # With training, familiar and new rows.


def _split(rows: list[Row], most: int = 600) -> tuple[list[Row], list[Row]]:
    rows = random.Random(0).sample(rows, len(rows))
    cut = min(2 * len(rows) // 3, most)
    return rows[:cut], rows[cut:][:600]


def development(corpora: Path) -> Iterator[Case]:
    for corpus in STRINGS:
        other = read(corpora, "usaddress", "us50-train") if corpus == "usaddress" else []
        yield corpus, True, *_split(read(corpora, corpus, "train")), other
    sources = sources_of(read(corpora, "grobid-affiliations"))[::2]
    for i, rows in enumerate(sources):
        yield (
            "grobid, one source",
            True,
            *_split(rows),
            _split(joined(sources[:i] + sources[i + 1 :]))[0],
        )
    for corpus in ("weather", "museum", "swde/auto", "swde/book"):
        sources = development_sources(corpora, corpus)
        for count in (1, 3):
            yield (
                f"{corpus}, {count}",
                False,
                *_split(joined(sources[:count])),
                _split(joined(sources[count:]))[0],
            )


def fit(corpora: Path) -> None:
    held_out: dict[bool, list] = {True: [], False: []}
    for _, segment, training, familiar, new in development(corpora):
        model = hcrf.train(training, segment=segment, calibrate=False, **HERE).model.engine
        found = [score_held_out(model, batch_of(rows), 1.0) for rows in (familiar, new) if rows]
        held_out[segment] += [
            each._replace(usual=found[0].usual, weight=500 / len(each.right)) for each in found
        ]
    for raw, own in held_out.items():
        print(f"{raw}: {tuple(part.round(2).tolist() for part in calibrate(own, raw, 0.1))},")


def errors(
    model: hcrf.Model, sources: list[list[Row]], evidence: bool = False
) -> list[float | None]:
    """Return the expected calibration error of fields and of rows, over ten equal bins."""
    fields, rows = [], []
    for source in filter(None, sources):
        batch = batch_of(source)
        profile = model.engine.profile(batch, None, source[0]["source"]) if evidence else None
        prediction = predict(model.engine, batch, raw=model.segments, profile=profile)
        found = compare(batch, prediction, model.engine.states, min_confidence=0.0)
        right, made = found.fields.gold == found.fields.predicted, found.guesses >= 0
        fields += zip(found.confidences[made], right[made], strict=True)
        rows += zip(prediction.confidences[found.scored], found.right[found.scored], strict=True)
    return [calibration_error(*np.array(pairs).T) if pairs else None for pairs in (fields, rows)]


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum(10 * confidences, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def on_development(corpora: Path) -> None:
    table = []
    for name, segment, training, familiar, new in development(corpora):
        model = hcrf.train(training, segment=segment, **HERE).model
        table.append([name, *errors(model, [familiar]), *errors(model, [new])])
        table[-1] += errors(model, [] if segment else sources_of(familiar), evidence=True)
    header = [
        f"{kind} {level}"
        for kind in ("familiar", "new", "with evidence:")
        for level in ("fields", "rows")
    ]
    print_table("Calibration error on development rows", ["corpus", *header], table)


def on_tuples(corpora: Path) -> None:
    table = []
    for corpus in ("weather", "museum", "swde/camera", "swde/job", "cameras"):
        training, familiar = _split(read(corpora, corpus), 2000)
        model, sources = hcrf.train(training, **HERE).model, sources_of(familiar)
        table.append([corpus, *errors(model, sources, evidence=True), *errors(model, sources)])
    header = ["corpus", "fields", "rows", "fields, independent", "rows, independent"]
    print_table("Calibration error on tuples from familiar sources", header, table)


if __name__ == "__main__":
    parts = {"fit": fit, "development": on_development, "tuples": on_tuples}
    options = arguments(__doc__, list(parts))
    for part in options.only:
        parts[part](options.corpora)
