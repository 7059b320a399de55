"""Labelling the columns of unseen sources: from few sites, from a schema, and with none known."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics.cluster import pair_confusion_matrix

import hcrf
from benchmarks.corpora import (
    Row,
    by_source,
    examples_of,
    joined,
    labels_of,
    print_table,
    read,
    sources_of,
    with_fields,
    without_labels,
    wording,
)
from hcrf_core.sources.coefficients import FEATURES, GROUPS

HERE = {"track": False, "workers": 1}
VERTICALS = {"development": ["auto", "book"], "test": ["camera", "job"]}

Trainer = Callable[..., hcrf.Model]


def train(rows: list[Row] | None, **options: Any) -> hcrf.Model:
    return hcrf.train(rows, **options, **HERE).model


def without_vectors(rows: list[Row] | None, **options: Any) -> hcrf.Model:
    return train(rows, vectors="none", **options)


def without_crf(rows: list[Row] | None, **options: Any) -> hcrf.Model:
    """Give the CRF's features no weight. The others keep theirs, so "none" is a little likelier."""
    engine = train(rows, **options).engine
    old = engine.columns.coefficients
    new = old._replace(scores=old.scores * ~np.isin(FEATURES, GROUPS["CRF"])[:, None])
    return hcrf.Model(replace(engine, columns=replace(engine.columns, coefficients=new)))


def _labelled(model: hcrf.Model, rows: list[Row], **options: Any) -> Iterator[tuple[Row, Any]]:
    """Yield each gold field, with the label that it was given."""
    found = hcrf.label(rows, model, **options, **HERE).table["fields"].to_pylist()
    for row, fields in zip(rows, found, strict=True):
        yield from zip(row["fields"], (field["label"] for field in fields), strict=True)


def _accuracy(model: hcrf.Model, rows: list[Row]) -> float:
    return hcrf.evaluate(rows, model, **HERE).mean.field_accuracy


@cache
def _swde(corpora: Path, vertical: str, count: int) -> list[tuple[list[Row], list[Row]]]:
    """Train on each run of `count` sites that starts at an even one, or on each single site."""
    sites = sources_of(read(corpora, f"swde/{vertical}"))
    turns = [sites[i:] + sites[:i] for i in range(0, len(sites), min(count, 2))]
    return [(joined(turn[:count]), joined(turn[count:])) for turn in turns]


def swde(corpora: Path, verticals: list[str], fit: Trainer) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for vertical in verticals:
        described = {label: {"description": said[0]} for label, said in wording(vertical).items()}
        one, three = _swde(corpora, vertical, 1), _swde(corpora, vertical, 3)
        found = {
            "swde, one site": [_accuracy(fit(seen), rest) for seen, rest in one],
            "swde, three sites": [_accuracy(fit(seen), rest) for seen, rest in three],
        }
        hidden = [
            _hidden(fit(without_labels(seen, [label])), rest, label)
            for seen, rest in three[::2]
            for label in labels_of(seen)
        ]
        found["a label hidden: left alone"] = [alone for alone, _ in hidden]
        found["a label hidden: the others right"] = [right for _, right in hidden]
        found["three examples a label"] = [
            _accuracy(fit(None, schema={"labels": _examples(seen)}), rest) for seen, rest in three
        ]
        model = fit(None, schema={"labels": described})
        found["descriptions alone"] = [_accuracy(model, joined(one[0]))]
        for name, values in found.items():
            scores.setdefault(name, []).append(float(np.mean(values)))
    return {name: float(np.mean(values)) for name, values in scores.items()}


def _hidden(model: hcrf.Model, rows: list[Row], hidden: str) -> tuple[float, float]:
    pairs = [(field["label"], label) for field, label in _labelled(model, rows)]
    alone = np.mean([label is None for gold, label in pairs if gold == hidden])
    return alone, np.mean([label == gold for gold, label in pairs if gold != hidden])


def _examples(rows: list[Row]) -> dict[str, Any]:
    found = examples_of(rows, 3, random.Random(0))
    return {label: {"examples": examples} for label, examples in found.items()}


def cameras(shops: list[list[Row]], fit: Trainer) -> dict[str, float]:
    right, unseen = [], []
    for i in range(4):
        seen = joined(shop for j, shop in enumerate(shops) if j % 4 != i)
        keys = {field.get("name") for row in seen for field in row["fields"]}
        for field, label in _labelled(fit(seen), joined(shops[i::4])):
            right.append(label == field["label"])
            unseen.append(field.get("name") not in keys)
    return {"cameras": np.mean(right), "cameras, unseen keys": np.array(right)[unseen].mean()}


