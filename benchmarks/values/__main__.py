"""Typed values and parts: their accuracy and speed, beside dateparser and price-parser."""

import random
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import dateparser
import numpy as np
import price_parser
import pyarrow as pa
import pyarrow.parquet as pq

import hcrf
from benchmarks.corpora import Row, arguments, print_table, read, sources_of, use_one_core
from benchmarks.values import references
from hcrf.values import reader_for
from hcrf.values.columns import read_columns
from hcrf.values.reader import Wanted

HERE = {"track": False, "workers": 1}
DATE, MONEY = {"type": "date"}, {"type": "money"}
CENTIMETRES = {"type": "quantity", "unit": "cm"}
COLUMNS = [
    ("swde/auto", "price", MONEY, references.dollars),
    ("swde/camera", "price", MONEY, references.dollars),
    ("swde/book", "publication_date", DATE, references.day),
    ("swde/job", "date_posted", DATE, references.day),
    ("museum", "created", DATE, references.day),
    ("museum", "created", {"type": "integer"}, references.year),
    ("weather", "TempF", {"type": "quantity", "unit": "°C"}, references.celsius),
    ("weather", "WindSpeed", {"type": "quantity", "unit": "km/h"}, references.kilometres_an_hour),
]
PEERS = {
    "date": lambda text: (
        (found := dateparser.parse(text, settings={"STRICT_PARSING": True})) and found.date()
    ),
    "money": lambda text: price_parser.Price.fromstring(text).amount,
}


def texts_of(rows: list[Row], label: str) -> list[tuple[str, str]]:
    return [(r["source"], f["text"]) for r in rows for f in r["fields"] if f["label"] == label]


def wide(texts: list[tuple[str, str]], tables: dict[str, Any], model: Any = None) -> pa.Table:
    """Convert texts that are pinned to the label `X`, so that only their reading is judged."""
    rows = [{"source": source, "fields": [text]} for source, text in texts]
    schema = {"labels": tables, "sources": {"*": {"pin": {"1": "X"}}}}
    return hcrf.label(rows, model, schema=schema, wide=True, **HERE).table


def judge(found: list[Any], expected: list[Any]) -> list[Any]:
    """Return the values stated, the shares of them that are right and wrong, and those made up."""
    stated = [
        (ours, theirs) for ours, theirs in zip(found, expected, strict=True) if theirs is not None
    ]
    right = sum(a == b or (isinstance(a, float) and abs(a - b) < 1e-6) for a, b in stated)
    wrong = sum(ours is not None for ours, _ in stated) - right
    extra = sum(ours is not None for ours in found) - right - wrong
    return [len(stated), f"{right / len(stated):.2%}", f"{wrong / len(stated):.2%}", extra]


def values(corpora: Path) -> None:
    table = []
    for corpus, label, kind, rule in COLUMNS:
        texts = texts_of(read(corpora, corpus), label)
        expected, found = [rule(*pair) for pair in texts], wide(texts, {"X": kind})["X"].to_pylist()
        found = [value and value["amount"] for value in found] if kind is MONEY else found
        peer = PEERS.get(kind["type"])
        theirs = judge([peer(text) for _, text in texts], expected)[1:] if peer else [None] * 3
        table.append([f"{corpus} {label}, {kind['type']}", *judge(found, expected), *theirs])
    found, expected = [], []
    for rows in sources_of(read(corpora, "museum")):
        if texts := [pair for pair in texts_of(rows, "extent") if references.size(*pair)]:
            parts = {
                "parts": [references.SIZES[texts[0][0]][0]],
                "High": CENTIMETRES,
                "Wide": CENTIMETRES,
            }
            result = wide(texts, {"X": parts})
            for part in ("High", "Wide"):
                found += result[f"X.{part}"].to_pylist()
                expected += [
                    references.centimetres(s, references.size(s, t)[part]) for s, t in texts
                ]
    table.append(["museum extent, height and width", *judge(found, expected), None, None, None])
    measures = ["right", "wrong", "unstated but filled"]
    print_table(
        "Typed values", ["column", "stated", *measures, *(f"peer: {m}" for m in measures)], table
    )


