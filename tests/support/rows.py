"""Small sets of labelled rows, and ways to write and read them."""

import json
from pathlib import Path

import hcrf
from hcrf.demonstrating.synthetic import crawl

SITES = crawl(rows=20)
UNSEEN = SITES.pop("echo")
SEEN = [row for rows in SITES.values() for row in rows]


def field(text, label, *spans):
    names = "start", "end", "label"
    return {
        "text": text,
        "label": label,
        "spans": [dict(zip(names, s, strict=True)) for s in spans],
    }


def row(*fields, **more):
    """A field may be given as (text, label)."""
    return {"fields": [f if isinstance(f, dict) else field(*f) for f in fields], **more}


def texts(rows):
    return [[field["text"] for field in row["fields"]] for row in rows]


def labels(rows):
    return [[field["label"] for field in row["fields"]] for row in rows]


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_sites():
    return [write(f"{site}.jsonl", rows) for site, rows in SITES.items()]


def fit(rows, **options):
    """A model whose confidences are the CRF's own probabilities."""
    return hcrf.train(rows, calibrate=False, track=False, **options).model


def accuracy(rows, model, **options):
    return hcrf.evaluate(rows, model, **options).overall.field_accuracy
