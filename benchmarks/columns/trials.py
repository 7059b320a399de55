"""The situations that the defaults are fitted to: what a user trains on, and what is labelled.

Only development sources are read: swde's auto and book, every other museum and camera shop,
sotab's train and dev, weather, flights, and the training rows of some corpora of raw strings.
"""

import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.corpora import (
    Row,
    examples_of,
    joined,
    labels_of,
    read,
    sources_of,
    with_fields,
    without_labels,
    wording,
)

# Each corpus, with the number of training sources in each of its trials.
_SIZES = {
    "swde/auto": [1, 1, 1, 1, 1, 2, 2, 3, 3, 3, 3, 6],
    "swde/book": [1, 1, 1, 1, 1, 2, 2, 3, 3, 3, 3, 6],
    "museum": [1, 1, 2, 3, 3, 5, 8, 9, 9, 9],
    "weather": [1, 1, 2, 3, 3, 3, 3],
    "flights": [1, 1],
    "cameras": [1, 2, 3, 6, 9, 9],
    "sotab": [10, 20, 40, 100, 300, 698],
}
_TESTED = 6  # At most this many sources are labelled in a trial, or ten times as many tiny ones.
_LISTS = ["cora", "usaddress", "ingredients", "umass"]


class Trial(NamedTuple):
    corpus: str
    kind: str
    training: list[Row] | None
    schema: dict[str, Any] | None
    sources: list[list[Row]]
    corrections: list[Row] | None = None


def development_sources(corpora: Path, corpus: str) -> list[list[Row]]:
    if corpus == "sotab":
        return sources_of(read(corpora, corpus, "train") + read(corpora, corpus, "dev"))
    return sources_of(read(corpora, corpus))[:: 2 if corpus in ("museum", "cameras") else 1]


def trials(corpora: Path) -> Iterator[Trial]:
    for corpus, sizes in _SIZES.items():
        rng, sources = random.Random(corpus), development_sources(corpora, corpus)
        for size in sizes:
            for kind in ("rows", "hidden", "schema"):
                rng.shuffle(sources)
                tested = sources[size:][: _TESTED * (10 if corpus == "sotab" else 1)]
                yield _trial(corpus, kind, sources[:size], tested, rng)


def _trial(
    corpus: str, kind: str, seen: list[list[Row]], tested: list[list[Row]], rng: random.Random
) -> Trial:
    named = corpus == "cameras" and rng.random() < 0.7
    if corpus == "cameras" and not named:
        seen, tested = ([_renamed(rows, {}) for rows in some] for some in (seen, tested))
    elif wording(corpus):
        seen = [with_headers(rows, corpus, rng, rng.choice(["none", "equal"])) for rows in seen]
        styles = ["none"] * 5 + ["equal", "similar", "similar", "meaningless", "misleading"]
        tested = [with_headers(rows, corpus, rng, rng.choice(styles)) for rows in tested]
    tested = [
        rng.sample(rows, rng.randint(1, 5)) if rng.random() < 0.1 else rows for rows in tested
    ]
    other = random.Random(len(joined(tested)))
    tested = [
        without_labels(rows, other.sample(labels_of(rows), 1))
        if other.random() < 0.25 and len(labels_of(rows)) > 2
        else rows
        for rows in tested
    ]
    if rng.random() < 0.2:
        seen = [rows[:10] for rows in seen]
    training, labels = joined(seen), labels_of(joined(seen))
    hidden = rng.sample(labels, max(1, round(len(labels) * rng.uniform(0, 0.4))))
    if kind == "hidden" or (kind == "schema" and rng.random() < 0.4):
        training = without_labels(training, hidden)
    if kind != "schema":
        return Trial(corpus, kind, training, None, tested)
    count, described = rng.choice([0, 0, 0, 1, 3, 3, 3, 6]), rng.random() < 0.6
    tables = {
        label: {"examples": examples}
        | ({"description": wording(corpus)[label][0]} if described and wording(corpus) else {})
        for label, examples in examples_of(training, count, rng).items()
    }
    return Trial(corpus, "examples" if count else "words", None, {"labels": tables}, tested)


def correction_trials(corpora: Path) -> Iterator[Trial]:
    """Yield trials that correct a model with a few rows of two sources, and test those and another.

    Users review what the model gets wrong. So one column has a label that its values do not
    suggest. In half of the trials, the reviewed rows lose the name of their source.
    """
    for corpus in ("swde/auto", "swde/book", "museum", "weather", "cameras"):
        rng, sources = random.Random(corpus), development_sources(corpora, corpus)
        labels = labels_of(joined(sources))
        for size, count, suffix in product((2, 6), (3, 10), ("", " reviewed")):
            rng.shuffle(sources)
            tested, seen = sources[:3], sources[3:][:size]
            own = labels_of(tested[0])
            new = {rng.choice(own): rng.choice([x for x in [*labels, "other"] if x not in own])}
            tested[0] = with_fields(
                tested[0],
                lambda row, new=new: [f | {"label": new.get(f["label"], f["label"])} for f in row],
            )
            few = [
                r | {"source": r["source"] + suffix} for rows in tested[:2] for r in rows[:count]
            ]
            yield Trial(corpus, "corrected", joined(seen), None, [r[count:] for r in tested], few)


def with_headers(rows: list[Row], corpus: str, rng: random.Random, style: str) -> list[Row]:
    """Name a source's columns. A source in which a label repeats keeps its positions."""
    labels = labels_of(rows)
    repeats = any(len({f["label"] for f in r["fields"]}) < len(r["fields"]) for r in rows)
    if style == "none" or repeats:
        return rows
    names = {label: rng.choice([label, *wording(corpus)[label][1:]]) for label in labels}
    if style == "equal":
        names = {label: label for label in labels}
    elif style == "meaningless":
        names = {label: "".join(rng.sample("bcdfgklmnprstvxz_", 5)) for label in labels}
    elif style == "misleading":
        one, other = rng.sample(labels, 2)
        names[one], names[other] = names[other], names[one]
    return _renamed(rows, names) if len(set(names.values())) == len(names) else rows


def _renamed(rows: list[Row], names: dict[str, str]) -> list[Row]:
    return with_fields(rows, lambda fields: [f | {"name": names.get(f["label"])} for f in fields])


def list_trials(corpora: Path) -> Iterator[Trial]:
    """Yield rows that are lists of fields, in which a position means little."""
    for corpus in _LISTS:
        rows = [{"source": "a", "fields": row["fields"]} for row in read(corpora, corpus, "train")]
        random.Random(0).shuffle(rows)
        cuts = [(200, 203), (203, 210), (210, 240), (240, 340)]
        for size in (30, 200):
            yield Trial(corpus, "lists", rows[:size], None, [rows[a:b] for a, b in cuts])


def disturbed(rows: list[Row], rng: random.Random) -> list[Row]:
    """Disturb a source's columns in one of several ways."""

    def shuffled(fields: list[Row]) -> list[Row]:
        return rng.sample(fields, len(fields))

    def swapped(fields: list[Row]) -> list[Row]:
        if len(fields) < 2 or rng.random() > 0.15:
            return fields
        one, other, *rest = fields
        return [other | {"name": one.get("name")}, one | {"name": other.get("name")}, *rest]

    if any(field.get("name") for field in rows[0]["fields"]):
        changes = [swapped, lambda fields: fields, lambda fields: fields]
    else:
        changes = [
            shuffled,
            swapped,
            lambda fields: [field for field in fields if rng.random() < 0.8],
            lambda fields: shuffled(fields) if rng.random() < 0.1 else fields,
        ]
    return with_fields(rows, rng.choice(changes))