def parts(corpora: Path) -> None:
    """Teach one museum's sizes by ten examples or by one pattern, and read the tokens' labels."""
    texts = [pair for pair in texts_of(read(corpora, "museum"), "extent") if references.size(*pair)]
    pattern, table = (
        r"(?P<High>\d[\d ./-]*?) ?(?:cm|in HIGH|in)?(?: x|, W:) (?P<Wide>\d[\d ./-]*\d|\d)",
        [],
    )

    def right(model: hcrf.Model, some: list[tuple[str, str]]) -> float:
        found = wide(some, {}, model).select(["X.High", "X.Wide"]).to_pylist()
        return np.mean(
            [
                tuple(f.values()) == references.size(*t).group("High", "Wide")
                for f, t in zip(found, some, strict=True)
            ]
        )

    for source in references.SIZES:
        own, others = ([pair for pair in texts if (pair[0] == source) == x] for x in (True, False))
        scores = []
        for seed in range(3):
            random.Random(seed).shuffle(own)
            spans = [
                [{"start": m.start(p), "end": m.end(p), "label": p} for p in ("High", "Wide")]
                for m in (references.size(*pair) for pair in own[:10])
            ]
            rows = [
                {"fields": [{"text": t, "label": "X", "spans": s}]}
                for (_, t), s in zip(own, spans, strict=False)
            ]
            model = hcrf.train(rows, **HERE).model
            scores.append([right(model, own[10:]), right(model, others)])
        rows = [{"fields": [{"text": text, "label": "X"}]} for _, text in own[::2]]
        model = hcrf.train(rows, schema={"labels": {"X": {"parts": [pattern]}}}, **HERE).model
        # The pattern is taken away again, so that only what was learnt from it is judged.
        model.engine.about.pop("schema")
        table.append(
            [source, *np.mean(scores, axis=0), right(model, own[1::2]), right(model, others)]
        )
    table.append(["mean", *np.mean([row[1:] for row in table], axis=0)])
    header = ["museum", "ten examples: own", "others", "one pattern: own", "others"]
    print_table("Sizes whose height and width are both right", header, table)


def speed(corpora: Path) -> None:
    use_one_core()
    rng, forms = (
        random.Random(0),
        ["%m/%d/%Y", "%B %d, %Y", "%d %b %Y", "%Y-%m-%d", "Posted: %b %d, %Y"],
    )
    days = [date(1950, 1, 1) + timedelta(rng.randrange(30_000)) for _ in range(1_000_000)]
    dates, reader = [day.strftime(rng.choice(forms)) for day in days], reader_for(Wanted("date"))
    column, start = pa.array(dates), time.perf_counter()
    found = read_columns(reader, column, np.zeros(len(dates), int), lambda _, e: reader.decide(e))[
        0
    ]
    ours = time.perf_counter() - start
    assert found.to_pylist() == days
    plain = [text for text in dates[:3000] if ":" not in text]  # The peer is slow to fail.
    parser = dateparser.DateDataParser(languages=["en"])
    parser.get_date_data(plain[0])
    start = time.perf_counter()
    list(map(parser.get_date_data, plain))
    theirs = (time.perf_counter() - start) / len(plain) * len(dates)
    print_table(
        "A million dates",
        ["hcrf, s", "dateparser, s, from a sample", "ratio"],
        [[ours, theirs, theirs / ours]],
    )

    books = read(corpora, "swde/book")
    model, size = hcrf.train(books[:330], **HERE).model, 300_000
    columns = {
        x: [t for _, t in rng.choices(texts_of(books, x), k=size)]
        for x in ("title", "author", "publisher")
    }
    columns |= {
        "publication_date": dates[:size],
        "isbn_13": [str(978 * 10**10 + rng.randrange(10**10)) for _ in range(size)],
    }
    schema, seconds = {"labels": {"publication_date": DATE, "isbn_13": {"type": "integer"}}}, []
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table(columns), f"{folder}/books.parquet")
        for i, given in enumerate([None, schema] * 3):
            options = {"schema": given, "wide": True, **HERE}
            seconds.append(
                hcrf.label(f"{folder}/books.parquet", model, f"{folder}/{i}", **options).seconds
            )
    text, typed = min(seconds[::2]), min(seconds[1::2])
    print_table(
        f"label --wide, {size:,} rows",
        ["text, s", "typed, s", "ratio"],
        [[text, typed, typed / text]],
    )


PARTS = {"values": values, "parts": parts, "speed": speed}
options = arguments(__doc__, list(PARTS))
for part in options.only:
    PARTS[part](options.corpora)