def sotab(corpora: Path, part: str, fit: Trainer) -> dict[str, float]:
    model, right = fit(read(corpora, "sotab", "train")), []
    rows = read(corpora, "sotab", part)
    columns: dict[tuple[str, int], list[tuple[str, str]]] = {}
    places = ((row["source"], i) for row in rows for i in range(len(row["fields"])))
    for place, (field, label) in zip(places, _labelled(model, rows, min_confidence=0), strict=True):
        if field.get("label") and label:
            columns.setdefault(place, []).append((field["label"], label))
    for pairs in columns.values():
        gold, found = Counter(pairs).most_common(1)[0][0]
        right.append(gold == found)
    return {"sotab, by column": np.mean(right)}


def one_held_out(name: str, rows: list[Row], fit: Trainer) -> dict[str, float]:
    found = [hcrf.evaluate(rest, fit(seen), **HERE).overall for seen, rest in by_source(rows)]
    errors = [each.calibration_error for each in found]
    accuracy = [each.field_accuracy for each in found]
    scores = {name: np.mean(accuracy), f"{name}, calibration error": np.mean(errors)}
    if name == "museum":
        scores["museum, test half"] = np.mean(accuracy[1::2])
    return scores


def _all(corpora: Path, fit: Trainer) -> dict[str, float]:
    halves = {half: swde(corpora, verticals, fit) for half, verticals in VERTICALS.items()}
    scores = {name: (x + halves["test"][name]) / 2 for name, x in halves["development"].items()}
    scores |= {f"{name}, test verticals": value for name, value in halves["test"].items()}
    scores |= cameras(sources_of(read(corpora, "cameras")), fit) | sotab(corpora, "test", fit)
    for name in ("museum", "weather"):
        scores |= one_held_out(name, read(corpora, name), fit)
    return scores


def ours(corpora: Path) -> None:
    print_table("Unseen sources", ["", "hcrf"], _all(corpora, train).items())


def parts(corpora: Path) -> None:
    found = [_all(corpora, fit) for fit in (without_vectors, without_crf)]
    table = [[name, *(scores[name] for scores in found)] for name in found[0]]
    print_table("Unseen sources, with a part left out", ["", "no vectors", "no CRF"], table)
    rows = with_fields(read(corpora, "cameras"), lambda row: [f | {"name": None} for f in row])
    numbers: dict[tuple[str, str], int] = {}
    for row, original in zip(rows, read(corpora, "cameras"), strict=True):
        for field, was in zip(row["fields"], original["fields"], strict=True):
            field["name"] = f"col_{numbers.setdefault((row['source'], was['name']), len(numbers))}"
    scores = cameras(sources_of(rows), train)
    print_table("Cameras with meaningless keys", ["accuracy"], [[scores["cameras"]]])


def many_sources(corpora: Path) -> None:
    """Time training and labelling as the sources, and then their rows, grow."""
    sites, table = sources_of(read(corpora, "swde/book")), []
    for count, size in [(500, 10), (5000, 10), (5000, 100)]:
        rows = [
            row | {"source": str(i)}
            for i in range(count)
            for row in random.Random(i).sample(sites[i % len(sites)], size)
        ]
        times = [time.perf_counter()]
        model = train(rows, max_iterations=10)
        times.append(time.perf_counter())
        hcrf.label(rows, model, **HERE)
        times.append(time.perf_counter())
        table.append([count, len(rows), *np.diff(times), len(model.engine.columns.examples)])
    header = ["sources", "rows", "train, s", "label, s", "columns kept"]
    print_table("Many sources, with ten iterations of training", header, table)


def drafts(corpora: Path) -> None:
    """Score the groups of `hcrf schema` by the pairs of named columns that they join."""
    shops, table = sources_of(read(corpora, "cameras")), []
    for name, rows in [("all shops", joined(shops)), ("test shops", joined(shops[1::2]))]:
        gold = {(row["source"], f["name"]): f["label"] for row in rows for f in row["fields"]}
        pairs = [
            (gold[c.source, c.name], g.label) for g in hcrf.schema(rows).groups for c in g.columns
        ]
        (_, wrong), (missed, right) = pair_confusion_matrix(*zip(*pairs, strict=True))
        scores = (
            right / (right + wrong),
            right / (right + missed),
            2 * right / (2 * right + wrong + missed),
        )
        table.append([name, len(pairs), *scores])
    print_table("Drafts of cameras", ["", "columns", "precision", "recall", "pairwise F1"], table)
