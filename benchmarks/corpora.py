"""The corpora, their splits, and Markdown tables of results."""

import argparse
import json
import os
import random
import tomllib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Split = tuple[list[Row], list[Row]]


def arguments(description: str | None, parts: Sequence[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", type=Path, help="the folder that holds the corpora")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser.parse_args()


def use_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def read(folder: Path, corpus: str, file: str = "*") -> list[Row]:
    files = sorted((folder / corpus).glob(f"{file}.jsonl"))
    if not files:
        raise SystemExit(f"There is no {folder / corpus / file}.jsonl")
    return [json.loads(line) for path in files for line in path.read_bytes().splitlines()]


def by_source(rows: list[Row]) -> Iterator[Split]:
    """Split the rows once for each source, holding that source out."""
    for source in sorted({row["source"] for row in rows}):
        yield [r for r in rows if r["source"] != source], [r for r in rows if r["source"] == source]


def test_splits(folder: Path, corpus: str) -> list[Split]:
    if (folder / corpus / "test.jsonl").exists():
        return [(read(folder, corpus, "train"), read(folder, corpus, "test"))]
    return list(by_source(read(folder, corpus)))


def recased(rows: list[Row], case: Callable[[str], str]) -> list[Row]:
    return [
        row
        | {"text": case(row["text"])}
        | {"fields": [field | {"text": case(field["text"])} for field in row["fields"]]}
        for row in rows
    ]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> str:
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def sources_of(rows: Iterable[Row]) -> list[list[Row]]:
    """Group the rows by source, in the order of the sources' names."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["source"], []).append(row)
    return [groups[source] for source in sorted(groups)]


def joined(sources: Iterable[list[Row]]) -> list[Row]:
    return [row for rows in sources for row in rows]


def labels_of(rows: Iterable[Row]) -> list[str]:
    return sorted({f["label"] for row in rows for f in row["fields"] if f.get("label")})


def with_fields(rows: list[Row], change: Callable[[list[Row]], list[Row]]) -> list[Row]:
    return [row | {"fields": change(row["fields"])} for row in rows]


def without_labels(rows: list[Row], hidden: Container[str]) -> list[Row]:
    return with_fields(rows, lambda fields: [f for f in fields if f.get("label") not in hidden])


def examples_of(rows: list[Row], count: int, rng: random.Random) -> dict[str, list[str]]:
    """Draw some values of each label, as a user would copy them from the sites at hand."""
    values: dict[str, list[str]] = {}
    for field in (field for row in rows for field in row["fields"] if field.get("label")):
        values.setdefault(field["label"], []).append(field["text"])
    return {label: rng.sample(some, min(count, len(some))) for label, some in values.items()}


def wording(corpus: str) -> dict[str, list[str]]:
    """Return each label's description, followed by some headers for it."""
    tables = tomllib.loads(Path(__file__).with_name("labels.toml").read_text())
    return tables.get(corpus.removeprefix("swde/"), {})
